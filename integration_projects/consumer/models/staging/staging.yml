models:
  - name: stg_members
    columns:
      - name: member_id
        data_tests: [unique]
      - name: income
        config:
          tags: [pii]
      - name: referred_by
        data_tests:
          - relationships:
              arguments: {to: ref('stg_members'), field: member_id}
  - name: stg_visits
    data_tests:
      - konstruct.row_count_matches:
          arguments:
            compare_model: ref('raw_visits')
            partition_by: started_at
    columns:
      - name: visit_id
        data_tests: [unique]
      - name: member_id
        data_tests:
          - relationships:
              arguments: {to: ref('stg_members'), field: member_id}
  - name: stg_refunds
    columns:
      - name: visit_id
        data_tests:
          - relationships:
              arguments: {to: ref('stg_visits'), field: visit_id}
