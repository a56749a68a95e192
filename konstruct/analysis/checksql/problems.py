"""A finding, with what it takes to correct it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from konstruct.analysis.checksql.results import Finding
from konstruct.core.sql.terms import Term


@dataclass
class Problem:
    finding: Finding
    condition: Term | None = None  # the filter to add, over source columns
    value: Term | None = None  # the output that lacks it, or the aggregate whose rows repeat
    is_key_count: bool = False  # whether that aggregate counts a key, so that DISTINCT mends it
    statement: int = 0

    @property
    def key(self) -> tuple[object, ...]:
        """The same before and after another problem is corrected."""
        return self.statement, self.finding.rule, self.finding.column, self.finding.term, self.finding.detail


def is_unnamed(output: str) -> bool:
    """Whether a warehouse made the name up."""
    return bool(re.fullmatch(r"_col\d+|\?column\?|sum|avg|count", output))


def unchecked(message: str, fix: str, column: str | None = None, term: str | None = None) -> Problem:
    return Problem(Finding("unchecked", "info", message, fix, column, term))
