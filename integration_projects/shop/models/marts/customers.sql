with payments as (
    select * from {{ ref('stg_payments') }}
),

ordering as (
    select
        customer_id,
        min(order_date) as first_order,
        count(*) as number_of_orders
    from {{ ref('stg_orders') }}
    group by customer_id
),

spending as (
    select
        o.customer_id,
        sum(p.amount) as total
    from payments as p
    inner join {{ ref('stg_orders') }} as o on p.order_id = o.order_id
    group by o.customer_id
)

select
    c.customer_id,
    c.first_name,
    c.last_name,
    ordering.first_order,
    coalesce(ordering.number_of_orders, 0) as number_of_orders,
    spending.total as customer_lifetime_value
from {{ ref('stg_customers') }} as c
left join ordering on c.customer_id = ordering.customer_id
left join spending on c.customer_id = spending.customer_id
