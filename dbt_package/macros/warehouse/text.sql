{% macro as_text(value) -%}
    cast({{ value }} as {{ dbt.type_string() }})
{%- endmacro %}


{# The first part of `text` that matches, or NULL. The pattern's groups must be written (?:like this). #}
{% macro first_match(text, pattern) %}
    {{ return(adapter.dispatch('first_match', 'konstruct')(text, pattern)) }}
{% endmacro %}

{# POSIX has only plain groups. #}
{% macro default__first_match(text, pattern) -%}
    nullif(regexp_substr({{ text }}, {{ konstruct.text_literal(pattern | replace('(?:', '(')) }}), '')
{%- endmacro %}

{% macro postgres__first_match(text, pattern) -%}
    substring({{ text }} from {{ konstruct.text_literal(pattern) }})
{%- endmacro %}

{% macro redshift__first_match(text, pattern) %}{{ return(konstruct.default__first_match(text, pattern)) }}{% endmacro %}

{% macro duckdb__first_match(text, pattern) -%}
    nullif(regexp_extract({{ text }}, {{ konstruct.text_literal(pattern) }}, 0), '')
{%- endmacro %}

{% macro spark__first_match(text, pattern) %}{{ return(konstruct.duckdb__first_match(text, pattern)) }}{% endmacro %}

{% macro bigquery__first_match(text, pattern) -%}
    regexp_extract({{ text }}, {{ konstruct.text_literal(pattern) }})
{%- endmacro %}


{% macro only_digits(text) %}
    {{ return(adapter.dispatch('only_digits', 'konstruct')(text)) }}
{% endmacro %}

{% macro default__only_digits(text) %}regexp_replace({{ text }}, '[^0-9]', ''){% endmacro %}
{% macro postgres__only_digits(text) %}regexp_replace({{ text }}, '[^0-9]', '', 'g'){% endmacro %}
{% macro redshift__only_digits(text) %}{{ return(konstruct.default__only_digits(text)) }}{% endmacro %}
{% macro duckdb__only_digits(text) %}{{ return(konstruct.postgres__only_digits(text)) }}{% endmacro %}
