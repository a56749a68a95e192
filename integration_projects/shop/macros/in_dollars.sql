{# The payment provider reports whole cents. #}
{% macro in_dollars(column) -%}
    {{ column }} / 100
{%- endmacro %}
