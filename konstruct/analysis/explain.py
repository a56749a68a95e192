"""How a column is calculated, composed through every model down to source columns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from konstruct.analysis.query import item_of
from konstruct.core.document import Block, Branch, Code, Heading, Outline, Paragraph, Span, dim, name, section
from konstruct.core.errors import QueryError
from konstruct.core.graph import Graph, Node, column_id
from konstruct.core.memo import digest
from konstruct.core.result import Record, Result
from konstruct.core.sql import printing, terms
from konstruct.core.sql.terms import Term

_MOST_STEPS_SHOWN = 60


@dataclass
class Step(Record):
    """One column on the way to the sources."""

    column: str
    label: str
    relation_kind: str
    expression: str | None
    conditions: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    verified: list[str] = field(default_factory=list)  # for each input; empty until `verify` has a result for one


@dataclass
class Explanation(Result):
    column: str
    label: str
    data_type: str | None
    description: str | None
    expression: str | None  # its own formula, with CTEs and aliases put in place
    composed: str | None  # the same over source columns; None for a source column
    sources: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    complete: bool = True

    def view(self) -> list[Block]:
        blocks: list[Block] = [Heading([name(self.label), dim(f"  {self.data_type or ''}")])]
        blocks += [Paragraph(self.description)] if self.description else []
        if self.composed is None:
            return [*blocks, Paragraph("It is a source column." if self.complete else "Its model cannot be read.")]
        blocks += [Code(self.composed), *section("From", list(map(name, self.sources)))]
        branches = []
        shown: set[tuple[str, ...]] = set()
        computed = [step for step in self.steps if step.expression]
        for step in computed[:_MOST_STEPS_SHOWN]:
            # Two columns of one relation have the same conditions.
            key = (step.column.rpartition("#")[0], *step.conditions)
            rows = [] if key in shown else [Branch(dim(condition)) for condition in step.conditions]
            shown.add(key)
            branches.append(Branch([name(step.label), f" = {step.expression}", *_verdict(step)], rows))
        if len(computed) > _MOST_STEPS_SHOWN:
            branches.append(Branch(dim(f"and {len(computed) - _MOST_STEPS_SHOWN:,} more, which --json lists")))
        blocks += [Heading("Step by step", 3), Outline(branches)]
        incomplete = Span("Part of this could not be read, so the formula stops there.", "warning")
        return blocks if self.complete else [*blocks, Paragraph(incomplete)]


def _verdict(step: Step) -> list[Span]:
    confirmed = step.verified.count("confirmed")
    share = "" if confirmed == len(step.verified) else f"{confirmed} of {len(step.verified)} inputs "
    return [dim(f"  {share}confirmed" if confirmed else "  not exercised")] if step.verified else []


class Explainer:
    """Explains the columns of one graph, composing each only once.

    With `qualified`, source columns carry their relation's warehouse name. A column whose id is in
    `boundary` is taken as a source, whatever its formula.
    """

    def __init__(
        self,
        graph: Graph,
        max_composed: int = printing.LONGEST_TEXT,
        *,
        qualified: bool = False,
        boundary: Iterable[str] = (),
    ) -> None:
        self.graph = graph
        self.max_composed = max_composed
        self.qualified = qualified
        self.boundary = frozenset(boundary)
        self._formulas: dict[str, list[Term]] = {}
        self._composed: dict[str, Term] = {}

    def formulas_of(self, relation: Node) -> list[Term]:
        """The formula of each of a relation's columns and then its rows; nothing if it has no SQL that was read."""
        if relation.id not in self._formulas:
            packed = relation.attrs.get("formulas")
            self._formulas[relation.id] = terms.unpack(packed) if packed else []
        return self._formulas[relation.id]

    def own(self, column: Node) -> Term | None:
        """The formula over the relations that the column's own relation reads; None for a source column."""
        relation = self.graph.parent_of(column)
        if relation is None or "formula" not in column.attrs or column.id in self.boundary:
            return None
        formula = self.formulas_of(relation)[column.attrs["formula"]]
        return terms.filled(formula, column.name) if column.attrs.get("starred") else formula

    def _inputs(self, column: Node) -> list[Node]:
        edges = [] if column.id in self.boundary else self.graph.out_edges(column.id, "derived_from")
        return [self.graph.nodes[edge.target] for edge in edges]

    def inputs_first(self, column: Node, done: dict[str, Any]) -> list[Node]:
        """The columns upstream of `column` that are not in `done`, each after its own inputs."""
        ordered, seen = [], set()
        stack = [(column, False)]
        while stack:
            node, is_ready = stack.pop()
            if is_ready:
                ordered.append(node)
            elif node.id not in seen and node.id not in done:
                seen.add(node.id)
                stack += [(node, True), *((upstream, False) for upstream in self._inputs(node))]
        return ordered

    def _compose(self, column: Node) -> Term:
        def substitute(term: Term) -> Term:
            if term.kind == terms.ANCHORED and term.text != "subquery":
                return term.args[0]
            return (
                self._composed.get(column_id(term.args[0].text, term.text), term) if term.kind == terms.COLUMN else term
            )

        for node in self.inputs_first(column, self._composed):
            own, relation = self.own(node), self.graph.nodes[node.parent or ""]
            label = (self.qualified and relation.relation) or self.graph.label(relation)
            source = Term(terms.COLUMN, node.name, (Term(terms.SCAN, relation.id, label=label),))
            self._composed[node.id] = source if own is None else terms.rewrite([own], substitute)[0]
        return self._composed[column.id]

    def composed_text(self, node: Node) -> str | None:
        """The formula over source columns, as named steps once it passes `max_composed` characters."""
        return None if self.own(node) is None else printing.to_sql(self._compose(node), limit=self.max_composed)

    def upstream(self, column: Node) -> list[Node]:
        """The column and every column that it comes from, nearest first."""
        found = {column.id: column}
        queue = [column]
        for node in queue:
            queue += [found.setdefault(other.id, other) for other in self._inputs(node) if other.id not in found]
        return queue

    def steps(self, column: Node) -> list[Step]:
        """Every column from this one upstream, nearest first."""
        steps = []
        for node in self.upstream(column):
            relation = self.graph.nodes[node.parent or ""]
            expression = None if node.id in self.boundary else node.attrs.get("expression")
            inputs = [self.graph.label(upstream) for upstream in self._inputs(node)]
            conditions = list(relation.attrs.get("conditions", []))
            steps.append(Step(node.id, self.graph.label(node), relation.kind, expression, conditions, inputs))
            states = [edge.attrs.get("verified") for edge in self.graph.out_edges(node.id, "derived_from")]
            steps[-1].verified = [state or "not checked" for state in states] if inputs and any(states) else []
        return steps

    def explain(self, column: Node) -> Explanation:
        label = self.graph.label(column)
        if column.kind != "column":
            columns = [self.graph.label(node) for node in self.graph.columns_of(column.id)]
            example = f" Try one of its columns, such as {columns[0]}." if columns else ""
            raise QueryError(
                f"{label} is not a column.{example}", suggestions=columns[:20], hint=f"konstruct describe {label}"
            )
        composed = self._compose(column)
        leaves = [self.graph.nodes.get(column_id(*pair)) for pair in terms.columns_in(composed)]
        sources = [leaf for leaf in leaves if leaf is not None]
        is_cut_short = any(self.graph.nodes[leaf.parent or ""].attrs.get("status") == "opaque" for leaf in sources)
        has_unknown = any(term.kind == terms.UNKNOWN for term in terms.walk([composed], terms.value_args))
        item = item_of(self.graph, column)
        return Explanation(
            column=column.id,
            label=label,
            data_type=item.data_type,
            description=item.description,
            expression=column.attrs.get("expression"),
            composed=self.composed_text(column),
            sources=[self.graph.label(leaf) for leaf in sources if leaf is not column],
            steps=self.steps(column),
            complete=not (is_cut_short or has_unknown),
        )

    def fingerprints(self) -> dict[str, str]:
        """For each column, a hash that changes when it or anything upstream of it does."""
        found: dict[str, str] = {}
        for column in (node for node in self.graph.nodes.values() if node.kind == "column"):
            for node in self.inputs_first(column, found):
                upstream = [found.get(other.id) for other in self._inputs(node)]
                found[node.id] = digest(self.graph.label(node), node.attrs.get("expression"), upstream)
        return found


def explain(graph: Graph, column: Node) -> Explanation:
    return Explainer(graph).explain(column)
