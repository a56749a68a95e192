select visit_date as entry_date, fees as amount from {{ ref('daily_fees') }}
union all
select refunded_on, -amount from {{ ref('stg_refunds') }}
