{% macro define(term=none) %}
    {{ return(adapter.dispatch('define', 'konstruct')(term)) }}
{% endmacro %}

{% macro default__define(term) %}
    {% set terms = konstruct.required_facts('define', 'terms') %}
    {% if term is none or term is mapping or (term is sequence and term is not string) %}
        {{ konstruct.wrong_argument('define', 'term', term, 'a term, a synonym, a column or a relation') }}
    {% endif %}
    {% set key = konstruct.name_key(term) %}
    {% set named, bound = [], [] %}
    {% for each in terms %}
        {% for name in [each.name] + each.synonyms if konstruct.name_key(name) == key %}
            {% do named.append(each) if each not in named %}
        {% endfor %}
        {% for column in each.columns if key in (konstruct.name_key(column), konstruct.name_key(column.rpartition('.')[0])) %}
            {% do bound.append(each) if each not in bound %}
        {% endfor %}
    {% endfor %}
    {% if not key or not (named or bound) %}
        {% set known = terms[:30] | map(attribute='name') | join(', ') ~ (', ...' if terms | length > 30 else '') %}
        {{ konstruct.wrong_argument(
            'define', 'term', term, 'a term, a synonym, or a column or relation that has one. The terms are: ' ~ (known or 'none')
        ) }}
    {% endif %}

    {% set blocks = [] %}
    {% for each in named or bound %}
        {% set lines = [konstruct.one_line(each.name) ~ '  [' ~ konstruct.one_line(each.standing) ~ ']'] %}
        {% do lines.append(konstruct.one_line(each.definition) or 'It has no definition.') %}
        {% for label, text in [('also called', each.synonyms | join(', '))] + each.facts + [('columns', each.columns | join(', '))] if text %}
            {% do lines.append('  ' ~ label ~ ': ' ~ konstruct.one_line(text)) %}
        {% endfor %}
        {% do blocks.append(lines | join('\n')) %}
    {% endfor %}
    {% do print(blocks | join('\n\n')) %}
    {{ return('') }}
{% endmacro %}


{# What two spellings of a name share when they differ only in letter case, spaces and underscores. #}
{% macro name_key(name) %}
    {{ return((name | string).casefold().replace('_', ' ').split() | join) }}
{% endmacro %}
