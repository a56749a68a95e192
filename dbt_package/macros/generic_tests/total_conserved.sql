{% test total_conserved(
    model, column_name=none, compare_model=none, compare_column=none, aggregate='sum', factor=1, filter=none,
    partition_by=none, compare_partition_by=none, plus=none, tolerance=0, float_tolerance=0.000000001,
    sensitive=none
) %}
    {{ return(adapter.dispatch('test_total_conserved', 'konstruct')(
        model, column_name, compare_model, compare_column, aggregate, factor, filter, partition_by,
        compare_partition_by, plus, tolerance, float_tolerance, sensitive
    )) }}
{% endtest %}

{% macro default__test_total_conserved(
    model, column_name, compare_model, compare_column, aggregate, factor, filter, partition_by, compare_partition_by,
    plus, tolerance, float_tolerance, sensitive
) %}
    {{ return(konstruct.failed_rows(konstruct.compare_total_conserved(
        model, column_name, compare_model, compare_column, aggregate, factor, filter, partition_by,
        compare_partition_by, plus, tolerance, float_tolerance, sensitive
    )) if execute else '') }}
{% endmacro %}


{% macro compare_total_conserved(
    model, column_name=none, compare_model=none, compare_column=none, aggregate='sum', factor=1, filter=none,
    partition_by=none, compare_partition_by=none, plus=none, tolerance=0, float_tolerance=0.000000001,
    sensitive=none
) %}
    {% do konstruct.column_argument('total_conserved', 'column_name', column_name) %}
    {% set first = {
        'compare_model': compare_model, 'compare_column': compare_column, 'aggregate': aggregate, 'factor': factor,
        'filter': filter, 'compare_partition_by': compare_partition_by,
    } %}
    {{ return(konstruct.totals_comparison(
        'total_conserved', model, column_name, konstruct.terms_argument('total_conserved', first, plus), partition_by,
        tolerance, float_tolerance, sensitive
    )) }}
{% endmacro %}
