{{ config(materialized='ephemeral') }}
select * from {{ var('loans_table') }} where returned_on > due_on
