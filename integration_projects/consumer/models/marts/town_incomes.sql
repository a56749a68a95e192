select town, count(*) as members, avg(income) as mean_income
from {{ ref('stg_members') }}
group by 1
having count(*) >= 3
