version: 1
terms:
  - name: Invoice total
    definition: The sum of an invoice's lines, with tax, in dollars.
    owner: Billing
    status: approved
    approved: 2026-02-01
    columns: [invoices.total]
