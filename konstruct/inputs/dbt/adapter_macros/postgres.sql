{% macro postgres__current_timestamp() %}now(){% endmacro %}
{% macro postgres__current_timestamp_backcompat() %}current_timestamp::{{ dbt.type_timestamp() }}{% endmacro %}
{% macro postgres__any_value(expression) %}min({{ expression }}){% endmacro %}
{% macro postgres__last_day(date, datepart) %}{{ dbt._last_day_by_months(date, datepart) }}{% endmacro %}

{% macro postgres__current_timestamp_in_utc_backcompat() -%}
    (current_timestamp at time zone 'utc')::{{ dbt.type_timestamp() }}
{%- endmacro %}

{% macro postgres__split_part(text, delimiter, number) -%}
    {{ dbt._split_part_from_either_end(text, delimiter, number) }}
{%- endmacro %}

{% macro postgres__dateadd(datepart, interval, start) -%}
    {{ start }} + ((interval '1 {{ datepart }}') * ({{ interval }}))
{%- endmacro %}

{# Each unit counts the next larger one, then adds the difference in its own field. #}
{% macro postgres__datediff(start, end, datepart) -%}
    {%- set larger = {
        'quarter': ('year', 4, 'date'), 'month': ('year', 12, 'date'), 'hour': ('day', 24, 'timestamp'),
        'minute': ('hour', 60, 'timestamp'), 'second': ('minute', 60, 'timestamp'),
        'millisecond': ('minute', 60000, 'timestamp'), 'microsecond': ('minute', 60000000, 'timestamp'),
    } -%}
    {%- if datepart == 'year' -%}
        (date_part('year', ({{ end }})::date) - date_part('year', ({{ start }})::date))
    {%- elif datepart == 'day' -%}
        (({{ end }})::date - ({{ start }})::date)
    {%- elif datepart == 'week' -%}
        {{ dbt._weeks_between(start, end, '/', 'timestamp') }}
    {%- elif datepart in larger -%}
        {%- set unit, factor, as_type = larger[datepart] -%}
        {%- set whole = 'floor' if datepart.endswith('second') else '' -%}
        ({{ dbt.datediff(start, end, unit) }} * {{ factor }}
            + {{ whole }}(date_part('{{ datepart }}', ({{ end }})::{{ as_type }}))
            - {{ whole }}(date_part('{{ datepart }}', ({{ start }})::{{ as_type }})))
    {%- else -%}
        {{ exceptions.raise_compiler_error('datediff has no unit ' ~ datepart ~ ' on Postgres') }}
    {%- endif -%}
{%- endmacro %}

{% macro postgres__listagg(measure, delimiter, order_by, limit) -%}
    {%- if limit -%}
        array_to_string((array_agg({{ measure }} {{ order_by or '' }}))[1:{{ limit }}], {{ delimiter }})
    {%- else -%}
        string_agg({{ measure }}, {{ delimiter }} {{ order_by or '' }})
    {%- endif -%}
{%- endmacro %}
