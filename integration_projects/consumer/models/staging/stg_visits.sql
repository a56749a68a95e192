select id as visit_id, member_id, started_at, state, fee_cents, hours
from {{ ref('raw_visits') }}
