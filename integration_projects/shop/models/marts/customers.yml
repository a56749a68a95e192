version: 2

models:
  - name: customers
    description: One row for each customer, including those who have never ordered.
    columns:
      - name: customer_id
        data_tests: [unique, not_null]
      - name: customer_lifetime_value
        description: '{{ doc("lifetime_value") }}'
