{{ config(materialized='incremental', unique_key='lent_on') }}
select lent_on, count(*) as loans
from {{ ref('stg_loans') }}
{% if is_incremental() %}
where lent_on >= (select max(lent_on) from {{ this }})
{% endif %}
group by lent_on
