with paid as (
    select
        order_id,
        {%- for method in var('payment_methods') %}
        sum(case when payment_method = '{{ method }}' then amount else 0 end) as {{ method }}_amount,
        {%- endfor %}
        sum(amount) as amount
    from {{ ref('stg_payments') }}
    group by order_id
)

select
    o.order_id,
    o.customer_id,
    o.order_date,
    o.status,
    paid.* exclude (order_id)
from {{ ref('stg_orders') }} as o
left join paid on o.order_id = paid.order_id
