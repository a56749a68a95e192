"""Checks the graph's column lineage against the data."""

from konstruct.analysis.verify.results import ModelResult, Verification

__all__ = ["ModelResult", "Verification"]
