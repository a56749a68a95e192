{# Each of these checks one argument, and gives it back in the form that SQL needs. `caller_name` is for the error. #}

{% macro wrong_argument(caller_name, name, value, wanted) %}
    {% set given = 'is missing' if value is none or value is undefined else 'is ' ~ value | pprint %}
    {{ exceptions.raise_compiler_error(
        'konstruct.' ~ caller_name ~ ': `' ~ name ~ '` ' ~ given ~ ', and must be ' ~ wanted ~ '.'
    ) }}
{% endmacro %}


{% macro relation_argument(caller_name, name, value) %}
    {% if value is none or value is string or value.identifier is undefined %}
        {{ konstruct.wrong_argument(caller_name, name, value, "ref('...') or source('...', '...')") }}
    {% endif %}
    {{ return(value) }}
{% endmacro %}


{# A plain name in any letter case, a path of them into a struct, or any other name with or without its quotes. #}
{% macro column_argument(caller_name, name, value) %}
    {% if value is not string or not value | trim %}
        {{ konstruct.wrong_argument(caller_name, name, value, "a column's name") }}
    {% endif %}
    {% if konstruct.is_plain_name(value) %}
        {% set parts = [] %}
        {% for part in value.split('.') %}
            {% do parts.append(konstruct.quoted_name(konstruct.folded_name(part))) %}
        {% endfor %}
        {{ return(parts | join('.')) }}
    {% endif %}
    {{ return(konstruct.quoted_name(konstruct.unquoted_name(value))) }}
{% endmacro %}

{% macro is_plain_name(text) %}
    {{ return(modules.re.fullmatch('[A-Za-z_][A-Za-z0-9_$]*([.][A-Za-z_][A-Za-z0-9_$]*)*', text) is not none) }}
{% endmacro %}

{% macro unquoted_name(text) %}
    {% set mark = text[:1] %}
    {% set is_quoted = text | length > 2 and mark in '"`' and text[-1] == mark %}
    {{ return(text[1:-1] | replace(mark ~ mark, mark) if is_quoted else text) }}
{% endmacro %}


{% macro list_argument(caller_name, name, value) %}
    {% if value is none or value is string %}
        {{ return([] if value is none else [value]) }}
    {% elif value is not sequence or value is mapping or value | reject('string') | list %}
        {{ konstruct.wrong_argument(caller_name, name, value, 'a name, or a list of names') }}
    {% endif %}
    {{ return(value | list) }}
{% endmacro %}

{% macro columns_argument(caller_name, name, value) %}
    {% set columns = [] %}
    {% for each in konstruct.list_argument(caller_name, name, value) %}
        {% do columns.append(konstruct.column_argument(caller_name, name, each)) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}


{# One expression, in brackets that it cannot get out of. #}
{% macro sql_argument(caller_name, name, value) %}
    {% set wanted = 'one SQL expression, with its brackets and quotes closed and no semicolon' %}
    {% if value is not string or not value | trim %}
        {{ konstruct.wrong_argument(caller_name, name, value, wanted) }}
    {% endif %}
    {% set has_backslashes = konstruct.text_literal('\\') == "'\\\\'" %}
    {% set text = "'(?:[^'\\\\]|\\\\.)*'" if has_backslashes else "\\b[Ee]'(?:[^'\\\\]|\\\\.)*'|'[^']*'" %}
    {% set bare = modules.re.sub('(?s)' ~ text ~ '|"[^"]*"|`[^`]*`|--[^\\n]*|/[*].*?[*]/', ' ', value) %}
    {% set depth = namespace(now=0, has_ended=false) %}
    {% for mark in modules.re.findall('[][(){},]', bare) %}
        {% set depth.has_ended = depth.has_ended or (depth.now == 0 and mark in ',)]}') %}
        {% set depth.now = depth.now + (1 if mark in '([{' else 0 if mark == ',' else -1) %}
    {% endfor %}
    {% if depth.now or depth.has_ended or modules.re.search('[;\'"`]|/[*]', bare) %}
        {{ konstruct.wrong_argument(caller_name, name, value, wanted) }}
    {% endif %}
    {{ return('(' ~ value ~ ('\n' if '--' in value else '') ~ ')') }}
{% endmacro %}


{# YAML reads 1e-9 as text, so text that spells a number is one. Anything else gives none. #}
{% macro number_in(value) %}
    {% set is_number = modules.re.fullmatch('[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?', value | string | trim) %}
    {{ return(value | float if is_number else none) }}
{% endmacro %}

{% macro share_argument(caller_name, name, value) %}
    {% set number = konstruct.number_in(value) %}
    {% if number is none or not 0 <= number < 1 %}
        {{ konstruct.wrong_argument(caller_name, name, value, 'a number that is at least 0 and less than 1') }}
    {% endif %}
    {{ return(number) }}
{% endmacro %}

{% macro count_argument(caller_name, name, value, least) %}
    {% if not modules.re.fullmatch('[0-9]{1,18}', value | string) or value | int < least %}
        {{ konstruct.wrong_argument(caller_name, name, value, 'a whole number of at least ' ~ least) }}
    {% endif %}
    {{ return(value | int) }}
{% endmacro %}


{# The factor's `value` and, if it is a decimal of at most 12 digits, `digits` and `places`: 0.25 is 25 and 2. #}
{% macro factor_argument(caller_name, name, value) %}
    {% set above, slash, below = (value | string).partition('/') %}
    {% set top, bottom = konstruct.number_in(above), konstruct.number_in(below if slash else 1) %}
    {% if top is none or not bottom %}
        {{ konstruct.wrong_argument(caller_name, name, value, 'a number, or a fraction such as 1/3') }}
    {% endif %}
    {% set factor = top / bottom %}
    {% set short = '%.11e' | format(factor) %}
    {% if (short | float - factor) | abs > (factor | abs) * 0.0000000000000005 %}
        {{ return({'value': factor}) }}
    {% endif %}
    {% set mantissa, exponent = short.split('e') %}
    {% set whole, fraction = mantissa.rstrip('0').split('.') %}
    {{ return({'value': factor, 'digits': (whole ~ fraction) | int, 'places': fraction | length - exponent | int}) }}
{% endmacro %}


{#
    The columns that a test looks at, each as its name and its SQL: the one that is named, or else every text column.
    Columns are listed when the test runs, so one that was added since is looked at too.
#}
{% macro columns_to_scan(caller_name, model, column_name, exclude) %}
    {% set left_out = [] %}
    {% for name in konstruct.list_argument(caller_name, 'exclude', exclude) %}
        {% do left_out.append(konstruct.unquoted_name(name) | lower) %}
    {% endfor %}
    {% if column_name is not none %}
        {% set sql = konstruct.column_argument(caller_name, 'column_name', column_name) %}
        {{ return([(konstruct.unquoted_name(column_name), sql)]) }}
    {% elif model is string or model.is_cte %}
        {{ konstruct.wrong_argument(caller_name, 'column_name', none, 'given with `where`, and for an ephemeral model') }}
    {% endif %}
    {% set columns = [] %}
    {% for column in konstruct.columns_now(model) if column.name | lower not in left_out %}
        {% if modules.re.fullmatch('(?i)(n?(var|bp)?char|(ci)?text|string)[^[]*', column.dtype) %}
            {% do columns.append((column.name, konstruct.quoted_name(column.name))) %}
        {% endif %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}


{# Postgres lists no columns for a materialized view. #}
{% macro columns_now(relation) %}
    {% set listed = adapter.get_columns_in_relation(relation) %}
    {% set built = none if listed else adapter.get_relation(relation.database, relation.schema, relation.identifier) %}
    {% if built and built.type == 'materialized_view' %}
        {{ return(adapter.get_column_schema_from_query('select * from ' ~ built ~ ' where 1 = 0')) }}
    {% endif %}
    {{ return(listed) }}
{% endmacro %}
