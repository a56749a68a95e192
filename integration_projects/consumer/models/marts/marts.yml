models:
  - name: daily_fees
    columns:
      - name: fees
        data_tests:
          - konstruct.total_conserved:
              arguments:
                compare_model: ref('stg_visits')
                compare_column: fee_cents
                factor: 0.01
                filter: state = 'paid'
                partition_by: visit_date
                compare_partition_by: started_at
      - name: hours
        data_tests:
          - konstruct.additive:
              arguments:
                compare_model: ref('stg_visits')
                expression: sum(hours)
                filter: state = 'paid'
  - name: audience
    data_tests:
      - konstruct.no_personal_data
    columns:
      - name: email_hash
        data_tests:
          - konstruct.not_copied_in_clear:
              arguments:
                compare_model: ref('stg_members')
                compare_column: email
  - name: town_incomes
    data_tests:
      - konstruct.min_group_size:
          arguments:
            group_by: [town]
            compare_model: ref('stg_members')
            k: 3
