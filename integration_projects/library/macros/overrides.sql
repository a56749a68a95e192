{% macro default__tidy(text) %}trim({{ text }}){% endmacro %}
{% macro stamp() %}'library'{% endmacro %}

{% macro generate_schema_name(custom, node) -%}
    {{ custom or target.schema }}
{%- endmacro %}

{% macro generate_alias_name(custom, node) -%}
    {{ custom or node.name }}{{ '_v' ~ node.version if node.version }}{{ '_t' if 'everything' in node.tags }}
{%- endmacro %}

{% macro ref() %}
    {{ return(builtins.ref(*varargs, **kwargs).include(database=false)) }}
{% endmacro %}

{% macro wrapped(function) %}{{ function }}({{ caller() }}){% endmacro %}
