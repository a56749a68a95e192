{% test additive(
    model, column_name=none, compare_model=none, expression=none, filter=none, tolerance=0,
    float_tolerance=0.000000001, sensitive=none
) %}
    {{ return(adapter.dispatch('test_additive', 'konstruct')(
        model, column_name, compare_model, expression, filter, tolerance, float_tolerance, sensitive
    )) }}
{% endtest %}

{% macro default__test_additive(
    model, column_name, compare_model, expression, filter, tolerance, float_tolerance, sensitive
) %}
    {{ return(konstruct.failed_rows(konstruct.compare_additive(
        model, column_name, compare_model, expression, filter, tolerance, float_tolerance, sensitive
    )) if execute else '') }}
{% endmacro %}


{% macro compare_additive(
    model, column_name=none, compare_model=none, expression=none, filter=none, tolerance=0,
    float_tolerance=0.000000001, sensitive=none
) %}
    {% set column = konstruct.column_argument('additive', 'column_name', column_name) %}
    {% set measure = konstruct.sql_argument('additive', 'expression', expression) %}
    {% set rows = 'select * from ' ~ konstruct.relation_argument('additive', 'compare_model', compare_model)
        ~ ('' if filter is none else ' where ' ~ konstruct.sql_argument('additive', 'filter', filter)) %}
    {% set own = konstruct.totals_by_day(model, column, 'sum', none, none) %}
    {% set parts, twice = konstruct.as_text("'the parts added up'"), konstruct.as_text("'every row twice'") %}
    {# The second side adds no total. It lends its magnitudes, for floats that cancel. #}
    {% set own_sides = [
        ' select ' ~ parts ~ ' as part, total, size, float_kind from (' ~ own ~ ') as own ',
        ' select ' ~ twice ~ ' as part, 0 as total, size, float_kind from (' ~ own ~ ') as own ',
        konstruct.measure_over(rows ~ ' union all ' ~ rows, measure, twice),
    ] %}
    {% set source_sides = [konstruct.measure_over(rows, measure, parts), konstruct.measure_over(rows, measure, twice, 2)] %}
    {% set sensitive = konstruct.sensitive_argument('additive', sensitive) %}
    {{ return(konstruct.judged_totals(
        'additive', own_sides, source_sides, tolerance, float_tolerance,
        konstruct.mentions_sensitive([column_name, expression, filter], sensitive)
    )) }}
{% endmacro %}


{% macro measure_over(rows, measure, part, times=1) %}
    select
        {{ part }} as part,
        amount * {{ times }} as total,
        abs({{ konstruct.as_double('amount') }}) * {{ times }} as size,
        {{ konstruct.float_kind('amount') }} as float_kind
    {#- count(*) makes the warehouse refuse an expression that is not an aggregate. #}
    from (select {{ measure }} as amount, count(*) as row_count from ({{ rows }}) as input_rows) as measured
{% endmacro %}
