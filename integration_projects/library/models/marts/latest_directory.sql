select * from {{ ref('directory') }}
