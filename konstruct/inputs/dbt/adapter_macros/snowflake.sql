{% macro snowflake__current_timestamp() %}convert_timezone('UTC', current_timestamp()){% endmacro %}
{% macro snowflake__current_timestamp_backcompat() %}current_timestamp::{{ dbt.type_timestamp() }}{% endmacro %}
{% macro snowflake__bool_or(expression) %}boolor_agg({{ expression }}){% endmacro %}
{% macro snowflake__escape_single_quotes(text) %}{{ dbt._escaped_with_backslash(text) }}{% endmacro %}
{% macro snowflake__array_construct(items, data_type) %}array_construct({{ items | join(', ') }}){% endmacro %}

{% macro snowflake__current_timestamp_in_utc_backcompat() -%}
    convert_timezone('UTC', {{ dbt.current_timestamp_backcompat() }})::{{ dbt.type_timestamp() }}
{%- endmacro %}

{% macro snowflake__right(text, count) -%}
    case when {{ count }} = 0 then '' else right({{ text }}, {{ count }}) end
{%- endmacro %}

{% macro snowflake__cast(field, type) -%}
    {%- if type | lower in ('geography', 'geometry') -%}
        to_{{ type | lower }}({{ field }})
    {%- else -%}
        cast({{ field }} as {{ type }})
    {%- endif -%}
{%- endmacro %}

{% macro snowflake__safe_cast(field, type) -%}
    {%- if type | lower in ('geography', 'geometry') -%}
        try_to_{{ type | lower }}({{ field }})
    {%- elif type | lower == 'variant' -%}
        cast({{ field }} as {{ type }})
    {%- else -%}
        try_cast({{ dbt.string_literal(field) if field is number else field }} as {{ type }})
    {%- endif -%}
{%- endmacro %}
