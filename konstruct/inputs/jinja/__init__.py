"""dbt's dialect of Jinja, run in a sandbox with limits."""
