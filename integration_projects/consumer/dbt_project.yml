name: consumer
profile: consumer

models:
  consumer:
    marts:
      +materialized: table

seeds:
  consumer:
    raw_visits:
      +column_types: {started_at: timestamp, fee_cents: bigint, hours: float8}
    raw_refunds:
      +column_types: {refunded_on: date, amount: "decimal(12, 2)"}
