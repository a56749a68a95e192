"""What `verify` found, model by model."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from konstruct.core.document import Block, Heading, Paragraph, Span, Table, Text, dim, name, section
from konstruct.core.names import counted, joined
from konstruct.core.result import Record, Result

if TYPE_CHECKING:
    from konstruct.analysis.integrity import KeyCheck, LinkCheck

STRATEGIES = ("shift", "null", "shuffle")
ROWS = "(rows)"  # stands for an output, when an input changes the rows and no one column shows it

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
    varying: list[str] = field(default_factory=list)  # outputs that change by themselves, and so prove nothing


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
        """A model was checked, no influence is unexplained, and no key or relationship failed."""
        checks: list[KeyCheck | LinkCheck] = [*self.keys, *self.links]
        has_failed = any(check.state == "failed" for check in checks)
        return bool(self.checked) and not has_failed and not self.totals()["unexplained"]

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
        return f"Over whole tables, confirmed {joined(parts)}." if parts else None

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
        blocks += section(
            "Vary by themselves, so they prove nothing",
            [[name(model.label), f": {joined(model.varying)}"] for model in checked if model.varying],
        )
        blocks += section("Skipped", [[name(m.label), f": {m.skipped}"] for m in self.models if m.skipped is not None])
        for state in ("failed", "skipped"):
            lines: list[Text] = [[name(k.column), f": {k.detail}"] for k in self.keys if k.state == state]
            lines += [[name(link.via), f": {link.detail}"] for link in self.links if link.state == state]
            blocks += section(f"Keys and relationships {state}", lines)
        verdict = Span("Passed.", "good") if self.passed else Span("Failed.", "bad")
        return [*blocks, Paragraph([verdict, " ", " ".join(filter(None, (self.summary(), self.checks())))])]

    def details(self) -> list[Block]:
        """What VERIFY.md has besides the view: each edge that is not confirmed, and each check."""
        blocks: list[Block] = []
        for model in self.checked:
            rows: list[list[Text]] = [
                [name(output), joined(sources, len(sources)), state]
                for state, pairs in (("not exercised", model.not_exercised), ("through rows", model.through_references))
                for output, sources in _by_output(pairs).items()
            ]
            blocks += [Heading(name(model.label), 3), Table(["Output", "Inputs", "Result"], rows)] if rows else []
        blocks = [Heading("Edges not exercised, and influences through rows"), *blocks] if blocks else []
        checks: list[list[Text]] = [[name(key.column), key.state, key.detail] for key in self.keys]
        checks += [[name(link.via), link.state, link.detail] for link in self.links]
        return blocks + ([Heading("Keys and relationships"), Table(["Of", "State", "Found"], checks)] if checks else [])


def _row(model: ModelResult) -> list[Text]:
    counts = (model.rows, model.claimed, len(model.confirmed), len(model.not_exercised))
    unexplained = Span(f"{len(model.unexplained):,}", "bad" if model.unexplained else "plain")
    return [name(model.label), *(f"{count:,}" for count in counts), unexplained]


def _by_output(pairs: list[Pair]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for output, source in pairs:
        grouped.setdefault(output, []).append(source)
    return grouped
