billing:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: ../company.duckdb
      schema: billing
