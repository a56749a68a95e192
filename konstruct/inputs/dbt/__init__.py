"""Reads a dbt project from its files, as dbt would at run time. `reader.read_project` is the way in."""
