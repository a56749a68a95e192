"""What a search returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from konstruct.analysis.items import Item
from konstruct.core.document import Block, Paragraph, Table, Text, dim, name
from konstruct.core.names import cut, joined
from konstruct.core.result import Result
from konstruct.semantics.term import one_line


@dataclass
class SearchResult(Result):
    """The nodes that match some words, best first."""

    query: str
    results: list[Item]
    corrections: dict[str, str] = field(default_factory=dict)  # a word that the project lacks, and what it was read as

    def view(self) -> list[Block]:
        if not self.results:
            return [Paragraph(f"Nothing matches '{one_line(self.query)}'.")]
        return [*map(Paragraph, told(self.corrections)), ranked_table(self.results)]


def told(corrections: dict[str, str]) -> list[str]:
    pairs = [f"'{typed}' as '{meant}'" for typed, meant in corrections.items()]
    return [f"Read {joined(pairs)}."] if pairs else []


def ranked_table(items: Sequence[Item]) -> Table:
    says_why = any(item.matched for item in items)
    rows: list[list[Text]] = [
        [
            name(item.label),
            f"{item.status} {item.kind}" if item.status else item.kind,
            f"{item.score:.2f}",
            *([item.matched or ""] if says_why else []),
            dim(cut(one_line(item.description), 60)),
        ]
        for item in items
    ]
    return Table(["Name", "Kind", "Score", *(["Matched"] if says_why else []), "Description"], rows)
