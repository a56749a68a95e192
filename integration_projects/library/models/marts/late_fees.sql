{%- set totals = {} %}
{%- for function in ['sum', 'max', 'never'] %}
    {%- if function == 'never' %}{% break %}{% endif %}
    {%- do totals.update({function: modules.re.sub('[aeiou]', '', function) ~ '_fee'}) %}
{%- endfor %}
select
    member_id,
    {%- for function, name in totals.items() %}
    {% call wrapped(function) %}fee{% endcall %} as {{ name }},
    {%- endfor %}
    '{{ this.schema }} {{ model.name }} {{ config.get("materialized") }} {{ target.type }}{{ nothing }}' as made_by
from {{ ref('late') }}
group by 1
