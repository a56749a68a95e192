"""A question about a metric, its SQL or its refusals, and how they read."""

from __future__ import annotations

from dataclasses import dataclass, field

from konstruct.core.document import (
    Block,
    Branch,
    Code,
    Heading,
    Outline,
    Paragraph,
    Span,
    Table,
    Text,
    dim,
    name,
    section,
)
from konstruct.core.names import cut
from konstruct.core.result import Record, Result
from konstruct.semantics.ontology.records import trust
from konstruct.semantics.world import Hop

_READ = {"none": "read as it is from", "sum": "added up over", "formula": "computed over"}


@dataclass
class OntologyQuery(Record):
    metric: str
    by: list[str] = field(default_factory=list)
    where: list[str] = field(default_factory=list)
    since: str | None = None
    until: str | None = None  # the first day that is left out
    time: str | None = None


@dataclass
class Fact(Record):
    """One thing that the SQL rests on."""

    kind: str  # metric, grain, column, relationship, key or filter
    name: str
    confidence: str
    check: str | None = None
    evidence: list[str] = field(default_factory=list)


@dataclass
class RequiredFilter(Record):
    filter: str  # as the definition writes it
    applied: str | None  # as the query does; None when the column's own SQL already has
    source: str
    by: str = "query"  # or the relations whose SQL applies it


@dataclass
class Refusal(Record):
    item: str
    reason: str
    link: str | None = None  # the relationship whose join could repeat rows

    def branch(self) -> Branch:
        links = [Branch([dim("link: "), name(self.link)])] if self.link else []
        return Branch([name(cut(self.item, 200)), f": {self.reason}"], links)


class RefusedError(Exception):
    """Raised where the reason is known, and caught where the item is."""

    def __init__(self, reason: str, link: str | None = None) -> None:
        super().__init__(reason)
        self.reason, self.link = reason, link


@dataclass
class Compiled(Result):
    query: OntologyQuery
    metric: str | None = None
    sql: str | None = None  # None when anything was refused
    dialect: str | None = None
    relation: str | None = None
    grain: str | None = None
    aggregation: str | None = None  # none, sum or formula
    path: list[Hop] = field(default_factory=list)
    filters: list[RequiredFilter] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    confidence: str | None = None  # the weakest of the facts'
    flags: list[str] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)

    _derived = ("compiled",)

    @property
    def compiled(self) -> bool:
        return self.sql is not None

    def view(self) -> list[Block]:
        title = name(self.metric or self.query.metric)
        if self.sql is None:
            return [Heading([title, ": ", Span("refused", "bad")]), Outline([each.branch() for each in self.refused])]
        grain = f", which has one row per {self.grain}" if self.grain else ""
        filters: list[Text] = [
            [name(each.filter), " is applied by ", "this query" if each.applied else each.by, dim(f" ({each.source})")]
            for each in self.filters
        ]
        facts: list[list[Text]] = [
            [fact.kind, name(fact.name), trust(fact.confidence, fact.check), cut("; ".join(fact.evidence), 160)]
            for fact in self.facts
        ]
        return [
            Heading([title, ": ", trust(str(self.confidence), None)]),
            Paragraph(
                [f"In {self.dialect} SQL, {_READ[str(self.aggregation)]} ", name(str(self.relation)), f"{grain}."]
            ),
            Code(self.sql),
            *section("Required filters", filters),
            Heading("Rests on", 3),
            Table(["Kind", "Fact", "Confidence", "Evidence"], facts),
            *section("Flags", [Span(flag, "warning") for flag in self.flags]),
        ]
