models:
  - name: directory
    latest_version: 2
    columns:
      - name: member_id
        data_tests: [unique]
    versions:
      - v: 1
      - v: 2
