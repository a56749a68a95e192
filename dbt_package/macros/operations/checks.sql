{% macro check_laws(select=none) %}
    {{ return(adapter.dispatch('check_laws', 'konstruct')(select)) }}
{% endmacro %}

{% macro default__check_laws(select) %}
    {{ return(konstruct.run_synced_checks('check_laws', 'laws', select)) }}
{% endmacro %}


{% macro check_sensitivity(select=none) %}
    {{ return(adapter.dispatch('check_sensitivity', 'konstruct')(select)) }}
{% endmacro %}

{% macro default__check_sensitivity(select) %}
    {{ return(konstruct.run_synced_checks('check_sensitivity', 'sensitivity', select)) }}
{% endmacro %}


{# Runs the checks of the enabled generated tests one by one. Only an error gives run-operation an exit code of 1. #}
{% macro run_synced_checks(caller_name, topic, select) %}
    {% if not execute %}
        {{ return('') }}
    {% endif %}
    {% do konstruct.required_facts(caller_name, 'sensitive_columns') %}
    {% set wanted = konstruct.list_argument(caller_name, 'select', select) %}
    {% set tests = {} %}
    {% for node in graph.nodes.values() if node.resource_type == 'test' and 'konstruct_' ~ topic in node.tags %}
        {% set document = node.config.meta.get('konstruct') %}
        {% do tests.update({node.unique_id: (node, document)} if document is mapping and 'checks' in document else {}) %}
    {% endfor %}
    {% set subjects = tests.values() | map('last') | map(attribute='subject') | sort | list %}
    {% for name in wanted if name not in subjects %}
        {{ konstruct.wrong_argument(caller_name, 'select', name, 'a model that has checks: ' ~ subjects[:20] | join(', ')) }}
    {% endfor %}

    {% set rows, counts = [], {} %}
    {% for _, (node, document) in tests | dictsort if not wanted or document.subject in wanted %}
        {% set sensitive = konstruct.sensitive_columns_of(node.depends_on.nodes) %}
        {% for check in document.checks %}
            {% set result, details = konstruct.synced_result(check, node, sensitive) %}
            {% do counts.update({result: counts.get(result, 0) + 1}) %}
            {% do rows.append((result, check.claim, details)) %}
        {% endfor %}
    {% endfor %}

    {% set failures = ('FAIL', 'NOT BUILT') %}
    {# Failures come last, where a terminal leaves them in view. #}
    {% set ordered = (rows | rejectattr(0, 'in', failures) | list) + (rows | selectattr(0, 'in', failures) | list) %}
    {% set tally = [] %}
    {% for result, count in counts | dictsort %}
        {% do tally.append(count ~ ' ' ~ result | lower) %}
    {% endfor %}
    {% set summary = rows | length ~ (' check' if rows | length == 1 else ' checks') ~ (': ' if rows else '') ~ tally | join(', ') ~ '.' %}
    {% do print(konstruct.results_table(ordered) ~ '\n\n' ~ summary if rows else summary) %}
    {% if rows and ordered[-1][0] in failures %}
        {{ exceptions.raise_compiler_error('konstruct.' ~ caller_name ~ ' failed. ' ~ summary) }}
    {% endif %}
    {{ return('') }}
{% endmacro %}


{# One check's result, and the lines that explain it. #}
{% macro synced_result(check, test, sensitive) %}
    {% set read = [check.arguments.model, check.arguments.get('compare_model')]
        + check.arguments.get('plus', []) | map(attribute='compare_model') | list %}
    {% for named in read | select('mapping') %}
        {% for node_id in test.depends_on.nodes if node_id in graph.nodes %}
            {% set node = graph.nodes[node_id] %}
            {% if node.name == named.get('ref') and node.config.materialized == 'ephemeral' %}
                {{ return(('skipped', [node.name ~ ' is ephemeral, so only `dbt test` can read it'])) }}
            {% endif %}
        {% endfor %}
        {% set relation = konstruct.synced_relation(named) %}
        {# A source may lie where dbt cannot list it, as a file or a foreign catalog does. #}
        {% if 'ref' in named and adapter.get_relation(relation.database, relation.schema, relation.identifier) is none %}
            {{ return(('NOT BUILT', [named['ref'] ~ ' is not in the warehouse'])) }}
        {% endif %}
    {% endfor %}

    {% set most_shown = 5 %}
    {% set query %}
        select part, expected, found, difference, failed, count(*) over () as compared, sum(failed) over () as failures
        from ({{ konstruct.synced_comparison(check, sensitive) }}) as comparison
        order by failed desc, part, found
        limit {{ most_shown }}
    {% endset %}
    {% set rows = run_query(query).rows %}
    {% if rows | length == 0 %}
        {{ return(('no data', [])) }}
    {% endif %}
    {% set lines = [] %}
    {% for row in rows if row[4] == 1 %}
        {% do lines.append(row[0] ~ ': expected ' ~ row[1] ~ ', found ' ~ row[2] ~ (' (' ~ row[3] ~ ')' if row[3] is not none else '')) %}
    {% endfor %}
    {% set failures = rows[0][6] | int %}
    {% do lines.extend(['and ' ~ (failures - most_shown) ~ ' more, of ' ~ rows[0][5] ~ ' compared'] if failures > most_shown else []) %}
    {{ return(('FAIL' if failures else 'ok', lines)) }}
{% endmacro %}


{% macro results_table(rows) %}
    {% set width = (rows | map('first') | map('length') | list + ['Result' | length]) | max + 2 %}
    {% set lines = ['Result'.ljust(width) ~ 'Check', '-' * (width - 2) ~ '  -----'] %}
    {% for result, claim, details in rows %}
        {% do lines.append(result.ljust(width) ~ konstruct.one_line(claim)) %}
        {% for detail in details %}
            {% do lines.append(' ' * (width + 2) ~ konstruct.one_line(detail)) %}
        {% endfor %}
    {% endfor %}
    {{ return(lines | join('\n')) }}
{% endmacro %}


{# With nothing that could end a comment's line or steer a terminal. #}
{% macro one_line(text) %}
    {{ return(modules.re.sub('[\\s\\x00-\\x1f\\x7f-\\x9f]+', ' ', text | string) | trim) }}
{% endmacro %}
