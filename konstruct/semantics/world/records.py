"""Entities in detail, metrics and connections, and how they read."""

from __future__ import annotations

from dataclasses import dataclass, field

from konstruct.core.document import Block, Branch, Code, Heading, Outline, Paragraph, Span, Table, Text, dim, name
from konstruct.core.document import section as listed
from konstruct.core.names import counted, cut, joined
from konstruct.core.result import Record, Result
from konstruct.semantics.declared import DeclaredMetric
from konstruct.semantics.ontology.records import Entity, MeasureColumn, Relationship, relationships_table, trust

_MOST_IN_FULL = 3


@dataclass
class Property(Record):
    """A column that describes an entity, across the relations that hold it."""

    name: str
    columns: list[str] = field(default_factory=list)
    description: str | None = None
    data_type: str | None = None
    terms: list[str] = field(default_factory=list)
    refers_to: str | None = None
    column_ids: list[str] = field(default_factory=list)

    _unlisted = ("column_ids",)


@dataclass
class Metric(Record):
    name: str
    source: str  # what defines it or, for a proposal, aggregate, measure column or entity count
    confidence: str
    proposed: bool = False
    synonyms: list[str] = field(default_factory=list)
    definition: str | None = None
    status: str | None = None  # only a business term has one
    owner: str | None = None
    approved: str | None = None
    entity: str | None = None
    grain: str | None = None
    grain_confidence: str | None = None
    unit: str | None = None
    currency: str | None = None
    filters: list[str] = field(default_factory=list)
    formula: str | None = None
    aggregation: str | None = None  # sum, count or average
    additive: bool | None = None
    columns: list[MeasureColumn] = field(default_factory=list)  # that hold it or, with `declared`, that it reads
    evidence: list[str] = field(default_factory=list)
    path: str | None = None
    exposure: str | None = None
    term_id: str | None = field(default=None, repr=False)
    declared: DeclaredMetric | None = field(default=None, repr=False)

    _unlisted = ("term_id", "declared")

    @property
    def standing(self) -> str:
        return "proposed" if self.proposed else self.status or self.source

    def blocks(self) -> list[Block]:
        adds = {True: "adds up across groups", False: "does not add up across groups", None: None}[self.additive]
        own = self.declared
        facts = {
            "also called": joined(self.synonyms),
            "owner": self.owner,
            "approved": self.approved,
            "grain": self.grain and self.grain + (" (inferred)" if self.grain_confidence == "inferred" else ""),
            "unit": self.currency or self.unit,
            "aggregation": ", ".join(filter(None, (self.aggregation, adds))),
            "required filters": " and ".join(self.filters),
            "filters as SQL": " and ".join(own.conditions) if own and own.conditions != self.filters else None,
            "columns": joined([column.column for column in self.columns]),
            "evidence": "; ".join(self.evidence),
        }
        return [
            Heading([name(self.name), dim(f"  {self.standing}, {self.confidence}")]),
            *([Paragraph(self.definition)] if self.definition else []),
            *([Code(self.formula)] if self.formula else []),
            Outline([Branch([dim(f"{what}: "), value]) for what, value in facts.items() if value]),
        ]


def _metrics_table(metrics: list[Metric]) -> Table:
    rows: list[list[Text]] = [
        [name(m.name), m.standing, m.confidence, m.entity or "", name(cut(" ".join((m.formula or "").split()), 70))]
        for m in metrics
    ]
    return Table(["Metric", "Status", "Confidence", "Entity", "Formula"], rows)


@dataclass
class Metrics(Result):
    query: str | None
    metrics: list[Metric] = field(default_factory=list)
    total: int = 0  # before any limit

    def view(self) -> list[Block]:
        rest = self.total - len(self.metrics)
        more: list[Block] = [Paragraph(dim(f"{rest:,} more are past the limit."))] if rest else []
        if self.query and len(self.metrics) <= _MOST_IN_FULL:
            return [*(block for metric in self.metrics for block in metric.blocks()), *more]
        return [
            Heading(counted(self.total, "metric")),
            *([_metrics_table(self.metrics)] if self.metrics else []),
            *more,
        ]


@dataclass
class EntityDetail(Result):
    entity: Entity
    properties: list[Property] = field(default_factory=list)
    relationships: list[Relationship] = field(default_factory=list)
    metrics: list[Metric] = field(default_factory=list)

    def view(self) -> list[Block]:
        entity = self.entity
        blocks: list[Block] = [Heading([name(entity.name), "  ", trust(entity.confidence, entity.check)])]
        blocks += [Paragraph(entity.description)] if entity.description else []
        blocks += [*listed("Keys", [name(key) for key in entity.keys]), *listed("Evidence", entity.evidence)]
        if self.properties:
            rows = [
                [
                    p.name,
                    p.data_type or "",
                    p.refers_to or "",
                    joined(p.terms),
                    cut(" ".join((p.description or "").split()), 70),
                ]
                for p in self.properties
            ]
            blocks += [Heading("Properties", 3), Table(["Name", "Type", "Refers to", "Terms", "Description"], rows)]
        blocks += [Heading("Relationships", 3), relationships_table(self.relationships)] if self.relationships else []
        return [*blocks, Heading("Metrics", 3), _metrics_table(self.metrics)] if self.metrics else blocks


@dataclass
class Hop(Record):
    """A relationship, in the direction that it is walked."""

    start: str
    end: str
    via: str
    cardinality: str | None
    confidence: str
    check: str | None = None
    evidence: list[str] = field(default_factory=list)
    same_row: bool = False
    pairs: list[tuple[str, str]] = field(default_factory=list)  # the ids of each column at the start and at the end

    _unlisted = ("pairs",)


@dataclass
class Connection(Result):
    start: str
    end: str
    found: bool
    hops: list[Hop] = field(default_factory=list)
    cardinality: str | None = None
    confidence: str | None = None
    check: str | None = None
    join: str | None = None

    def view(self) -> list[Block]:
        if not self.found:
            return [Paragraph(["No relationship connects ", name(self.start), " to ", name(self.end), "."])]
        title: list[str | Span] = [
            name(self.start),
            " to ",
            name(self.end),
            f": {self.cardinality or 'cardinality unknown'}",
        ]
        title += [", ", trust(self.confidence, self.check)] if self.confidence else []
        hops = [
            Branch(
                [f"{hop.start} to {hop.end}, {hop.cardinality or 'cardinality unknown'}: ", name(hop.via)],
                [Branch(dim(evidence)) for evidence in hop.evidence],
            )
            for hop in self.hops
        ]
        blocks: list[Block] = [Heading(title), *([Outline(hops)] if hops else [])]
        if self.cardinality not in ("many-to-one", "one-to-one"):
            advice = f"These joins can repeat a row of {self.start}: aggregate {self.end} before you join it."
            if all(hop.cardinality != "one-to-many" for hop in self.hops):
                advice = "A key on the way is not shown unique, so these joins may repeat rows. Give it a unique test."
            blocks.append(Paragraph(Span(advice, "warning")))
        unwritten = Paragraph(dim("No joins are given: a table on the way is ephemeral, or has no key shown unique."))
        return [*blocks, Code(self.join) if self.join else unwritten]
