{% macro duckdb__current_timestamp() %}now(){% endmacro %}
{% macro duckdb__any_value(expression) %}arbitrary({{ expression }}){% endmacro %}
{% macro duckdb__safe_cast(field, type) %}try_cast({{ field }} as {{ type }}){% endmacro %}
{% macro duckdb__date(year, month, day) %}make_date({{ [year, month, day] | join(', ') }}){% endmacro %}

{% macro duckdb__split_part(text, delimiter, number) -%}
    string_split({{ text }}, {{ delimiter }})[{{ number }}]
{%- endmacro %}

{% macro duckdb__dateadd(datepart, interval, start) -%}
    {%- set factor, unit = {'quarter': (3, 'month'), 'week': (7, 'day')}.get(datepart | lower, (1, datepart)) -%}
    {%- set count = 'cast(' ~ interval ~ ' as bigint)' -%}
    ({{ start }} + {{ count if factor == 1 else '(' ~ count ~ ' * ' ~ factor ~ ')' }} * interval 1 {{ unit }})
{%- endmacro %}

{% macro duckdb__datediff(start, end, datepart) -%}
    {%- if datepart == 'week' -%}
        {{ dbt._weeks_between(start, end, '//', 'timestamp') }}
    {%- else -%}
        (date_diff('{{ datepart }}', {{ start }}::timestamp, {{ end }}::timestamp))
    {%- endif -%}
{%- endmacro %}

{% macro duckdb__last_day(date, datepart) %}{{ dbt._last_day_by_months(date, datepart) }}{% endmacro %}

{% macro duckdb__listagg(measure, delimiter, order_by, limit) -%}
    {%- if limit -%}
        list_aggr((array_agg({{ measure }} {{ order_by or '' }}))[1:{{ limit }}], 'string_agg', {{ delimiter }})
    {%- else -%}
        string_agg({{ measure }}, {{ delimiter }} {{ order_by or '' }})
    {%- endif -%}
{%- endmacro %}

{% macro duckdb__generate_series(count) %}
    select generate_series as generated_number from generate_series(1, {{ count }})
{% endmacro %}
