"""Binds what dbt's semantic layer, Ossie models and ontology packs declare to the project's columns."""
