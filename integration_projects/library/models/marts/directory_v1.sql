select {{ shelf.all_but(ref('stg_members'), ['mark']) }} from {{ ref('stg_members') }}
