select account, sum(total) as revenue
from {{ source('billing', 'invoices') }}
group by account
