{# Which values a failing row must not show. It errs towards hiding. #}

{# The lower-case names of the sensitive columns of these nodes. `*` stands for every column. #}
{% macro sensitive_columns_of(node_ids) %}
    {% set names = [] %}
    {% set synced = (konstruct.synced_facts('sensitive_columns') or {}) if node_ids else {} %}
    {% for node_id in node_ids %}
        {% do names.extend(synced.get(node_id, [])) %}
        {% set node = graph.nodes.get(node_id) or graph.sources.get(node_id) or {} %}
        {% do names.extend(['*'] if konstruct.is_marked(node) else []) %}
        {% for name, column in node.get('columns', {}).items() if konstruct.is_marked(column) %}
            {% do names.append(konstruct.unquoted_name(name).partition('.')[0] | lower) %}
        {% endfor %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}


{# Whether the tags or meta of a node or a column call it sensitive. These count before anything is synced. #}
{% macro is_marked(entry) %}
    {% set marks = '(.*[.])?((is|has|contains)_)?(pii(_type|_level|_category)?|phi|pci|spi|(personal|sensitive)(_data)?'
        ~ '|confidential|restricted|sensitivity|(data_)?classification|privacy_category|class[.].*|masking_policy)' %}
    {% set harmless = '|false|no|n|0|off|none|null|public|internal|low|general|unclassified|no[nt]_sensitive|no[nt]?_pii' %}
    {% set labels = [] %}
    {% for place in (entry, entry.get('config') or {}) %}
        {% set meta = place.get('meta') or {} %}
        {% do labels.extend(meta.items()) %}
        {% do labels.extend(meta['konstruct'].items() if meta.get('konstruct') is mapping else []) %}
        {% for tag in ([place['tags']] if place.get('tags') is string else place.get('tags') or []) %}
            {% do labels.append((modules.re.split('[:=]', tag, maxsplit=1) + [true])[:2]) %}
        {% endfor %}
    {% endfor %}
    {% for key, value in labels %}
        {% if modules.re.fullmatch(marks, modules.re.sub('[\\s-]+', '_', key | string | trim | lower))
            and not modules.re.fullmatch(harmless, modules.re.sub('[\\s-]+', '_', value | string | trim | lower)) %}
            {{ return(true) }}
        {% endif %}
    {% endfor %}
    {{ return(entry.get('policy_tags') or entry.get('column_mask') or false) }}
{% endmacro %}


{# The `sensitive` argument, with the sensitive columns of the relations that the running test reads. #}
{% macro sensitive_argument(caller_name, value) %}
    {% set given = (['*'] if value else []) if value is boolean else konstruct.list_argument(caller_name, 'sensitive', value) %}
    {{ return(given + konstruct.sensitive_columns_of(model.get('depends_on', {}).get('nodes', []))) }}
{% endmacro %}


{# Whether any of these names or pieces of SQL mentions one of the sensitive columns. #}
{% macro mentions_sensitive(texts, sensitive) %}
    {% set text = texts | select('string') | join(' ') | lower | replace('""', '"') | replace('``', '`') %}
    {% for name in sensitive %}
        {% set word = modules.re.escape(konstruct.unquoted_name(name) | lower) %}
        {% if name == '*' or modules.re.search('(?<!\\w)' ~ word ~ '(?!\\w)', text) %}
            {{ return(true) }}
        {% endif %}
    {% endfor %}
    {{ return(false) }}
{% endmacro %}
