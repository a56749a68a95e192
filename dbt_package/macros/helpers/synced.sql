{# What `konstruct dbt sync` writes into a project, and how it is read. #}

{% macro readable_sync(document) %}
    {% if document.format_version != 1 %}
        {{ exceptions.raise_compiler_error(
            'konstruct: the generated files have format ' ~ document.format_version ~ ', and this package reads format 1.'
            ~ ' Install the package from the same release of Konstruct that ran `konstruct dbt sync`.'
        ) }}
    {% endif %}
    {{ return(document) }}
{% endmacro %}


{# The project's generated macros override these three, since dispatch looks in the root project first. #}
{% macro synced_facts(topic) %}
    {% if topic == 'terms' %}
        {% set document = adapter.dispatch('konstruct_terms', 'konstruct')() %}
    {% elif topic == 'erasure' %}
        {% set document = adapter.dispatch('konstruct_erasure', 'konstruct')() %}
    {% else %}
        {% set document = adapter.dispatch('konstruct_sensitive_columns', 'konstruct')() %}
    {% endif %}
    {{ return(none if document is none else konstruct.readable_sync(document)[topic]) }}
{% endmacro %}

{% macro default__konstruct_terms() %}{{ return(none) }}{% endmacro %}
{% macro default__konstruct_erasure() %}{{ return(none) }}{% endmacro %}
{% macro default__konstruct_sensitive_columns() %}{{ return(none) }}{% endmacro %}

{% macro required_facts(caller_name, topic) %}
    {% set facts = konstruct.synced_facts(topic) %}
    {% if facts is none %}
        {{ exceptions.raise_compiler_error(
            'konstruct.' ~ caller_name ~ ': the project has no generated files. Run `konstruct dbt sync`, and commit them.'
        ) }}
    {% endif %}
    {{ return(facts) }}
{% endmacro %}


{# A generated file names a relation as `ref` or `source` would be asked for it, so it holds no schema's name. #}
{% macro synced_relation(named) %}
    {% if 'source' in named %}
        {{ return(source(named['source'], named['table'])) }}
    {% elif 'private' in named and model.get('resource_type') == 'macro' and named['private'] in graph.nodes %}
        {# An operation is in no group, so dbt would refuse its ref. #}
        {% set node = graph.nodes[named['private']] %}
        {{ return(api.Relation.create(database=node.database, schema=node.schema, identifier=node.alias)) }}
    {% endif %}
    {% set names = [named['package'], named['ref']] if 'package' in named else [named['ref']] %}
    {{ return(ref(*names, v=named['version']) if 'version' in named else ref(*names)) }}
{% endmacro %}


{# The body of a generated test. Its checks go in its meta, where the operations find them. #}
{% macro synced_test(document) %}
    {% do config(tags=['konstruct', 'konstruct_' ~ konstruct.readable_sync(document).topic], meta={'konstruct': document}) %}
    {% do config(group=document.group) if 'group' in document %}
    {% if not execute %}
        {% for read in document.reads %}
            {% do konstruct.synced_relation(read) %}
        {% endfor %}
        {{ return('') }}
    {% endif %}
    {% set queries = [] %}
    {% for check in document.checks %}
        {% do queries.append(konstruct.failed_rows(konstruct.synced_comparison(check), check.claim)) %}
    {% endfor %}
    {{ return(queries | join('union all')) }}
{% endmacro %}


{# `sensitive` is for an operation, which has no test whose relations could be looked up. #}
{% macro synced_comparison(check, sensitive=[]) %}
    {% set arguments = konstruct.with_relations(check.arguments) %}
    {% if check.test in ('total_conserved', 'row_count_matches') %}
        {% do arguments.update(sensitive=arguments.get('sensitive', []) + sensitive) %}
    {% endif %}
    {% set comparisons = {
        'total_conserved': konstruct.compare_total_conserved,
        'row_count_matches': konstruct.compare_row_count_matches,
        'min_group_size': konstruct.compare_min_group_size,
        'no_personal_data': konstruct.compare_no_personal_data,
        'not_copied_in_clear': konstruct.compare_not_copied_in_clear,
    } %}
    {{ return(comparisons[check.test](**arguments)) }}
{% endmacro %}

{% macro with_relations(arguments) %}
    {% set resolved = {} %}
    {% for name, value in arguments.items() %}
        {% if name == 'plus' %}
            {% do resolved.update(plus=[]) %}
            {% for term in value %}
                {% do resolved.plus.append(konstruct.with_relations(term)) %}
            {% endfor %}
        {% else %}
            {% do resolved.update({name: konstruct.synced_relation(value) if value is mapping else value}) %}
        {% endif %}
    {% endfor %}
    {{ return(resolved) }}
{% endmacro %}
