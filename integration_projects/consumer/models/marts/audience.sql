select member_id, md5(email) as email_hash, town
from {{ ref('stg_members') }}
