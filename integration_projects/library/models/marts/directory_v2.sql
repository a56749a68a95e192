select member_id, wing from {{ ref('directory', v=1) }}, {{ ref('shelf', 'rooms') }}
