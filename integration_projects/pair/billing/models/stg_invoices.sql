select id as invoice_id, account, is_trial
from {{ ref('raw_invoices') }}
