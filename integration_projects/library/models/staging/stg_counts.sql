select * from {{ source('doors', 'counts') }}
