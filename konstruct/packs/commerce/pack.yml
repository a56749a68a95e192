format_version: 1
name: commerce
description: Customers who place orders for products, and pay for them.

entities:
  - name: customer
    tables: [client, buyer, shopper]
    key: [customer_key, customer_uuid]
    time: created_at
    properties:
      - {name: created_at, columns: [created, signed_up_at, signup_date, registered_at, first_ordered_at, first_order]}
      - {name: name, columns: [full_name, first_name, last_name, given_name, family_name, surname, shipping_name], sensitivity: personal}
      - {name: email, columns: [email_address], sensitivity: personal}
      - {name: phone, columns: [phone_number, mobile, telephone, shipping_phone], sensitivity: personal}
      - {name: date_of_birth, columns: [birth_date, birthday, dob], sensitivity: personal}
      - name: address
        columns: [street, street_address, address_line_1, address_line_2, shipping_address, billing_address, shipping_address_line_1, shipping_address_line_2]
        sensitivity: personal

  - name: order
    tables: [sales_order]
    key: [order_key, order_uuid, order_number]
    time: ordered_at
    properties:
      - {name: customer_id, columns: [customer, customer_key, client_id, buyer_id], refers_to: customer}
      - {name: store_id, columns: [location_id, shop_id], refers_to: store}
      - {name: ordered_at, columns: [order_date, placed_at, created_at, created_timestamp]}
      - {name: order_total, columns: [total, total_amount, total_price, grand_total, amount]}
      - {name: tax, columns: [tax_paid, tax_amount, total_tax]}
      - {name: discount, columns: [discount_amount, total_discount, total_discounts]}
      - {name: email, columns: [customer_email, contact_email], sensitivity: personal}
      - {name: address, columns: [shipping_address, billing_address, shipping_address_line_1], sensitivity: personal}

  - name: order_item
    tables: [order_line, order_line_item, order_detail]
    key: [line_id, line_item_id]
    time: ordered_at
    properties:
      - {name: order_id, columns: [order_key], refers_to: order}
      - {name: product_id, columns: [product_key], refers_to: product}
      - {name: ordered_at, columns: [order_date, created_at]}
      - {name: quantity, columns: [qty, units]}

  - name: product
    key: [product_key, sku]

  - name: store
    tables: [location, shop]

  - name: payment
    tables: [charge]
    time: paid_at
    properties:
      - {name: order_id, refers_to: order}
      - {name: customer_id, refers_to: customer}
      - {name: paid_at, columns: [payment_date, processed_at, created_at, created]}
      - {name: amount, columns: [amount_paid]}
      - {name: email, columns: [receipt_email, billing_email, billing_detail_email], sensitivity: personal}
      - {name: card_number, columns: [pan, credit_card_number], sensitivity: pci}

  - name: refund
    time: refunded_at
    properties:
      - {name: order_id, refers_to: order}
      - {name: payment_id, columns: [charge_id], refers_to: payment}
      - {name: refunded_at, columns: [refund_date, created_at, created]}
      - {name: amount, columns: [amount_refunded, total]}

measures:
  - name: Gross order value
    entity: order
    expression: SUM(order_total)
    definition: The total of all orders, whatever became of them.
    synonyms: [GMV, gross merchandise value]
    unit: currency
  - name: Average order value
    entity: order
    expression: AVG(order_total)
    definition: The mean total of the orders that have one.
    synonyms: [AOV]
    unit: currency
  - name: Buying customers
    entity: order
    expression: COUNT(DISTINCT customer_id)
    definition: The customers who placed at least one order.
  - name: Orders per customer
    entity: order
    expression: CAST(COUNT(customer_id) AS DECIMAL(38, 9)) / NULLIF(COUNT(DISTINCT customer_id), 0)
    definition: The mean number of orders of a customer who placed any.
    synonyms: [purchase frequency]
  - name: Tax charged
    entity: order
    expression: SUM(tax)
    definition: The tax on all orders.
    unit: currency
  - name: Discounts given
    entity: order
    expression: SUM(discount)
    definition: The discounts on all orders.
    unit: currency
  - name: Units sold
    entity: order_item
    expression: SUM(quantity)
    definition: The quantity on all order lines.
  - name: Payment volume
    entity: payment
    expression: SUM(amount)
    definition: The amount of all payments, with any that failed.
    unit: currency
  - name: Refund volume
    entity: refund
    expression: SUM(amount)
    definition: The amount of all refunds, whatever their status.
    unit: currency
