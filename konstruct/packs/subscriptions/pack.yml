format_version: 1
name: subscriptions
description: Customers who subscribe to plans, and are invoiced for them.

entities:
  - name: customer
    tables: [subscriber]
    key: [customer_key]
    properties:
      - {name: name, columns: [full_name, first_name, last_name, shipping_name], sensitivity: personal}
      - {name: email, columns: [email_address, billing_email], sensitivity: personal}
      - {name: phone, columns: [phone_number, shipping_phone], sensitivity: personal}
      - name: address
        columns: [street_address, address_line_1, address_line_2, billing_address, shipping_address_line_1, shipping_address_line_2]
        sensitivity: personal

  - name: subscription
    key: [subscription_key]
    time: started_at
    properties:
      - {name: customer_id, columns: [subscriber_id, customer_key], refers_to: customer}
      - {name: plan_id, columns: [price_id, price_plan_id], refers_to: plan}
      - {name: started_at, columns: [start_date, start_date_at, activated_at, created_at, created]}
      - {name: cancelled_at, columns: [canceled_at, churned_at, cancellation_date]}
      - {name: status, columns: [state]}
      - {name: mrr, columns: [monthly_recurring_revenue, mrr_amount]}

  - name: subscription_item
    properties:
      - {name: subscription_id, refers_to: subscription}
      - {name: plan_id, columns: [price_id, price_plan_id], refers_to: plan}

  - name: plan
    tables: [price_plan, pricing_plan, subscription_plan]
    key: [plan_key, plan_code]
    properties:
      - {name: product_id, refers_to: product}

  - name: product
    key: [product_key]

  - name: invoice
    key: [invoice_key]
    time: issued_at
    properties:
      - {name: customer_id, columns: [subscriber_id], refers_to: customer}
      - {name: subscription_id, refers_to: subscription}
      - {name: issued_at, columns: [invoice_date, invoiced_at, created_at, created]}
      - {name: total, columns: [total_amount, amount]}
      - {name: amount_paid, columns: [paid_amount]}
      - {name: amount_remaining, columns: [amount_outstanding, balance_due]}
      - {name: status, columns: [state]}
      - {name: email, columns: [customer_email, billing_email], sensitivity: personal}

  - name: invoice_line_item
    tables: [invoice_line]
    key: [unique_invoice_line_item_id]
    properties:
      - {name: invoice_id, refers_to: invoice}
      - {name: subscription_id, refers_to: subscription}

measures:
  - name: Monthly recurring revenue
    entity: subscription
    expression: SUM(mrr)
    filters: ["LOWER(status) = 'active'"]
    definition: The monthly value of the subscriptions that are active now.
    synonyms: [MRR]
    unit: currency
  - name: Annual recurring revenue
    entity: subscription
    expression: 12 * SUM(mrr)
    filters: ["LOWER(status) = 'active'"]
    definition: Twelve times the monthly value of the subscriptions that are active now.
    synonyms: [ARR]
    unit: currency
  - name: Active subscriptions
    entity: subscription
    expression: COUNT(DISTINCT key)
    filters: ["LOWER(status) = 'active'"]
    definition: The subscriptions that are active now, without trials.
  - name: Active subscribers
    entity: subscription
    expression: COUNT(DISTINCT customer_id)
    filters: ["LOWER(status) = 'active'"]
    definition: The customers with a subscription that is active now.
  - name: Cancelled subscriptions
    entity: subscription
    expression: COUNT(cancelled_at)
    time: cancelled_at
    definition: The subscriptions that were cancelled, dated by their cancellation.
    synonyms: [cancellations, canceled subscriptions]
  - name: Billings
    entity: invoice
    expression: SUM(total)
    filters: ["COALESCE(LOWER(status), '') NOT IN ('draft', 'void', 'voided')"]
    definition: The total of the invoices that are neither drafts nor void.
    synonyms: [invoiced amount]
    unit: currency
  - name: Collections
    entity: invoice
    expression: SUM(amount_paid)
    definition: What has been paid on invoices, dated by the invoice.
    unit: currency
  - name: Receivables
    entity: invoice
    expression: SUM(amount_remaining)
    filters: ["COALESCE(LOWER(status), '') NOT IN ('draft', 'void', 'voided', 'uncollectible')"]
    definition: What is still owed on the invoices that can be collected.
    unit: currency
