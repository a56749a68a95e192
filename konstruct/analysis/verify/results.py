"""What `verify` found, model by model."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from konstruct.core import markdown
from konstruct.core.document import Block, Heading, Paragraph, Span, Table, Text, dim, name, section
from konstruct.core.names import counted, joined
from konstruct.core.result import Record, Result

if TYPE_CHECKING:
    from konstruct.analysis.integrity import KeyCheck, LinkCheck

STRATEGIES = ("shift", "null", "shuffle")
ROWS = "(rows)"  # stands for an output, when an input changes the rows and no one column shows it
_MOST_LINES = 5
_LEGEND = (
    "Confirmed: changing the input changed the output. Not exercised: the graph claims the edge, and this data did not"
    " show it. Unexplained: the data shows an influence that the graph lacks. Through rows: the input moves the output"
    " by a join, filter or grouping that the graph has."
)

Pair = tuple[str, str]  # an output column's name, and an input column's label


@dataclass
class ModelResult(Record):
    node_id: str
    label: str
    rows: int = 0  # in the largest sample of an input
    claimed: int = 0
    confirmed: list[Pair] = field(default_factory=list)
    not_exercised: list[Pair] = field(default_factory=list)
    through_references: list[Pair] = field(default_factory=list)
    unexplained: list[Pair] = field(default_factory=list)
    skipped: str | None = None
    seconds: float = 0.0
    rows_returned: int | None = None  # by the model, from those samples
    varying: list[str] = field(default_factory=list)  # outputs that change by themselves, and so prove nothing
    untried: list[str] = field(default_factory=list)  # inputs on whose every perturbation the model failed


@dataclass
class Verification(Result):
    warehouse: str
    seed: int
    max_rows: int
    strategies: tuple[str, ...]
    models: list[ModelResult] = field(default_factory=list)
    seconds: float = 0.0
    keys: list[KeyCheck] = field(default_factory=list)
    links: list[LinkCheck] = field(default_factory=list)
    ontology_seconds: float = 0.0
    only: list[str] = field(default_factory=list)

    _derived = ("passed",)

    @property
    def checked(self) -> list[ModelResult]:
        return [model for model in self.models if model.skipped is None]

    @property
    def passed(self) -> bool:
        """A model was checked, no influence is unexplained, and the data breaks no test or constraint on a key."""
        return bool(self.checked) and not self.is_contradicted

    @property
    def is_contradicted(self) -> bool:
        return any(check.broken for _, check in self._named_checks()) or bool(self.totals()["unexplained"])

    def _named_checks(self) -> list[tuple[str, KeyCheck | LinkCheck]]:
        return [*((key.column, key) for key in self.keys), *((link.via, link) for link in self.links)]

    def totals(self) -> dict[str, int]:
        checked = self.checked
        lists = ("confirmed", "not_exercised", "through_references", "unexplained")
        return {
            "claimed": sum(model.claimed for model in checked),
            **{key: sum(len(getattr(model, key)) for model in checked) for key in lists},
            "checked": len(checked),
            "skipped": len(self.models) - len(checked),
        }

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"totals": self.totals()}

    def checks(self) -> str | None:
        """The checks of the ontology's keys and relationships, in a sentence, if any ran."""
        parts = []
        for noun, found in (("key", self.keys), ("relationship", self.links)):
            states = Counter(check.state for check in found)
            others = ", ".join(f"{states[state]:,} {state}" for state in ("failed", "skipped") if states[state])
            if found:
                parts.append(f"{states['confirmed']:,} of {counted(len(found), noun)}" + f" ({others})" * bool(others))
        failed = [check for _, check in self._named_checks() if check.state == "failed"]
        aside = " No failure breaks a test or a constraint." if failed and not any(c.broken for c in failed) else ""
        return f"Over whole tables, confirmed {joined(parts)}.{aside}" if parts else None

    def summary(self) -> str:
        totals = self.totals()
        skipped = f"{counted(totals['skipped'], 'model')} skipped"
        if not totals["checked"]:
            return f"No lineage was checked: {skipped if self.models else 'there is no model'}."
        return (
            f"{totals['confirmed']:,} of {counted(totals['claimed'], 'edge')} confirmed"
            f" in {counted(totals['checked'], 'model')}, {totals['not_exercised']:,} not exercised,"
            f" {counted(totals['unexplained'], 'influence')} unexplained"
            + (f"; {skipped}." if totals["skipped"] else ".")
        )

    def view(self) -> list[Block]:
        settings = f"  seed {self.seed}, at most {counted(self.max_rows, 'row')} of each input"
        blocks: list[Block] = [Heading(["Lineage checked on ", name(self.warehouse), dim(settings)])]
        if checked := self.checked:
            headers = ["Model", "Rows", "Claimed", "Confirmed", "Not exercised", "Unexplained"]
            blocks.append(Table(headers, list(map(_row, checked))))
        blocks += section(
            "Unexplained: the data shows these influences, and the graph lacks them",
            [
                [name(source), " moves ", name(f"{model.label}.{output}")]
                for model in checked
                for output, source in model.unexplained
            ],
        )
        blocks += _first_few(
            "Not exercised: claimed, and nothing on this data showed it",
            [
                [name(f"{model.label}.{output}"), f" from {joined(sources, 3)}"]
                for model in checked
                for output, sources in _by_output(model.not_exercised).items()
            ],
        )
        blocks += section("Checked only in part", [[name(m.label), f": {why}"] for m in checked for why in _limits(m)])
        blocks += section("Skipped", [[name(m.label), f": {m.skipped}"] for m in self.models if m.skipped is not None])
        lines: dict[str, list[Text]] = {"broken": [], "failed": [], "skipped": [], "confirmed": []}
        for label, check in self._named_checks():
            lines["broken" if check.broken else check.state].append([name(label), f": {check.detail}"])
        blocks += section("Keys and relationships that break a test or a constraint", lines["broken"])
        blocks += _first_few("Keys and relationships that do not hold, and were not promised", lines["failed"])
        blocks += _first_few("Keys and relationships skipped", lines["skipped"])
        failure = "Failed." if self.is_contradicted else "Could not run."
        verdict = Span("Passed.", "good") if self.passed else Span(failure, "bad")
        return [*blocks, Paragraph([verdict, " ", " ".join(filter(None, (self.summary(), self.checks())))])]

    def markdown(self) -> str:
        """As VERIFY.md has it: the view, and then each edge and each check."""
        blocks = self.view()
        blocks += [Heading("Edges"), Paragraph(_LEGEND)] if self.checked else []
        for model in self.checked:
            states = {
                "unexplained": model.unexplained,
                "not exercised": model.not_exercised,
                "confirmed": model.confirmed,
                "through rows": model.through_references,
            }
            rows: list[list[Text]] = [
                [name(output), joined(sources, len(sources)), state]
                for state, pairs in states.items()
                for output, sources in _by_output(pairs).items()
            ]
            blocks += [Heading(name(model.label), 3), Table(["Output", "Inputs", "Result"], rows)] if rows else []
        checks: list[list[Text]] = [[name(label), c.state, c.detail] for label, c in self._named_checks()]
        blocks += [Heading("Keys and relationships"), Table(["Of", "State", "Found"], checks)] if checks else []
        return markdown.draw(blocks)


def _first_few(title: str, lines: list[Text]) -> list[Block]:
    if len(lines) > _MOST_LINES + 1:
        lines = [*lines[:_MOST_LINES], dim(f"and {len(lines) - _MOST_LINES:,} more, which VERIFY.md and --json list")]
    return section(title, lines)


def _limits(model: ModelResult) -> list[str]:
    found = ["it returns no rows on this data"] if model.rows_returned == 0 else []
    found += [f"chance, the clock or the order of rows changes {joined(model.varying)}"] if model.varying else []
    return found + ([f"it fails on every change to {joined(model.untried)}"] if model.untried else [])


def _row(model: ModelResult) -> list[Text]:
    counts = (model.rows, model.claimed, len(model.confirmed), len(model.not_exercised))
    unexplained = Span(f"{len(model.unexplained):,}", "bad" if model.unexplained else "plain")
    return [name(model.label), *(f"{count:,}" for count in counts), unexplained]


def _by_output(pairs: list[Pair]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for output, source in pairs:
        grouped.setdefault(output, []).append(source)
    return grouped
