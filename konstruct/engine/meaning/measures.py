"""Whether the columns of one measure compute it in the same way."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate

from konstruct.core.names import where_they_differ
from konstruct.engine.edition import Edition
from konstruct.engine.naming import Target

_READING = re.compile(r"@\d+(?=\.)")


def disagreeing_measures(edition: Edition) -> Iterator[str]:
    """Only formulas are compared: a mart may well keep fewer of a measure's rows."""

    def formula(target: Target) -> str:
        return _READING.sub("", edition.meanings.unsealed(target).text(edition.meanings.of(target).value))

    for term, binding in edition.bindings:
        columns = [target for target in binding.targets if target.column]
        if len(columns) < 2 or term.kind not in ("measure", None) or term.status == "retired":
            continue
        first, *others = columns
        meanings = {column: edition.meanings.of(column) for column in columns}
        # With no kind given, it is a measure if its first column is computed.
        if term.kind is None and re.fullmatch(r"[\w.]+", formula(first)):
            continue
        for other in others:
            if (
                meanings[first].unread
                or meanings[other].unread
                or meanings[first].value.digest == meanings[other].value.digest
            ):
                continue
            ours, theirs = where_they_differ(formula(first), formula(other), 200)
            if _without_totals(formula(first)) != _without_totals(formula(other)):
                yield (
                    f"{term.where}: the columns of '{term.name}' compute it differently:"
                    f" {first.label} is {ours}, and {other.label} is {theirs}"
                )


def _without_totals(formula: str) -> str:
    """A measure that is summed to a coarser grain is still that measure."""
    while formula.startswith("SUM(") and formula.endswith(")"):
        inner = formula[4:-1]
        if min(accumulate((letter == "(") - (letter == ")") for letter in inner), default=0) < 0:
            break
        formula = inner
    return formula
