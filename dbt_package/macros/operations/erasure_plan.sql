{% macro erasure_plan(key=none, entity=none) %}
    {{ return(adapter.dispatch('erasure_plan', 'konstruct')(key, entity)) }}
{% endmacro %}

{% macro default__erasure_plan(key, entity) %}
    {% if execute %}
        {% do print(konstruct.erasure_sql(key, entity)) %}
    {% endif %}
    {{ return('') }}
{% endmacro %}


{% macro erasure_sql(key, entity=none) %}
    {% set plan = konstruct.erasure_plan_for(entity) %}
    {% set literal = konstruct.key_argument(key) %}
    {% set lines = [
        '-- ' ~ konstruct.one_line('The rows of one ' ~ plan.name ~ ', where ' ~ plan.key ~ ' is ' ~ literal ~ '. Nothing has been run.'),
        '-- It is the project as `konstruct dbt sync` last saw it. Read it, then run it in this order:',
        '-- some statements find their rows through rows that later ones delete.',
    ] %}
    {% set cautions = plan.get('cautions', []) + konstruct.key_cautions(key) %}
    {% if cautions %}
        {% do lines.extend(['', "-- The statements are commented out, since as they stand they may change other people's rows:"]) %}
    {% endif %}
    {% for line in cautions %}
        {% do lines.append('--   ' ~ konstruct.one_line(line)) %}
    {% endfor %}
    {% do lines.extend(['', '-- No condition is known for these, so find their rows by hand first:'] if plan.by_hand else []) %}
    {% for line in plan.by_hand %}
        {% do lines.append('--   ' ~ konstruct.one_line(line)) %}
    {% endfor %}
    {# A source may be the very table that a seed loads, so two steps may have one statement. #}
    {% set notes = {} %}
    {% for step in plan.steps %}
        {% set parts = [] %}
        {% for part in step.sql %}
            {% if part is string %}
                {% do parts.append(part) %}
            {% elif 'key' in part %}
                {# DuckDB cannot add a number to text. #}
                {% set is_number = part['key'] == 'operand' and modules.re.fullmatch('-?[0-9]+', key | string) %}
                {% do parts.append('(' ~ key ~ ')' if is_number else literal) %}
            {% elif 'column' in part %}
                {% do parts.append(konstruct.column_argument('erasure_plan', 'column', part['column'])) %}
            {% else %}
                {% do parts.append(konstruct.synced_relation(part) | string) %}
            {% endif %}
        {% endfor %}
        {% do notes.setdefault(parts | join, []).append('-- ' ~ konstruct.one_line(step.note)) %}
    {% endfor %}
    {% for statement, comments in notes.items() %}
        {% set shown = '-- ' ~ modules.re.split('\\r\\n?|\\n', statement) | join('\n-- ') if cautions else statement %}
        {% do lines.extend([''] + comments + [shown ~ ';']) %}
    {% endfor %}
    {% for section in plan.sections %}
        {% do lines.extend(['', '-- ' ~ section.title]) %}
        {% for line in section.lines %}
            {% do lines.append('--   ' ~ konstruct.one_line(line)) %}
        {% endfor %}
    {% endfor %}
    {{ return(lines | join('\n')) }}
{% endmacro %}


{% macro erasure_plan_for(entity) %}
    {% set plans = konstruct.required_facts('erasure_plan', 'erasure') %}
    {% set advice = 'To add one, list it in the var konstruct_erasure and run `konstruct dbt sync`' %}
    {% for plan in plans %}
        {% if konstruct.name_key(entity) in (konstruct.name_key(plan.name), konstruct.name_key(plan.key))
            or (entity is none and plans | length == 1) %}
            {{ return(plan) }}
        {% endif %}
    {% endfor %}
    {{ konstruct.wrong_argument(
        'erasure_plan', 'entity', entity,
        'one that has a plan: ' ~ (plans | map(attribute='name') | join(', ') or 'none has') ~ '. ' ~ advice
    ) }}
{% endmacro %}


{# DuckDB finds the integer 2 equal to '1.5', and 1000 to '1e3'. #}
{% macro key_cautions(key) %}
    {% set number = '(?i)[-+]?(0x[0-9a-f_]+|0b[01_]+|[.]?[0-9][0-9_]*[.]?[0-9_]*(e[-+]?[0-9]+)?)' %}
    {% set text = key | string | trim %}
    {% if modules.re.fullmatch(number, text) and not modules.re.fullmatch('[-+]?[0-9]+', text) %}
        {{ return(['A column of integers may read ' ~ text ~ ' as another key. Check that the columns hold text.']) }}
    {% endif %}
    {{ return([]) }}
{% endmacro %}


{# YAML reads 010 as 8 and 1:30 as 90, which would be someone else's key. #}
{% macro key_argument(key) %}
    {% set is_whole = key is integer and key is not boolean %}
    {% set is_misread = is_whole and modules.re.search(
        '\\bkey["\']?\\s*:\\s*(\\+|-?0\\w|-?[0-9]+[_:][0-9])', invocation_args_dict.get('invocation_command', '')
    ) %}
    {% if is_misread %}
        {{ konstruct.wrong_argument('erasure_plan', 'key', key, 'put in quotes, since YAML made that number of what was typed') }}
    {% elif not (is_whole or (key is string and modules.re.fullmatch('[^\\x00-\\x1f\\x7f]+', key))) %}
        {{ konstruct.wrong_argument('erasure_plan', 'key', key, 'a whole number, or one line of text in quotes') }}
    {% endif %}
    {{ return(konstruct.key_literal(key)) }}
{% endmacro %}
