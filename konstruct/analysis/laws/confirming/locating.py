"""Finds the model in which a broken law's totals first part, by checking each model against its own inputs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from konstruct.analysis.laws.confirming.comparing import Comparison
from konstruct.analysis.laws.confirming.equations import Equation, equation
from konstruct.analysis.laws.confirming.relations import Relations
from konstruct.analysis.laws.confirming.scanning import Scans
from konstruct.analysis.laws.records import Law, Step, Term
from konstruct.core.names import joined
from konstruct.sandbox.base import StatementError


@dataclass
class _Link:
    """One total of one model, with a step for each branch of its UNION ALL."""

    model: str
    column: str | None
    op: str
    height: int = 0  # how many models lie between it and the source
    steps: list[Step] = field(default_factory=list)


def locate(relations: Relations, broken: Sequence[tuple[Law, Comparison]], tolerance: float) -> None:
    """Sets `broken_at`, and a note where the answer is not that simple."""
    chains: list[list[tuple[str, Equation | None]]] = []
    for law, _ in broken:
        links = _links(law)
        is_plain = len({link.model for link in links}) <= 1
        chains.append([] if is_plain else [(link.model, _equation(relations, link, tolerance)) for link in links])
    distinct = list(dict.fromkeys(own for chain in chains for _, own in chain if own))
    scans = Scans(relations.bench.sandbox, (total for own in distinct for total in own.totals))
    failing: dict[Equation | None, set[str]] = {}
    for done, own in enumerate(distinct):
        relations.bench.progress("Finding where totals part", done, len(distinct))
        with suppress(StatementError):
            failing[own] = set(own.check(scans).failed)
    for (law, found), chain in zip(broken, chains, strict=True):
        parting = [(model, own) for model, own in chain if own and failing.get(own)]
        # A fault on days when the law held is among rows that a later filter drops, and is not the cause.
        causes = [
            model for model, own in parting if not (law.partition and own.left.day) or failing[own] & set(found.failed)
        ]
        models = list(dict.fromkeys(causes or (model for model, _ in parting))) if chain else [law.relation]
        unread = list(dict.fromkeys(model for model, own in chain if own not in failing))
        law.broken_at = models[0] if models else None
        law.note = "; ".join(filter(None, [law.note, *_doubts(relations, models, unread)])) or None


def _doubts(relations: Relations, parting: list[str], unread: list[str]) -> list[str]:
    doubts = [f"they part again in {joined(list(map(relations.label, parting[1:])))}"] if parting[1:] else []
    if unread:
        doubts += [f"{joined(list(map(relations.label, unread)))} could not be checked separately"]
    elif not parting:
        doubts += ["each model keeps its own input's total, so a column of the filter or the day differs between them"]
    return doubts


def _links(law: Law) -> list[_Link]:
    """Nearest the source first."""
    links: dict[tuple[str, str | None, str], _Link] = {}
    for term in law.terms:
        op = "sum" if law.column else "count"
        for place, step in enumerate(term.steps):
            link = links.setdefault((step.model, step.column, op), _Link(step.model, step.column, op))
            link.height = max(link.height, len(term.steps) - place - 1)
            if not any(step.branch == other.branch and step.same(other) for other in link.steps):
                link.steps.append(step)
            op = op if step.op == "sum" else "count"
    return sorted(links.values(), key=lambda link: link.height)


def _equation(relations: Relations, link: _Link, tolerance: float) -> Equation | None:
    left = Term(link.model, "", link.column, link.op)
    right = [
        # Above a count, a column is passed on for its values to be counted, whatever multiplies them.
        Term(step.input, "", step.input_column, "count", 1.0, step.filter)
        if link.op == "count"
        else Term(step.input, "", step.input_column, "sum" if step.op == "sum" else "count", step.factor, step.filter)
        for step in link.steps
    ]
    days = [step.partition for step in link.steps if step.partition]
    if len(days) == len(right) and len({own for own, _ in days}) == 1:
        left = replace(left, partition=days[0][0])
        right = [replace(term, partition=day) for term, (_, day) in zip(right, days, strict=True)]
    try:
        return equation(relations, left, right, tolerance)
    except StatementError:
        return None
