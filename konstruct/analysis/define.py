"""What the business means by a term, or by a column."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from konstruct.analysis.items import Item, find, item_of
from konstruct.core.document import Block, Branch, Heading, Outline, Paragraph, Span, dim, name
from konstruct.core.errors import QueryError
from konstruct.core.graph import Graph, Node, business
from konstruct.core.names import closest, joined
from konstruct.core.result import Result
from konstruct.semantics.term import Owner, one_line, place_of

_LISTS = ("synonyms", "filters", "related", "broader")
_ATTRS = ("owner", "approved", "grain", "unit", "currency", "exceptions", "line", "iri", *_LISTS)


@dataclass
class TermDefinition(Result):
    """One business term: what it means, who owns it and which columns hold it."""

    name: str
    definition: str | None
    status: str
    owner: dict[str, Any] | None = None
    approved: str | None = None
    synonyms: list[str] = field(default_factory=list)
    grain: str | None = None
    columns: list[Item] = field(default_factory=list)
    filters: list[str] = field(default_factory=list)
    unit: str | None = None
    currency: str | None = None
    related: list[str] = field(default_factory=list)
    broader: list[str] = field(default_factory=list)
    narrower: list[str] = field(default_factory=list)
    exceptions: str | None = None
    path: str | None = None
    line: int | None = None
    iri: str | None = None
    id: str = ""

    def view(self) -> list[Block]:
        owner = str(Owner(**self.owner)) if self.owner else None
        standing = [self.status, owner, self.approved and f"approved {self.approved}"]
        facts = {
            "also called": ", ".join(self.synonyms),
            "grain": self.grain,
            "unit": " ".join(filter(None, (self.unit, self.currency))),
            "exceptions": self.exceptions,
            "related": ", ".join(self.related),
            "a kind of": ", ".join(self.broader),
            "kinds of it": ", ".join(self.narrower),
            "defined in": place_of(self.path, self.line, self.iri),
            "concept": self.iri if self.line else None,
        }
        branches = [Branch([dim(f"{label}: "), one_line(value)]) for label, value in facts.items() if value]
        filters = [Branch(name(one_line(condition))) for condition in self.filters]
        columns = [Branch([name(c.label), dim(f"  {c.data_type}" if c.data_type else "")]) for c in self.columns]
        branches += [Branch(dim("required filters:"), filters)] if filters else []
        branches.append(Branch(dim("columns:" if columns else "columns: none"), columns))
        return [
            Heading([Span(self.name, "strong"), dim(f"  [{', '.join(filter(None, standing))}]")]),
            Paragraph(one_line(self.definition) or dim("It has no definition.")),
            Outline(branches),
        ]


@dataclass
class Definitions(Result):
    """The terms that a name or a column refers to, approved first and retired last."""

    query: str
    terms: list[TermDefinition] = field(default_factory=list)
    column: Item | None = None  # the column or relation, when the query named one

    def view(self) -> list[Block]:
        blocks = [block for term in self.terms for block in term.view()]
        if self.column is None:
            return blocks
        if not blocks:
            return [Paragraph(["No business term is bound to ", name(self.column.label), "."])]
        return [Paragraph(["Terms bound to ", name(self.column.label), ":"]), *blocks]


def define(graph: Graph, ref: str) -> Definitions:
    """The terms with this name or synonym; failing that, those bound to the column or relation that it names."""
    if named := business.terms_named(graph, ref):
        return Definitions(ref, [definition_of(graph, term) for term in named])
    if not graph.resolve(ref):
        known = [label for term in business.all_terms(graph) for label in (term.name, *term.attrs.get("synonyms", []))]
        if near := closest(ref, known):
            message = f"No term or column is named '{ref}'. Did you mean {joined(near, by='or')}?"
            raise QueryError(message, suggestions=near, hint="konstruct list term")
    node = find(graph, ref)
    if node.kind == "term":
        return Definitions(ref, [definition_of(graph, node)])
    bound = business.terms_defining(graph, *graph.expand(node))
    return Definitions(ref, [definition_of(graph, term) for term in bound], item_of(graph, node))


def definition_of(graph: Graph, term: Node) -> TermDefinition:
    attrs = term.attrs
    below = [edge for edge in graph.in_edges(term.id, "relates_to") if edge.attrs.get("relation") == "broader"]
    return TermDefinition(
        name=term.name,
        definition=term.description,
        status=attrs.get("status", "draft"),
        columns=[item_of(graph, node) for node in business.bound_to(graph, term)],
        narrower=sorted(graph.nodes[edge.source].name for edge in below),
        path=term.path,
        id=term.id,
        **{key: deepcopy(attrs[key]) for key in _ATTRS if key in attrs},
    )
