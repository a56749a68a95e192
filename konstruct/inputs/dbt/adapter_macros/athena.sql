{# Athena runs Trino's SQL, though its adapter does not inherit from Trino's. #}
{% macro athena__current_timestamp() %}cast(now() as timestamp){% endmacro %}
{% macro athena__type_string() %}varchar{% endmacro %}
{% macro athena__type_float() %}double{% endmacro %}
{% macro athena__type_numeric() %}decimal(38, 6){% endmacro %}
{% macro athena__any_value(expression) %}arbitrary({{ expression }}){% endmacro %}
{% macro athena__array_concat(first, second) %}{{ first }} || {{ second }}{% endmacro %}
{% macro athena__array_append(array, item) %}{{ array }} || {{ item }}{% endmacro %}
{% macro athena__safe_cast(field, type) %}{{ dbt.trino__safe_cast(field, type) }}{% endmacro %}
{% macro athena__hash(field) %}{{ dbt.trino__hash(field) }}{% endmacro %}
{% macro athena__right(text, count) %}{{ dbt._right_by_substr(text, count) }}{% endmacro %}
{% macro athena__dateadd(datepart, interval, start) %}{{ dbt.trino__dateadd(datepart, interval, start) }}{% endmacro %}
{% macro athena__datediff(start, end, datepart) %}{{ dbt.trino__datediff(start, end, datepart) }}{% endmacro %}

{% macro athena__array_construct(items, data_type) -%}
    {{ 'array[' ~ items | join(', ') ~ ']' if items else 'try_cast(array[] as array(' ~ data_type ~ '))' }}
{%- endmacro %}

{% macro athena__listagg(measure, delimiter, order_by, limit) -%}
    {{ dbt.trino__listagg(measure, delimiter, order_by, limit) }}
{%- endmacro %}
