{% macro clickhouse__current_timestamp() %}now(){% endmacro %}
{% macro clickhouse__any_value(expression) %}any({{ expression }}){% endmacro %}
{% macro clickhouse__bool_or(expression) %}max({{ expression }}) > 0{% endmacro %}
{% macro clickhouse__hash(field) %}lower(hex(MD5(toString({{ field }})))){% endmacro %}
{% macro clickhouse__replace(field, old, new) %}replaceAll({{ field }}, '{{ old }}', '{{ new }}'){% endmacro %}
{% macro clickhouse__split_part(text, delimiter, number) %}splitByString({{ delimiter }}, {{ text }})[{{ number }}]{% endmacro %}
{% macro clickhouse__array_concat(first, second) %}arrayConcat({{ first }}, {{ second }}){% endmacro %}
{% macro clickhouse__array_append(array, item) %}arrayPushBack({{ array }}, {{ item }}){% endmacro %}

{% macro clickhouse__array_construct(items, data_type) -%}
    {{ '[' ~ items | join(', ') ~ ']' if items else 'emptyArray' ~ data_type ~ '()' }}
{%- endmacro %}

{% macro clickhouse__cast_bool_to_text(field) -%}
    multiIf({{ field }} > 0, 'true', {{ field }} = 0, 'false', null)
{%- endmacro %}

{% macro clickhouse__last_day(date, datepart) -%}
    {{ dbt.dateadd('day', '-1', dbt.dateadd(datepart, '1', dbt.date_trunc(datepart, date))) }}
{%- endmacro %}

{% macro clickhouse__listagg(measure, delimiter, order_by, limit) -%}
    {%- set items = 'groupArray(' ~ measure ~ ')' -%}
    {%- if order_by -%}
        {%- set words = order_by.split()[2:] -%}
        {%- set sort = 'arrayReverseSort' if words[-1] | lower == 'desc' else 'arraySort' -%}
        {%- set items = sort ~ '((item, place) -> place, ' ~ items ~ ', groupArray(' ~ words[0] ~ '))' -%}
    {%- endif -%}
    arrayStringConcat({{ 'arraySlice(' ~ items ~ ', 1, ' ~ limit ~ ')' if limit else items }}, {{ delimiter }})
{%- endmacro %}
