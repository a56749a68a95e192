{#
    Each test is built as a comparison: a query with the text columns part, expected, found and difference, and a
    column `failed` that is 0 or 1. A test keeps the rows that failed, and an operation also counts the others.
#}

{% macro failed_rows(comparison, claim=none) %}
select {{ konstruct.as_text(konstruct.text_literal(claim)) ~ ' as claim, ' if claim is not none }}part, expected, found, difference
from (
{{ comparison }}
) as compared
where failed = 1
{% endmacro %}


{# The select list of a comparison whose finding is a count, and so holds no value of any row. #}
{% macro counted_finding(part, expected, count, noun, has_failed) -%}
    {{ konstruct.as_text(part) }} as part,
    {{ konstruct.as_text(konstruct.text_literal(expected)) }} as expected,
    {{ konstruct.as_text(count) }} || {{ noun }} as found,
    {{ konstruct.as_text('null') }} as difference,
    case when {{ has_failed }} then 1 else 0 end as failed
{%- endmacro %}


{# It has no rows, and still fails to run if the relation is not there. #}
{% macro empty_comparison(relation) %}
select {{ konstruct.counted_finding("''", '', 0, "''", '1 = 0') }}
from {{ relation }}
where 1 = 0
{% endmacro %}
