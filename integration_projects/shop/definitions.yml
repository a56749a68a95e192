version: 1
terms:
  - name: Customer lifetime value
    kind: measure
    synonyms: [lifetime value, LTV]
    definition: Everything that a customer has ever paid, by any method, in dollars.
    owner: Finance
    status: approved
    approved: 2026-03-02
    grain: one row per customer
    columns: [customers.customer_lifetime_value, customer_ltv.lifetime_value]
    unit: currency
    currency: USD
    related: [Order amount]
    exceptions: An order that was returned still counts.

  - name: Order amount
    kind: measure
    definition: Everything paid for one order, in dollars. It is empty until the first payment.
    owner: Finance
    status: approved
    approved: 2026-01-12
    grain: one row per order
    columns: [orders.amount]
    unit: currency
    currency: USD

  - name: Net sales
    kind: measure
    definition: The amounts of the orders that were not returned.
    owner: Finance
    status: draft
    columns: [orders.amount]
    filters: ["orders.status <> 'returned'"]
    broader: [Order amount]

  - name: Customer
    kind: entity
    definition: Someone who has an account, whether or not they have ordered.
    owner: Marketing
    status: agreed
    columns: [customers]
