{% macro trino__current_timestamp() %}current_timestamp{% endmacro %}
{% macro trino__type_string() %}varchar{% endmacro %}
{% macro trino__type_float() %}double{% endmacro %}
{% macro trino__type_int() %}integer{% endmacro %}
{% macro trino__type_numeric() %}decimal(28, 6){% endmacro %}
{% macro trino__any_value(expression) %}min({{ expression }}){% endmacro %}
{% macro trino__safe_cast(field, type) %}try_cast({{ field }} as {{ type }}){% endmacro %}
{% macro trino__hash(field) %}lower(to_hex(md5(to_utf8(cast({{ field }} as varchar))))){% endmacro %}
{% macro trino__right(text, count) %}{{ dbt._right_by_substr(text, count) }}{% endmacro %}
{% macro trino__dateadd(datepart, interval, start) %}date_add('{{ datepart }}', {{ interval }}, {{ start }}){% endmacro %}
{% macro trino__array_construct(items, data_type) %}{{ 'array[' ~ items | join(', ') ~ ']' if items else 'null' }}{% endmacro %}
{% macro trino__array_concat(first, second) %}concat({{ first }}, {{ second }}){% endmacro %}
{% macro trino__array_append(array, item) %}concat({{ array }}, array[{{ item }}]){% endmacro %}

{% macro trino__split_part(text, delimiter, number) -%}
    {{ dbt._split_part_from_either_end(text, delimiter, number) }}
{%- endmacro %}

{# dbt counts the boundaries crossed, where date_diff alone counts whole units. #}
{% macro trino__datediff(start, end, datepart) -%}
    date_diff(
        '{{ datepart }}',
        date_trunc('{{ datepart }}', cast({{ start }} as timestamp)),
        date_trunc('{{ datepart }}', cast({{ end }} as timestamp))
    )
{%- endmacro %}

{% macro trino__listagg(measure, delimiter, order_by, limit) -%}
    {{ dbt._joined_array('array_agg(' ~ measure ~ ' ' ~ (order_by or '') ~ ')', delimiter, limit) }}
{%- endmacro %}
