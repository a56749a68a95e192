select id as member_id, handle, lower(email) as email, town, income, referred_by
from {{ ref('raw_members') }}
