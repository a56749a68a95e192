"""What `sensitivity` finds, and how it reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from konstruct.core.document import Block, Heading, Paragraph, Span, Table, Text, dim, name, section
from konstruct.core.names import counted, joined
from konstruct.core.result import Record, Result
from konstruct.engine.config import SensitivitySettings
from konstruct.engine.sensitive.marks import Mark


@dataclass
class SensitiveColumn(Record):
    column: str  # its id
    label: str
    relation: str
    relation_id: str
    sensitivity: list[str]
    marks: list[Mark] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # the marked columns that it comes from
    path: list[str] = field(default_factory=list)  # from one of them to here
    transform: str = "marked"  # or direct, transformed or pseudonymised
    built: bool = False
    held: str | None = None  # what allows the data here
    masking_policy: str | None = None


@dataclass
class Sanitised(Record):
    column: str
    source: str
    by: str


@dataclass
class ExposureFlow(Record):
    exposure: str
    exposure_id: str
    sensitivity: list[str]
    columns: list[str] = field(default_factory=list)
    column_ids: list[str] = field(default_factory=list)
    held: str | None = None
    path: str | None = None


@dataclass
class Reference(Record):
    """A sensitive column that only joins, filters or groups a relation's rows."""

    relation: str
    column: str
    sensitivity: list[str]


@dataclass
class UnmaskedCopy(Record):
    column: str
    column_id: str
    source: str
    policy: str


@dataclass
class Uncertain(Record):
    """A relation that reads one with sensitive data, and whose column lineage is not known."""

    relation: str
    source: str
    sensitivity: list[str]
    relation_id: str = ""


@dataclass
class Sensitivity(Result):
    columns: list[SensitiveColumn] = field(default_factory=list)
    sanitised: list[Sanitised] = field(default_factory=list)
    exposures: list[ExposureFlow] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    unmasked: list[UnmaskedCopy] = field(default_factory=list)
    uncertain: list[Uncertain] = field(default_factory=list)
    settings: SensitivitySettings = field(default_factory=SensitivitySettings)
    subject: str | None = None
    seconds: float = 0.0
    # What a marked column was copied from, and what else is computed from that. No mark reaches these.
    originals: list[SensitiveColumn] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def marked(self) -> list[SensitiveColumn]:
        return [column for column in self.columns if column.marks]

    @property
    def unheld(self) -> list[SensitiveColumn]:
        return [column for column in self.columns if column.built and column.held is None]

    @property
    def unheld_exposures(self) -> list[ExposureFlow]:
        return [exposure for exposure in self.exposures if exposure.held is None]

    def column(self, ref: str) -> SensitiveColumn | None:
        """By its id or its short name."""
        return next((c for c in self.columns if ref.strip().lower() in (c.column.lower(), c.label.lower())), None)

    def summary(self) -> str:
        unknown = f" {counted(len(self.uncertain), 'read')} could not be followed." if self.uncertain else ""
        if not (self.columns or self.exposures):
            found = f"{self.subject} holds no marked data." if self.subject else "No column is marked sensitive."
            copied = " A marked column has the same source." if self.originals else ""
            return found + copied + unknown
        relations = len({column.relation_id for column in self.columns})
        unheld = [
            counted(len(items), noun)
            for items, noun in ((self.unheld, "column"), (self.unheld_exposures, "exposure"))
            if items
        ]
        parts = [f"{counted(len(self.columns), 'sensitive column')} in {counted(relations, 'relation')}"]
        parts.append(f"{len(self.marked):,} marked")
        parts.append(f"{joined(unheld)} not marked to hold it" if unheld else "each where it may be held")
        parts += [f"{counted(len(self.unmasked), 'copy', 'copies')} of a masked column"] if self.unmasked else []
        return f"{'; '.join(parts)}.{unknown}"

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary()} | super().to_dict()

    def view(self) -> list[Block]:
        is_exposed = self.unheld or self.unheld_exposures or self.unmasked or self.uncertain
        blocks: list[Block] = [Heading(Span(self.summary(), "warning" if is_exposed else "strong"))]
        if not (self.columns or self.subject):
            advice = "Give a term in definitions.yml a `sensitivity`, or a dbt column the tag `pii`."
            blocks.append(Paragraph(dim(advice)))
        blocks += _table(self.columns)
        if self.subject:
            blocks += section("Paths", [name(" -> ".join(c.path)) for c in self.columns if len(c.path) > 1])
        blocks += section(
            "Exposures", [[name(e.exposure), f" reads {joined(e.columns)}; ", _held(e.held)] for e in self.exposures]
        )
        blocks += section(
            "Copied in clear",
            [[name(c.column), " copies ", name(c.source), f", which {c.policy} masks"] for c in self.unmasked],
        )
        blocks += section(
            "May hold it: column lineage is not known",
            [[name(u.relation), " reads ", name(u.source), f" ({joined(u.sensitivity)})"] for u in self.uncertain],
        )
        blocks += section(
            "Stopped", [[name(s.column), " reads ", name(s.source), f" through {s.by}"] for s in self.sanitised]
        )
        blocks += section(
            "Only joins or filters", [[name(r.column), " in ", name(r.relation)] for r in self.references]
        )
        if self.originals:
            blocks += [Heading("The same data, upstream of its mark", 3), *_table(self.originals)]
        return blocks + section("Warnings", self.warnings)


def _held(held: str | None) -> Span:
    return dim(held) if held else Span("not marked to hold it", "bad")


def _table(columns: Sequence[SensitiveColumn]) -> list[Block]:
    def row(column: SensitiveColumn) -> list[Text]:
        how = f"marked by {joined([mark.by for mark in column.marks])}"
        if not column.marks:
            is_original = len(column.path) == 1
            how = f"{'copied to' if is_original else f'{column.transform} from'} {joined(column.sources, 2)}"
        held = _held(column.held) if column.built and not column.marks else ""
        return [name(column.label), ", ".join(column.sensitivity), how, held]

    return [Table(["Column", "Kind", "How", "Held by"], [row(column) for column in columns])] if columns else []
