select
    customer_id,
    customer_lifetime_value as lifetime_value,
    case when customer_lifetime_value >= 75 then 'high' else 'standard' end as value_band
from {{ ref('customers') }}
where number_of_orders > 0
