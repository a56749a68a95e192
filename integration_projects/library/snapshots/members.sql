{% snapshot member_history %}
{{ config(unique_key='member_id', strategy='check', check_cols=['town']) }}
select member_id, town from {{ ref('stg_members') }}
{% endsnapshot %}
