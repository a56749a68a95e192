sources:
  - name: doors
    schema: "{{ env_var('DOORS_SCHEMA', 'main') }}"
    tables:
      - name: counts
        identifier: gate_counts

models:
  - name: stg_loans
    config: {materialized: table, tags: [money]}
    columns:
      - name: fee
        data_tests:
          - at_least: {arguments: {floor: 0}}

unit_tests:
  - name: members_keep_their_id
    model: stg_members
    given:
      - input: ref('members')
        rows: [{member_id: 7}]
    expect:
      rows: [{member_id: 7}]
