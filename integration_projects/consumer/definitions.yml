version: 1
terms:
  - name: Takings
    synonyms: [daily revenue]
    definition: The fees of visits that were paid for, less refunds.
    owner: Finance
    status: approved
    approved: 2026-03-02
    unit: currency
    currency: AUD
    columns: [ledger.amount]
  - name: Member e-mail
    definition: Where a member is written to. Templates greet them with {{ first_name }}.
    sensitivity: personal
    columns: [stg_members.email]
