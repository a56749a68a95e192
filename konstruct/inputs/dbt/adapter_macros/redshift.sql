{# Redshift inherits from Postgres, so it has to name the defaults that it goes back to. #}
{% macro redshift__dateadd(datepart, interval, start) %}{{ dbt.default__dateadd(datepart, interval, start) }}{% endmacro %}
{% macro redshift__datediff(start, end, datepart) %}{{ dbt.default__datediff(start, end, datepart) }}{% endmacro %}
{% macro redshift__last_day(date, datepart) %}{{ dbt.default_last_day(date, datepart) }}{% endmacro %}

{% macro redshift__current_timestamp() %}getdate(){% endmacro %}
{% macro redshift__current_timestamp_backcompat() %}getdate(){% endmacro %}
{% macro redshift__current_timestamp_in_utc_backcompat() %}getdate(){% endmacro %}
{% macro redshift__length(text) %}len({{ text }}){% endmacro %}
{% macro redshift__array_construct(items, data_type) %}array({{ items | join(', ') }}){% endmacro %}
{% macro redshift__array_concat(first, second) %}array_concat({{ first }}, {{ second }}){% endmacro %}
{% macro redshift__array_append(array, item) %}array_concat({{ array }}, array({{ item }})){% endmacro %}

{% macro redshift__cast_bool_to_text(field) -%}
    case when {{ field }} is true then 'true' when {{ field }} is false then 'false' end::text
{%- endmacro %}

{% macro redshift__listagg(measure, delimiter, order_by, limit) -%}
    {%- set whole = dbt.default__listagg(measure, delimiter, order_by, none) -%}
    {%- if limit -%}
        {%- set mark = modules.re.escape(delimiter | trim("'")) | replace('\\', '\\\\') -%}
        regexp_substr({{ whole }}, '([^{{ mark }}]+{{ mark }}){1,{{ limit - 1 }}}[^{{ mark }}]+')
    {%- else -%}
        {{ whole }}
    {%- endif -%}
{%- endmacro %}
