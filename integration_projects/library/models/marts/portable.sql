select
    {% for unit in ['day', 'week', 'quarter'] %}
    {{ dbt.dateadd(unit, 2, 'lent_on') }} as plus_{{ unit }},
    {{ dbt.datediff('lent_on', 'returned_on', unit) }} as in_{{ unit }},
    {{ dbt.last_day('lent_on', unit) }} as end_of_{{ unit }},
    {% endfor %}
    {{ dbt.date_trunc('month', 'lent_on') }} as month_start,
    {{ dbt.safe_cast('fee', dbt.type_int()) }} as whole_fee,
    {{ dbt.hash(dbt.concat(['loan_id', dbt.string_literal('-')])) }} as key,
    {{ dbt.split_part(dbt.cast('lent_on', dbt.type_string()), "'-'", 2) }} as month_text,
    {{ dbt.right(dbt.cast_bool_to_text('fee > 0'), 2) }} as ending,
    {{ dbt.position("'a'", "'cat'") }} + {{ dbt.length("'cat'") }} as letters,
    {{ dbt.array_append(dbt.array_construct([1, 2]), 'loan_id') }} as numbers,
    {{ dbt.date(2026, 1, 1) }} as new_year,
    {{ dbt.current_timestamp() }} as built_at,
    {{ dbt.any_value('fee') }} as some_fee,
    {{ dbt.bool_or('fee > 0') }} as has_fee,
    {{ dbt.listagg(dbt.cast('fee', dbt.type_string()), "','", 'order by fee') }} as fees,
    {{ dbt.listagg(dbt.cast('fee', dbt.type_string()), "','", 'order by fee', 2) }} as first_fees
from {{ ref('stg_loans') }}
group by loan_id, lent_on, returned_on, fee
