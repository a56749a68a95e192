{% snapshot member_history %}
{{ config(unique_key='member_id', strategy='check', check_cols=['email']) }}
select member_id, email from {{ ref('stg_members') }}
{% endsnapshot %}
