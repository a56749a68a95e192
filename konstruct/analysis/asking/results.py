"""The answer to a question in words."""

from __future__ import annotations

from dataclasses import dataclass, field

from konstruct.analysis.define import TermDefinition
from konstruct.analysis.items import Item
from konstruct.analysis.query import Walk
from konstruct.analysis.search.results import ranked_table
from konstruct.core.document import Block, Heading, Paragraph, Span, Text, dim, name, section
from konstruct.core.result import Record, Result
from konstruct.semantics.term import one_line

_MOST_SHOWN = 30
_VERBS = {"derived_from": "comes from", "relates_to": "relates to"}


@dataclass
class EdgeItem(Record):
    source: str
    target: str
    kind: str
    source_label: str
    target_label: str
    transform: str | None = None
    role: str | None = None

    def line(self) -> Text:
        verb = "joins, filters or groups" if self.role else _VERBS.get(self.kind, self.kind)
        how = [dim(f"  {self.transform}")] if self.transform else []
        return [name(self.source_label), f" {verb} ", name(self.target_label), *how]


@dataclass
class QueryResult(Result):
    """The nodes that a question is about, their definitions and their connections."""

    question: str
    matches: list[Item] = field(default_factory=list)
    edges: list[EdgeItem] = field(default_factory=list)
    neighbours: list[Item] = field(default_factory=list)
    impact: Walk | None = None
    lineage: Walk | None = None
    definitions: list[TermDefinition] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # where the question had to be guessed at

    def view(self) -> list[Block]:
        blocks: list[Block] = [Paragraph(Span(note, "warning")) for note in self.notes]
        if not self.matches:
            return [*blocks, Paragraph(f"Nothing matches '{one_line(self.question)}'.")]
        for part in (*self.definitions, self.impact, self.lineage):
            blocks += part.view() if part else []
        lines = [edge.line() for edge in self.edges[:_MOST_SHOWN]]
        lines += [dim(f"and {more:,} more, which --json lists")] if (more := len(self.edges) - len(lines)) else []
        return [*blocks, Heading("Matches"), ranked_table(self.matches), *section("Connections", lines)]
