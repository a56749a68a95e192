version: 2

models:
  - name: customer_ltv
    description: One row for each customer who has ordered.
    config:
      contract: {enforced: true}
    columns:
      - name: customer_id
        data_type: integer
        data_tests: [unique]
      - name: lifetime_value
        data_type: double
        description: '{{ doc("lifetime_value") }}'
      - name: value_band
        data_type: varchar

exposures:
  - name: customer_dashboard
    type: dashboard
    description: The weekly view of who spends what.
    owner: {name: Finance}
    depends_on:
      - ref('customer_ltv')
