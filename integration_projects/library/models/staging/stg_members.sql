{{ config(alias='people') }}
select member_id, {{ shelf.tidy('town') }} as town, {{ shelf.stamped('town') }} as mark, joined_on
from {{ ref('members') }}
