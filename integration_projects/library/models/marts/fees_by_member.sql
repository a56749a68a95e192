{% set found = run_query('select distinct member_id from ' ~ ref('stg_loans') ~ ' order by 1') %}
select
    {% for member in (found.columns[0].values() if execute else []) %}
    sum(case when member_id = {{ member }} then fee end) as member_{{ member }},
    {% endfor %}
    sum(fee) as everyone
from {{ ref('stg_loans') }}
