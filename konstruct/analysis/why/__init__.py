"""The source rows behind one value, and those that were left out."""

from konstruct.analysis.why.results import Aggregate, Contribution, Exclusion, SourceRow, Why

__all__ = ["Aggregate", "Contribution", "Exclusion", "SourceRow", "Why"]
