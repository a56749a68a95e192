{# dbt's type_float is four bytes wide on some warehouses. #}
{% macro as_double(value) %}
    {{ return(adapter.dispatch('as_double', 'konstruct')(value)) }}
{% endmacro %}

{% macro default__as_double(value) %}{{ return('cast(' ~ value ~ ' as double precision)') }}{% endmacro %}
{% macro bigquery__as_double(value) %}{{ return('cast(' ~ value ~ ' as float64)') }}{% endmacro %}
{% macro spark__as_double(value) %}{{ return('cast(' ~ value ~ ' as double)') }}{% endmacro %}


{% macro precise_sum(value) %}
    {{ return(adapter.dispatch('precise_sum', 'konstruct')(value)) }}
{% endmacro %}

{% macro default__precise_sum(value) %}{{ return('sum(' ~ value ~ ')') }}{% endmacro %}

{# Postgres adds up reals in single precision. Adding 0 makes a real a double, and leaves other numbers as they are. #}
{% macro postgres__precise_sum(value) %}{{ return('sum(' ~ value ~ ' + 0)') }}{% endmacro %}


{#
    SQL that gives 0 for an integer or a decimal, 1 for a double and 2 for a 4-byte float.
    The query works it out, since the catalog does not know an ephemeral model, a subquery or an expression.
#}
{% macro float_kind(value) %}
    {{ return(adapter.dispatch('float_kind', 'konstruct')(value)) }}
{% endmacro %}

{# A double cannot tell 2^53 from the next integer. #}
{% macro default__float_kind(value) -%}
    case when {{ value }} * 0 + 9007199254740993 > {{ value }} * 0 + 9007199254740992 then 0 else 1 end
{%- endmacro %}

{% macro duckdb__float_kind(value) -%}
    case lower(typeof({{ value }})) when 'float' then 2 when 'double' then 1 else 0 end
{%- endmacro %}

{% macro spark__float_kind(value) %}{{ return(konstruct.duckdb__float_kind(value)) }}{% endmacro %}

{% macro postgres__float_kind(value) -%}
    case cast(pg_typeof({{ value }}) as text) when 'real' then 2 when 'double precision' then 1 else 0 end
{%- endmacro %}

{% macro redshift__float_kind(value) %}{{ return(konstruct.default__float_kind(value)) }}{% endmacro %}
