packages:
  - local: vendor/shelf
