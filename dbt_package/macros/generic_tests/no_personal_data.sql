{% test no_personal_data(model, column_name=none, shapes=['email', 'phone', 'card'], exclude=none) %}
    {{ return(adapter.dispatch('test_no_personal_data', 'konstruct')(model, column_name, shapes, exclude)) }}
{% endtest %}

{% macro default__test_no_personal_data(model, column_name, shapes, exclude) %}
    {{ return(konstruct.failed_rows(konstruct.compare_no_personal_data(
        model, column_name, shapes, exclude
    )) if execute else '') }}
{% endmacro %}


{% macro compare_no_personal_data(model, column_name=none, shapes=['email', 'phone', 'card'], exclude=none) %}
    {%- set known = konstruct.personal_shapes() %}
    {%- set wanted = konstruct.list_argument('no_personal_data', 'shapes', shapes) | unique | list %}
    {%- if not wanted or wanted | reject('in', known) | list %}
        {{- konstruct.wrong_argument('no_personal_data', 'shapes', shapes, 'one or more of ' ~ known | join(', ')) }}
    {%- endif %}
    {%- for name, column in konstruct.columns_to_scan('no_personal_data', model, column_name, exclude) %}
        {%- set count %}case shape {% for shape in wanted %}when '{{ shape }}' then {{ shape }}_count {% endfor %}end{% endset %}
select {{ konstruct.counted_finding(
    konstruct.text_literal(name), 'no such value', count, "case when " ~ count ~ " = 1 then ' value' else ' values' end || noun", count ~ ' > 0'
) }}
from (
    select
        {%- for shape in wanted %}
        count(case when {{ konstruct.passes_luhn('card') if shape == 'card' else shape ~ ' is not null' }} then 1 end) as {{ shape }}_count,
        {%- endfor %}
        count(*) as value_count
    from (
        select
            {%- for shape in wanted %}
            {%- set match = konstruct.first_match(konstruct.as_text(column), known[shape].pattern) %}
            {{ 'lpad(' ~ konstruct.only_digits(match) ~ ", 16, '0')" if shape == 'card' else match }} as {{ shape }}{{ ',' if not loop.last }}
            {%- endfor %}
        from {{ model }}
        where {{ column }} is not null
    ) as matched
) as counted
cross join (
    {%- for shape in wanted %}
    select '{{ shape }}' as shape, ' with {{ known[shape].noun }}' as noun{{ ' union all' if not loop.last }}
    {%- endfor %}
) as shapes
where value_count > 0
{{ 'union all' if not loop.last }}
    {%- else %}
{{ konstruct.empty_comparison(model) }}
    {%- endfor %}
{% endmacro %}


{# A number must stand apart from letters and digits, so that hashes, UUIDs, dates and fractions do not match. #}
{% macro personal_shapes() %}
    {% set before, after = '(?:^|[^0-9A-Za-z_.+-]|[A-Za-z][.])', '(?:$|[^0-9A-Za-z_.-]|[.-](?:$|[^0-9A-Za-z]))' %}
    {% set phones = [
        '[+][1-9](?:[ ()-]{0,2}[0-9]){8,14}',
        '(?:1[ .-])?(?:[(][2-9][0-9]{2}[)] ?|[2-9][0-9]{2}[ .-])[0-9]{3}[ .-][0-9]{4}',
        '[(]?0[1-9][0-9]{0,3}[)]? [0-9]{3,4} ?[0-9]{3,4}',
    ] %}
    {% set cards = [
        '(?:4[0-9]{3}|5[1-5][0-9]{2}|2[2-7][0-9]{2}|35[0-9]{2}|6[0245][0-9]{2})(?:[ -]?[0-9]{4}){3}',
        '3[47][0-9]{2}[ -]?[0-9]{6}[ -]?[0-9]{5}',
        '3[068][0-9]{2}[ -]?[0-9]{6}[ -]?[0-9]{4}',
    ] %}
    {# Any first label of a domain but one such as the 2x of logo@2x.png. #}
    {% set host = '(?:[A-Za-z0-9-]|[A-Za-z-][A-Za-z0-9-]|[0-9][A-Za-wyz0-9-]|[A-Za-z0-9-]{3,})' %}
    {% set email = '[^ @*<>(),;:/"](?:@|%40)' ~ host ~ '[.](?:[A-Za-z0-9-]+[.])*[A-Za-z]{2,}' %}
    {{ return({
        'email': {'noun': 'an e-mail address', 'pattern': email},
        'phone': {'noun': 'a phone number', 'pattern': before ~ '(?:' ~ phones | join('|') ~ ')' ~ after},
        'card': {'noun': 'a card number', 'pattern': before ~ '(?:' ~ cards | join('|') ~ ')' ~ after},
    }) }}
{% endmacro %}


{# The check digit of a card, for text of 16 digits. Every other digit is doubled, and its own digits added. #}
{% macro passes_luhn(digits) -%}
    mod(
    {%- for place in range(1, 17) %}
        {%- set digit = 'substr(' ~ digits ~ ', ' ~ place ~ ', 1)' %}
        {%- set digit = "translate(" ~ digit ~ ", '0123456789', '0246813579')" if place is odd else digit -%}
        cast({{ digit }} as integer){{ ' + ' if not loop.last }}
    {%- endfor -%}
    , 10) = 0
{%- endmacro %}
