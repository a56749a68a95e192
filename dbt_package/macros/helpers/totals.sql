{#
    Compares a total of `model` with a sum of others. Each of `terms` has the keys that `plus` takes in total_conserved.
    With no `column_name`, the rows are counted.
#}
{% macro totals_comparison(caller_name, model, column_name, terms, partition_by, tolerance, float_tolerance, sensitive) %}
    {% set factors, values, days = [], [column_name], [partition_by] %}
    {% for term in terms %}
        {% do factors.append(konstruct.factor_argument(caller_name, 'factor', term.get('factor', 1))) %}
        {% do values.extend([term.get('compare_column'), term.get('filter')]) %}
        {% do days.append(term.get('compare_partition_by')) %}
    {% endfor %}
    {% if partition_by is none and days | select('string') | list %}
        {{ konstruct.wrong_argument(caller_name, 'partition_by', none, 'given with `compare_partition_by`') }}
    {% endif %}

    {# Decimal factors become whole numbers on both sides, so that integers and decimals compare exactly. #}
    {% set is_exact = factors | selectattr('places', 'undefined') | list == [] %}
    {% set places = ((factors | map(attribute='places') | list) + [0]) | max if is_exact else 0 %}

    {% set own_day = none if partition_by is none else konstruct.day_argument(caller_name, 'partition_by', partition_by) %}
    {% set own_column = none if column_name is none else konstruct.column_argument(caller_name, 'column_name', column_name) %}
    {% set own, sides = konstruct.totals_by_day(model, own_column, 'sum', none, own_day), [] %}
    {% for term in terms %}
        {% set factor, aggregate = factors[loop.index0], term.get('aggregate', 'sum') %}
        {% if aggregate not in ('sum', 'count') %}
            {{ konstruct.wrong_argument(caller_name, 'aggregate', aggregate, 'sum or count') }}
        {% endif %}
        {% set column, condition, day = term.get('compare_column'), term.get('filter'), term.get('compare_partition_by') %}
        {% set column = column_name if column is none and aggregate == 'sum' else column %}
        {% do sides.append(konstruct.totals_by_day(
            konstruct.relation_argument(caller_name, 'compare_model', term.get('compare_model')),
            none if column is none else konstruct.column_argument(caller_name, 'compare_column', column),
            aggregate,
            none if condition is none else konstruct.sql_argument(caller_name, 'filter', condition),
            own_day if day is none else konstruct.day_argument(caller_name, 'compare_partition_by', day),
            factor.digits * 10 ** (places - factor.places) if is_exact else konstruct.as_double(factor.value),
            factor.value | abs
        )) %}
    {% endfor %}

    {% set sensitive = konstruct.sensitive_argument(caller_name, sensitive) %}
    {{ return(konstruct.judged_totals(
        caller_name, [own], sides, tolerance, float_tolerance,
        hides_totals=konstruct.mentions_sensitive(values, sensitive),
        hides_parts=partition_by is not none and konstruct.mentions_sensitive(days, sensitive),
        scale=10 ** places,
        is_exact=is_exact
    )) }}
{% endmacro %}


{# `first` and then those of `plus`, which may have the same keys. #}
{% macro terms_argument(caller_name, first, plus) %}
    {% set wanted = 'a list of mappings, with keys from among ' ~ first | join(', ') %}
    {% if plus is not none and (plus is not sequence or plus is string or plus is mapping) %}
        {{ konstruct.wrong_argument(caller_name, 'plus', plus, wanted) }}
    {% endif %}
    {% for term in plus or [] if term is not mapping or term | reject('in', first) | list %}
        {{ konstruct.wrong_argument(caller_name, 'plus', plus, wanted) }}
    {% endfor %}
    {{ return([first] + (plus or [])) }}
{% endmacro %}


{% macro day_argument(caller_name, name, value) %}
    {% set is_name = value is string and konstruct.is_plain_name(value) %}
    {% set day = (konstruct.column_argument if is_name else konstruct.sql_argument)(caller_name, name, value) %}
    {{ return('cast(' ~ day ~ ' as date)') }}
{% endmacro %}


{# One side of a comparison. `total` is NULL on a day with nothing to add up, and `size` is the sum of magnitudes. #}
{% macro totals_by_day(relation, column, aggregate, condition, day, multiplier=1, weight=1) %}
    {%- set is_sum = aggregate == 'sum' and column is not none %}
    {#- Some warehouses would take a plain alias for a column of that name that `condition` wants and the table lacks. #}
    {%- set amount = 'konstruct_amount' %}
    select
        {{ 'konstruct_part' if day else konstruct.as_text("'all'") }} as part,
        {{ konstruct.precise_sum(amount) if is_sum else 'nullif(count(' ~ amount ~ '), 0)' }}{{ ' * (' ~ multiplier ~ ')' if multiplier != 1 }} as total,
        {{ 'sum(abs(' ~ konstruct.as_double(amount) ~ '))' if is_sum else konstruct.as_double('count(' ~ amount ~ ')') }} * {{ weight }} as size,
        {{ konstruct.float_kind('min(' ~ amount ~ ')') if is_sum else 0 }} as float_kind
    from (
        select {{ 'coalesce(' ~ konstruct.as_text(day) ~ ", 'null') as konstruct_part, " if day }}{{ column or 1 }} as {{ amount }}
        from {{ relation }}
        {{ 'where ' ~ condition if condition }}
    ) as amounts
    {{ 'group by konstruct_part' if day }}
{% endmacro %}


{# The source's totals are `scale` times their worth. A part that one side lacks has a total of 0 there. #}
{% macro judged_totals(
    caller_name, own_sides, source_sides, tolerance, float_tolerance, hides_totals, hides_parts=false, scale=1,
    is_exact=true
) %}
    {%- set sides, sums = own_sides + source_sides, [] %}
    {%- for _ in sides %}
        {%- do sums.append('sum(total_' ~ loop.index ~ ')') %}
    {%- endfor %}
    {%- set tolerance = konstruct.share_argument(caller_name, 'tolerance', tolerance) %}
    {%- set float_tolerance = konstruct.share_argument(caller_name, 'float_tolerance', float_tolerance) %}
    {%- set for_doubles = [tolerance, float_tolerance] | max %}
    {#- A 4-byte float keeps about 7 digits. It gets more room, unless less than the default was asked for. #}
    {%- set for_singles = [for_doubles, 0.000001] | max if float_tolerance >= 0.000000001 else for_doubles %}
    {%- set unscaled = '' if scale == 1 else ' / ' ~ scale %}
    {%- set hidden = konstruct.as_text("'***'") %}
select
    {{ hidden if hides_parts else 'part' }} as part,
    {%- if hides_totals %}
    {{ hidden }} as expected,
    {{ hidden }} as found,
    {{ konstruct.as_text("case when gap > 0 then 'too high' when gap < 0 then 'too low' end") }} as difference,
    {%- else %}
    {{ konstruct.as_text(konstruct.as_double('due') ~ unscaled if unscaled else 'due') }} as expected,
    {{ konstruct.as_text('actual') }} as found,
    {{ konstruct.as_text(konstruct.as_double('gap') ~ unscaled if unscaled else 'gap') }} as difference,
    {%- endif %}
    failed
from (
    select
        part, actual, due, has_source,
        actual * {{ scale }} - due as gap,
        case
            {#- The same NaN or infinity on both sides hides any difference, and is no failure. #}
            when actual * {{ scale }} = due or (actual <> actual and due <> due) then 0
            when size < {{ konstruct.as_double("'Infinity'") }}
                and abs({{ konstruct.as_double('actual * ' ~ scale ~ ' - due') }}){{ unscaled }} <= size * case float_kind
                    when 2 then {{ for_singles }} when 1 then {{ for_doubles }} else {{ tolerance if is_exact else for_doubles }}
                end then 0
            else 1
        end as failed
    from (
        select
            part,
            {{ sums[:own_sides | length] | join(' + ') }} as actual,
            {{ sums[own_sides | length:] | join(' + ') }} as due,
            greatest(
                sum(case when is_source = 0 then size else 0 end), sum(case when is_source = 1 then size else 0 end)
            ) as size,
            max(max(float_kind)) over () as float_kind,
            max(max(is_source)) over () as has_source
        from (
        {#- Each total has a column of its own: in a shared one, DuckDB rounds decimals to the fewest places. #}
        {%- for side in sides %}
            {%- set place = loop.index %}
            select
                part, {{ 0 if place <= own_sides | length else 1 }} as is_source, size, float_kind
                {%- for _ in sides %}, {{ 'total' if loop.index == place else 0 }} as total_{{ loop.index }}{% endfor %}
            from ({{ side }}) as side
            where total is not null
            {{ 'union all' if not loop.last }}
        {%- endfor %}
        ) as sides
        group by part
    ) as paired
) as judged
where has_source = 1 or failed = 1
{% endmacro %}
