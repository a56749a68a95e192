"""Writes what the companion dbt package needs into a project: its tests, and the facts behind its operations."""

from konstruct.outputs.dbt_sync.results import DbtSync, LeftOut, SyncedFile

__all__ = ["DbtSync", "LeftOut", "SyncedFile"]
