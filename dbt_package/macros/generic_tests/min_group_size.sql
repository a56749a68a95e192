{% test min_group_size(
    model, group_by=none, k=10, count_distinct=none, size_column=none, compare_model=none, compare_group_by=none,
    measures=none, column_name=none
) %}
    {{ return(adapter.dispatch('test_min_group_size', 'konstruct')(
        model, group_by, k, count_distinct, size_column, compare_model, compare_group_by, measures, column_name
    )) }}
{% endtest %}

{% macro default__test_min_group_size(
    model, group_by, k, count_distinct, size_column, compare_model, compare_group_by, measures, column_name
) %}
    {{ return(konstruct.failed_rows(konstruct.compare_min_group_size(
        model, group_by, k, count_distinct, size_column, compare_model, compare_group_by, measures, column_name
    )) if execute else '') }}
{% endmacro %}


{% macro compare_min_group_size(
    model, group_by=none, k=10, count_distinct=none, size_column=none, compare_model=none, compare_group_by=none,
    measures=none, column_name=none
) %}
    {%- set name = 'min_group_size' %}
    {%- set k = konstruct.count_argument(name, 'k', k, 2) %}
    {%- set keys = konstruct.columns_argument(name, 'column_name', column_name) + konstruct.columns_argument(name, 'group_by', group_by) %}
    {%- set shown = konstruct.columns_argument(name, 'measures', measures) %}
    {%- set member = 1 if count_distinct is none else konstruct.column_argument(name, 'count_distinct', count_distinct) %}
    {%- set size = none if size_column is none else konstruct.column_argument(name, 'size_column', size_column) %}
    {%- set counted = 'count(*)' if count_distinct is none else 'count(distinct member_key)' %}
    {%- if size and (count_distinct is not none or compare_model is not none) %}
        {{- konstruct.wrong_argument(name, 'size_column', size_column, 'left out with `count_distinct` or `compare_model`') }}
    {%- elif not keys and not size and compare_model is none %}
        {{- konstruct.wrong_argument(name, 'group_by', group_by, 'given, unless `size_column` or `compare_model` is') }}
    {%- endif %}
    {%- set compare_keys = keys if compare_group_by is none else konstruct.columns_argument(name, 'compare_group_by', compare_group_by) %}
    {%- if compare_keys | length != keys | length or (compare_group_by is not none and compare_model is none) %}
        {{- konstruct.wrong_argument(name, 'compare_group_by', compare_group_by, 'a column of `compare_model` for each of `group_by`') }}
    {%- endif %}

    {%- set aliases, own, theirs = [], [], [] %}
    {%- for key in keys %}
        {%- do aliases.append('key_' ~ loop.index) %}
        {%- do own.append(key ~ ' as key_' ~ loop.index ~ ', ') %}
        {%- do theirs.append(compare_keys[loop.index0] ~ ' as key_' ~ loop.index ~ ', ') %}
    {%- endfor %}
    {%- set grouping = 'group by ' ~ aliases | join(', ') if keys else '' %}
    {%- set own_rows = model ~ (' where ' ~ shown | join(' is not null or ') ~ ' is not null' if shown else '') %}
select {{ konstruct.counted_finding(
    "'all'", 'at least ' ~ k ~ ' in each group', 'small', "case when small = 1 then ' smaller group' else ' smaller groups' end", 'small > 0'
) }}
from (
    select count(*) as group_count, count(case when coalesce(group_size, 0) < {{ k }} then 1 end) as small
    from (
    {%- if compare_model is not none %}
        {#- A union and a grouping match NULL keys, which a join would not. #}
        select sum(group_size) as group_size, max(is_shown) as is_shown
        from (
            select {{ own | join }}0 as group_size, 1 as is_shown from {{ own_rows }}
            union all
            select {{ aliases | join(', ') ~ ', ' if keys }}{{ counted }} as group_size, 0 as is_shown
            from (
                select {{ theirs | join }}{{ member }} as member_key
                from {{ konstruct.relation_argument(name, 'compare_model', compare_model) }}
            ) as members
            {{ grouping }}
        ) as both_sides
        {{ grouping }}
    {%- elif keys %}
        select {{ 'sum(member_key)' if size else counted }} as group_size, 1 as is_shown
        from (select {{ own | join }}{{ size or member }} as member_key from {{ own_rows }}) as members
        {{ grouping }}
    {%- else %}
        select {{ size }} as group_size, 1 as is_shown from {{ own_rows }}
    {%- endif %}
    ) as sized
    where is_shown = 1
) as counted
where group_count > 0
{% endmacro %}
