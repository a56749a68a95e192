select id as refund_id, visit_id, refunded_on, amount
from {{ ref('raw_refunds') }}
