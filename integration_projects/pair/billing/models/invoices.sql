with totals as (
    select invoice_id, sum(cents) / 100 as total, count(*) as line_count
    from {{ ref('raw_lines') }}
    group by invoice_id
)

select i.invoice_id, i.account, totals.total, totals.line_count
from {{ ref('stg_invoices') }} as i
left join totals on i.invoice_id = totals.invoice_id
where not i.is_trial
