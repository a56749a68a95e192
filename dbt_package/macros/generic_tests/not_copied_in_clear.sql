{% test not_copied_in_clear(
    model, column_name=none, compare_model=none, compare_column=none, max_share=0, min_length=1, exclude=none
) %}
    {{ return(adapter.dispatch('test_not_copied_in_clear', 'konstruct')(
        model, column_name, compare_model, compare_column, max_share, min_length, exclude
    )) }}
{% endtest %}

{% macro default__test_not_copied_in_clear(
    model, column_name, compare_model, compare_column, max_share, min_length, exclude
) %}
    {{ return(konstruct.failed_rows(konstruct.compare_not_copied_in_clear(
        model, column_name, compare_model, compare_column, max_share, min_length, exclude
    )) if execute else '') }}
{% endmacro %}


{% macro compare_not_copied_in_clear(
    model, column_name=none, compare_model=none, compare_column=none, max_share=0, min_length=1, exclude=none
) %}
    {%- set name = 'not_copied_in_clear' %}
    {%- set compare_model = konstruct.relation_argument(name, 'compare_model', compare_model) %}
    {%- set originals = konstruct.columns_argument(name, 'compare_column', column_name if compare_column is none else compare_column) %}
    {%- if not originals %}
        {{- konstruct.wrong_argument(name, 'compare_column', compare_column, 'the sensitive column, or a list of them') }}
    {%- endif %}
    {%- set max_share = konstruct.share_argument(name, 'max_share', max_share) %}
    {%- set min_length = konstruct.count_argument(name, 'min_length', min_length, 1) %}
    {%- set columns = konstruct.columns_to_scan(name, model, column_name, exclude) %}
    {%- if not columns %}
        {{- return(konstruct.empty_comparison(model)) }}
    {%- endif %}
select {{ konstruct.counted_finding(
    'part',
    ('at most ' ~ '%g' | format(max_share * 100) ~ '% of its values' if max_share else 'no value') ~ ' in clear',
    'copied',
    "' of ' || " ~ konstruct.as_text('value_count') ~ " || ' distinct values in clear'",
    'copied > value_count * ' ~ max_share
) }}
from (
    select held.part, count(*) as value_count, count(originals.tidied) as copied
    from (
        {%- for column_label, column in columns %}
        select distinct {{ konstruct.as_text(konstruct.text_literal(column_label)) }} as part, {{ konstruct.tidied('written') }} as tidied
        from (select distinct {{ konstruct.as_text(column) }} as written from {{ model }}) as own_column
        {{ 'union all' if not loop.last }}
        {%- endfor %}
    ) as held
    left join (
        select distinct {{ konstruct.tidied('written') }} as tidied
        from (
            {%- for column in originals %}
            select distinct {{ konstruct.as_text(column) }} as written from {{ compare_model }}{{ ' union all' if not loop.last }}
            {%- endfor %}
        ) as every_column
    ) as originals on held.tidied = originals.tidied
    where length(held.tidied) >= {{ min_length }}
    group by held.part
) as counted
{% endmacro %}


{# What a value shares with its copy in another type: 12.50 is 12.5, and a time at midnight is its date. #}
{% macro tidied(text) -%}
    {%- set text = 'lower(trim(' ~ text ~ '))' -%}
    case
        when {{ konstruct.first_match(text, '^-?[0-9]+[.][0-9]*0$') }} is not null
            then {{ konstruct.first_match(text, '^-?[0-9]+(?:[.][0-9]*[1-9])?') }}
        when {{ konstruct.first_match(text, '^[0-9]{4}-[0-9]{2}-[0-9]{2}[ t]00:00:00(?:[.]0+)?(?:z| ?[-+][0-9:]+)?$') }} is not null
            then substr({{ text }}, 1, 10)
        else {{ text }}
    end
{%- endmacro %}
