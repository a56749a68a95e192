"""Follows a total upstream, for as long as each model keeps it."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from fractions import Fraction

from konstruct.analysis.laws.proposing.links import Link, Prover
from konstruct.analysis.laws.records import Law, Step, Total
from konstruct.analysis.laws.records import Term as LawTerm
from konstruct.core.sql.terms import Term
from konstruct.core.sql.totals import texts
from konstruct.core.sql.totals.context import NoLaw

# Each union on the way multiplies the terms. Past this many a law ends at a model, which has a law of its own.
MOST_TERMS = 32
_LARGEST_FACTOR = 10**30


@dataclass(frozen=True)
class _Path:
    links: tuple[Link, ...]
    factor: Fraction
    tests: list[Term]  # over the columns of the last link's input
    filter: str | None


def law_of(prover: Prover, model: str, column: str | None, ends: Container[Total] = ()) -> Law | None:
    """It is followed no further than `ends`."""
    links = prover.links(model, column)
    if isinstance(links, NoLaw):
        return None
    paths = [_Path((link,), link.share.factor, list(link.share.tests), link.step.filter) for link in links]
    position = 0
    while position < len(paths):
        share = paths[position].links[-1].share
        longer = [] if (share.relation, share.column) in ends else _extended(prover, paths[position])
        if longer and (len(longer) == 1 or len(paths) + len(longer) <= MOST_TERMS + 1):
            paths[position : position + 1] = longer
        else:
            position += 1
    dated = ([_steps_by(day, path) for path in paths] for day in prover.days(model))
    steps = next((found for found in dated if all(found)), None)
    terms = [_term(prover, path, steps[n] if steps else None) for n, path in enumerate(paths)]
    kind = "conservation" if any(term.op == "sum" for term in terms) else "count"
    partition = terms[0].steps[0].partition if steps else None
    law_id = f"{kind}:{model}#{column}" if column else f"{kind}:{model}"
    return Law(law_id, kind, model, prover.facts.label(model), column, terms, partition and partition[0])


def _extended(prover: Prover, path: _Path) -> list[_Path]:
    share = path.links[-1].share
    links = prover.links(share.relation, share.column)
    if isinstance(links, NoLaw) or any(link.step.model == share.relation for link in path.links):
        return []
    longer = []
    for link in links:
        tests, factor = link.tests_with(path.tests), path.factor * link.share.factor
        text = texts.written_filter(tests, link.dialect) if tests else None
        if tests is None or (tests and text is None) or max(abs(factor), 1 / abs(factor)) > _LARGEST_FACTOR:
            return []
        longer.append(_Path((*path.links, link), factor, tests, text))
    return longer


def _steps_by(day: Term, path: _Path) -> tuple[Step, ...] | None:
    """The path's steps by one day, if that day can be told at the far end."""
    steps = []
    for link in path.links:
        if (own := link.day_of(day)) is None:
            return None
        steps.append(link.on(day, own))
        day = own
    return tuple(steps)


def _term(prover: Prover, path: _Path, dated: tuple[Step, ...] | None) -> LawTerm:
    share = path.links[-1].share
    day = dated[-1].partition if dated else None
    return LawTerm(
        share.relation,
        prover.facts.label(share.relation),
        share.column,
        "sum" if share.column else "count",
        float(path.factor),
        path.filter,
        day and day[1],
        dated or tuple(link.step for link in path.links),
    )
