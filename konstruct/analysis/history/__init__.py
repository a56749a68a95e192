"""When a column's formula changed, and who changed and approved the terms bound to it."""

from konstruct.analysis.history.results import FormulaChange, History, TermChange
from konstruct.engine.commits import Commit

__all__ = ["Commit", "FormulaChange", "History", "TermChange"]
