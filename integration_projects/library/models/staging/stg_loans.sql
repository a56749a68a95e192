select *, {{ dbt.dateadd('day', 14 + var('grace_days'), 'lent_on') }} as due_on from {{ ref('loans') }}
