"""The graph's claims about one model, set against the columns that the warehouse really has."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from konstruct.analysis.verify import traits
from konstruct.analysis.verify.traits import Place
from konstruct.core.graph import Graph, column_id
from konstruct.core.sql import terms
from konstruct.core.sql.records import Analysis
from konstruct.core.sql.terms import STAR, Term
from konstruct.sandbox.base import Column


@dataclass(eq=False)
class Output:
    position: int
    name: str  # in the graph
    column: Column
    formula: Term

    @cached_property
    def is_unordered_list(self) -> bool:
        return self.column.kind in ("text", "other") and traits.is_unordered_list(self.formula)


@dataclass(eq=False)
class Input:
    """One column of a relation that the model reads."""

    relation: str
    name: str  # in the graph
    label: str
    column: Column
    outputs: list[Output] = field(default_factory=list)  # those claimed to come from it
    decides_rows: bool = False  # the graph has it as a join, filter or grouping, and it is one in a full build
    uses: set[str] = field(default_factory=set)
    partners: list[Input] = field(default_factory=list)  # the columns that it is matched with

    @property
    def id(self) -> str:
        return column_id(self.relation, self.name)


@dataclass
class Claims:
    outputs: list[Output]
    inputs: list[Input]
    unreachable: list[tuple[str, str]]  # an output's name and an input's id, of edges that a full build lacks
    largest_number: float
    has_random_rows: bool


def claims_of(
    graph: Graph, model: str, analysis: Analysis, returned: Sequence[Column], read: dict[str, list[Column]]
) -> Claims:
    """`returned` has the columns that the model's query gives, and `read` those of each relation that it reads."""
    *values, rows = terms.unpack(analysis.terms)
    outputs = _outputs(analysis, values, returned)
    inputs = [each for relation, columns in read.items() for each in _inputs(graph, relation, columns)]
    by_place = {(each.relation, _plain(each.name)): each for each in inputs}
    by_place |= {(each.relation, each.name): each for each in inputs}

    def at(place: Place) -> list[Input]:
        relation, name = place
        if name == STAR:
            return [each for each in inputs if each.relation == relation]
        found = by_place.get(place) or by_place.get((relation, _plain(name)))
        return [found] if found else []

    unreachable = []
    named = {column.name for column in analysis.columns}
    for node in graph.columns_of(model):
        own = [
            o for o in outputs if (o.name not in named if node.name == STAR else _plain(o.name) == _plain(node.name))
        ]
        own = [output for output in own if output.name == node.name] or own
        for source in (graph.nodes[edge.target] for edge in graph.out_edges(node.id, "derived_from")):
            pairs = [
                (output, each)
                for output in own
                for each in at((source.parent or "", output.name if node.name == source.name == STAR else source.name))
            ]
            unreachable += [] if pairs or STAR in (node.name, source.name) else [(node.name, source.id)]
            for output, each in pairs:
                each.outputs += [] if output in each.outputs else [output]

    in_full_build = {each for place in analysis.references for each in at(place)}
    for edge in graph.in_edges(model, "feeds"):
        node = graph.nodes[edge.source]
        for each in at((node.parent or "", node.name)) if edge.attrs.get("role") == "reference" else ():
            each.decides_rows = each in in_full_build
    found = traits.row_uses(rows, values)
    for place, uses in found.uses.items():
        for each in at(place):
            each.uses |= uses
    for left, right in ((a, b) for one, other in found.links for a in at(one) for b in at(other)):
        left.partners.append(right)
        right.partners.append(left)
    return Claims(outputs, inputs, unreachable, found.largest_number, found.is_random)


def _plain(name: str) -> str:
    return name.strip('"').lower()


def _name_among(column: Column, names: Sequence[str]) -> str:
    """What the graph calls one of the warehouse's columns."""
    exact = (name for name in names if name.strip('"') == column.name)
    return next(exact, None) or next((n for n in names if _plain(n) == column.name.lower()), column.name.lower())


def _outputs(analysis: Analysis, values: Sequence[Term], returned: Sequence[Column]) -> list[Output]:
    formulas = {column.name: value for column, value in zip(analysis.columns, values, strict=True)}
    names = [_name_among(column, list(formulas)) for column in returned]
    if not analysis.open:
        # An engine has names of its own for a column with no alias.
        unnamed = [position for position, name in enumerate(names) if name not in formulas]
        left_over = [name for name in formulas if name not in names]
        for position, name in zip(unnamed, left_over, strict=False) if len(unnamed) == len(left_over) else ():
            names[position] = name
    star = formulas.get(STAR, Term(terms.UNKNOWN))
    return [
        Output(position, name, column, formulas.get(name, star))
        for position, (name, column) in enumerate(zip(names, returned, strict=True))
    ]


def _inputs(graph: Graph, relation: str, columns: Sequence[Column]) -> list[Input]:
    known = [node.name for node in graph.columns_of(relation)]
    label = graph.label(graph.nodes[relation]) if relation in graph.nodes else relation.partition(".")[2]
    names = [_name_among(column, known) for column in columns]
    return [Input(relation, name, f"{label}.{name}", column) for name, column in zip(names, columns, strict=True)]
