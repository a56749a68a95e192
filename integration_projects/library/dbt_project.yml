name: library
version: "1.0.0"
profile: library

flags:
  send_anonymous_usage_stats: false

vars:
  grace_days: 3
  loans_table: "{{ ref('stg_loans') }}"
  shelf:
    wing: east

dispatch:
  - macro_namespace: shelf
    search_order: [library, shelf]

on-run-start:
  - create table if not exists main.gate_counts as select 1 as door, 20 as visitors

models:
  library:
    +tags: everything
    staging:
      +schema: staging
      +materialized: view
    marts:
      +materialized: table
      retired:
        +enabled: "{{ (target.name == 'prod') | as_bool }}"
  shelf:
    +materialized: table

seeds:
  library:
    members:
      +delimiter: ";"
    loans:
      +column_types: {loan_id: integer, member_id: integer, fee: double, lent_on: date, returned_on: date}
