version: 2

models:
  - name: orders
    description: One row for each order, paid or not.
    columns:
      - name: order_id
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: "ref('stg_customers')", field: customer_id}
      - name: credit_card_amount
        description: The part of the order that was paid by card, in dollars.
      - name: amount
        description: Everything paid for the order, in dollars.
