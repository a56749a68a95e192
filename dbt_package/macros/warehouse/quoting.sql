{# Names and values as SQL. Whatever they hold, they stay names and values. #}

{% macro quoted_name(name) %}
    {{ return(adapter.dispatch('quoted_name', 'konstruct')(name)) }}
{% endmacro %}

{% macro default__quoted_name(name) %}
    {{ return('"' ~ name | replace('"', '""') ~ '"') }}
{% endmacro %}

{% macro spark__quoted_name(name) %}
    {{ return('`' ~ name | replace('`', '``') ~ '`') }}
{% endmacro %}

{% macro bigquery__quoted_name(name) %}
    {{ return('`' ~ name | replace('\\', '\\\\') | replace('`', '\\`') ~ '`') }}
{% endmacro %}


{# How the warehouse stores a name that was written without quotes. #}
{% macro folded_name(name) %}
    {{ return(adapter.dispatch('folded_name', 'konstruct')(name)) }}
{% endmacro %}

{% macro default__folded_name(name) %}{{ return(name) }}{% endmacro %}
{% macro postgres__folded_name(name) %}{{ return(name | lower) }}{% endmacro %}
{% macro snowflake__folded_name(name) %}{{ return(name | upper) }}{% endmacro %}


{# dbt's own string_literal escapes nothing, and its escape_single_quotes leaves backslashes alone. #}
{% macro text_literal(text) %}
    {{ return(adapter.dispatch('text_literal', 'konstruct')(text | string)) }}
{% endmacro %}

{% macro default__text_literal(text) %}
    {{ return("'" ~ text | replace("'", "''") ~ "'") }}
{% endmacro %}

{# An E string means the same whatever standard_conforming_strings is. #}
{% macro postgres__text_literal(text) %}
    {{ return(('E' if '\\' in text else '') ~ konstruct.default__text_literal(text | replace('\\', '\\\\'))) }}
{% endmacro %}

{% macro backslashed_literal(text) %}
    {% set escaped = text | replace('\\', '\\\\') | replace("'", "\\'") | replace('\n', '\\n') | replace('\r', '\\r') %}
    {{ return("'" ~ escaped ~ "'") }}
{% endmacro %}

{% macro redshift__text_literal(text) %}{{ return(konstruct.backslashed_literal(text)) }}{% endmacro %}
{% macro snowflake__text_literal(text) %}{{ return(konstruct.backslashed_literal(text)) }}{% endmacro %}
{% macro bigquery__text_literal(text) %}{{ return(konstruct.backslashed_literal(text)) }}{% endmacro %}
{% macro spark__text_literal(text) %}{{ return(konstruct.backslashed_literal(text)) }}{% endmacro %}


{# Text takes the type of the column that it meets. A bare 42 would make some warehouses match '042' as well. #}
{% macro key_literal(key) %}
    {{ return(adapter.dispatch('key_literal', 'konstruct')(key)) }}
{% endmacro %}

{% macro default__key_literal(key) %}
    {{ return(konstruct.text_literal(key)) }}
{% endmacro %}

{# BigQuery compares no number with text. #}
{% macro bigquery__key_literal(key) %}
    {{ return(konstruct.text_literal(key) if key is string else '(' ~ key ~ ')') }}
{% endmacro %}
