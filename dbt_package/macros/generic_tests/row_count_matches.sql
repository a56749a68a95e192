{% test row_count_matches(
    model, compare_model=none, factor=1, filter=none, partition_by=none, compare_partition_by=none, plus=none,
    tolerance=0, sensitive=none
) %}
    {{ return(adapter.dispatch('test_row_count_matches', 'konstruct')(
        model, compare_model, factor, filter, partition_by, compare_partition_by, plus, tolerance, sensitive
    )) }}
{% endtest %}

{% macro default__test_row_count_matches(
    model, compare_model, factor, filter, partition_by, compare_partition_by, plus, tolerance, sensitive
) %}
    {{ return(konstruct.failed_rows(konstruct.compare_row_count_matches(
        model, compare_model, factor, filter, partition_by, compare_partition_by, plus, tolerance, sensitive
    )) if execute else '') }}
{% endmacro %}


{% macro compare_row_count_matches(
    model, compare_model=none, factor=1, filter=none, partition_by=none, compare_partition_by=none, plus=none,
    tolerance=0, sensitive=none
) %}
    {% set first = {
        'compare_model': compare_model, 'factor': factor, 'filter': filter, 'compare_partition_by': compare_partition_by,
    } %}
    {{ return(konstruct.totals_comparison(
        'row_count_matches', model, none, konstruct.terms_argument('row_count_matches', first, plus), partition_by,
        tolerance, 0.000000001, sensitive
    )) }}
{% endmacro %}
