select
    cast(started_at as date) as visit_date,
    count(*) as visits,
    sum(fee_cents) * 0.01 as fees,
    sum(hours) as hours
from {{ ref('stg_visits') }}
where state = 'paid'
group by 1
