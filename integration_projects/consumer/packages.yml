packages:
  - local: ../../dbt_package
