snapshots:
  - name: loan_history
    relation: ref('stg_loans')
    config:
      unique_key: loan_id
      strategy: timestamp
      updated_at: lent_on
      snapshot_meta_column_names: {dbt_valid_to: superseded_on}
