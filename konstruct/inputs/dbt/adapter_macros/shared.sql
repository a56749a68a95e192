{# Pieces that several warehouses' versions of dbt's cross-database macros have in common. #}

{# Whole weeks, plus one when the remainder crosses a Sunday. #}
{% macro _weeks_between(start, end, divide, as_type) -%}
    ({{ dbt.datediff(start, end, 'day') }} {{ divide }} 7 + case
        when date_part('dow', ({{ start }})::{{ as_type }}) <= date_part('dow', ({{ end }})::{{ as_type }})
        then case when {{ start }} <= {{ end }} then 0 else -1 end
        else case when {{ start }} <= {{ end }} then 1 else 0 end
    end)
{%- endmacro %}

{# For warehouses that have no interval of a quarter. #}
{% macro _last_day_by_months(date, datepart) -%}
    {%- set unit, count = ('month', '3') if datepart == 'quarter' else (datepart, '1') -%}
    cast({{ dbt.dateadd('day', '-1', dbt.dateadd(unit, count, dbt.date_trunc(datepart, date))) }} as date)
{%- endmacro %}

{% macro _right_by_substr(text, count) -%}
    case when {{ count }} = 0 then '' else substr({{ text }}, -1 * ({{ count }})) end
{%- endmacro %}

{% macro _split_part_from_either_end(text, delimiter, number) -%}
    {{ (dbt.default__split_part if number >= 0 else dbt._split_part_negative)(text, delimiter, number) }}
{%- endmacro %}

{% macro _escaped_with_backslash(text) %}{{ text | replace("'", "\\'") }}{% endmacro %}

{% macro _joined_array(collected, delimiter, limit) -%}
    array_join({{ 'slice(' ~ collected ~ ', 1, ' ~ limit ~ ')' if limit else collected }}, {{ delimiter }})
{%- endmacro %}
