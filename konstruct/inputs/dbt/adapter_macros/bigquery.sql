{% macro bigquery__current_timestamp() %}current_timestamp(){% endmacro %}
{% macro bigquery__current_timestamp_backcompat() %}current_timestamp{% endmacro %}
{% macro bigquery__except() %}except distinct{% endmacro %}
{% macro bigquery__intersect() %}intersect distinct{% endmacro %}
{% macro bigquery__bool_or(expression) %}logical_or({{ expression }}){% endmacro %}
{% macro bigquery__safe_cast(field, type) %}safe_cast({{ field }} as {{ type }}){% endmacro %}
{% macro bigquery__hash(field) %}to_hex({{ dbt.default__hash(field) }}){% endmacro %}
{% macro bigquery__position(part, text) %}strpos({{ text }}, {{ part }}){% endmacro %}
{% macro bigquery__right(text, count) %}{{ dbt._right_by_substr(text, count) }}{% endmacro %}
{% macro bigquery__string_literal(value) %}'''{{ value }}'''{% endmacro %}
{% macro bigquery__escape_single_quotes(text) %}{{ dbt._escaped_with_backslash(text) }}{% endmacro %}
{% macro bigquery__date(year, month, day) %}date({{ [year, month, day] | join(', ') }}){% endmacro %}
{% macro bigquery__date_trunc(datepart, date) %}timestamp_trunc(cast({{ date }} as timestamp), {{ datepart }}){% endmacro %}
{% macro bigquery__array_concat(first, second) %}array_concat({{ first }}, {{ second }}){% endmacro %}
{% macro bigquery__array_append(array, item) %}array_concat({{ array }}, [{{ item }}]){% endmacro %}

{% macro bigquery__array_construct(items, data_type) -%}
    {{ '' if items else 'array<' ~ data_type ~ '>' }}[{{ items | join(', ') }}]
{%- endmacro %}

{% macro bigquery__dateadd(datepart, interval, start) -%}
    datetime_add(cast({{ start }} as datetime), interval {{ interval }} {{ datepart }})
{%- endmacro %}

{% macro bigquery__datediff(start, end, datepart) -%}
    datetime_diff(cast({{ end }} as datetime), cast({{ start }} as datetime), {{ datepart }})
{%- endmacro %}

{% macro bigquery__listagg(measure, delimiter, order_by, limit) -%}
    string_agg({{ measure }}, {{ delimiter }} {{ order_by or '' }} {{ 'limit ' ~ limit if limit }})
{%- endmacro %}

{% macro bigquery__split_part(text, delimiter, number) -%}
    split({{ text }}, {{ delimiter }})[safe_offset(
        {%- if number >= 0 -%}
            {{ number - 1 }}
        {%- else -%}
            length({{ text }}) - length(replace({{ text }}, {{ delimiter }}, '')) + 1 + {{ number }}
        {%- endif -%}
    )]
{%- endmacro %}
