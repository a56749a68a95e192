{# Databricks uses these too. The date arithmetic is its form, which Spark has had since 3.3. #}
{% macro spark__current_timestamp() %}current_timestamp(){% endmacro %}
{% macro spark__concat(fields) %}concat({{ fields | join(', ') }}){% endmacro %}
{% macro spark__any_value(expression) %}first({{ expression }}){% endmacro %}
{% macro spark__bool_or(expression) %}max({{ expression }}){% endmacro %}
{% macro spark__escape_single_quotes(text) %}{{ dbt._escaped_with_backslash(text) }}{% endmacro %}
{% macro spark__array_construct(items, data_type) %}array({{ items | join(', ') }}){% endmacro %}
{% macro spark__array_concat(first, second) %}concat({{ first }}, {{ second }}){% endmacro %}
{% macro spark__array_append(array, item) %}concat({{ array }}, array({{ item }})){% endmacro %}
{% macro spark__dateadd(datepart, interval, start) %}timestampadd({{ datepart }}, {{ interval }}, {{ start }}){% endmacro %}

{% macro spark__datediff(start, end, datepart) -%}
    timestampdiff({{ datepart }}, {{ dbt.date_trunc(datepart, start) }}, {{ dbt.date_trunc(datepart, end) }})
{%- endmacro %}

{% macro spark__date(year, month, day) -%}
    to_date('{{ modules.datetime.date(year, month, day).isoformat() }}', 'yyyy-MM-dd')
{%- endmacro %}

{% macro spark__listagg(measure, delimiter, order_by, limit) -%}
    {{ dbt._joined_array('collect_list(' ~ measure ~ ')', delimiter, limit) }}
{%- endmacro %}

{% macro spark__split_part(text, delimiter, number) %}{{ dbt.default__split_part(text, delimiter, number) }}{% endmacro %}
