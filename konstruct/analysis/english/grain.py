"""What one row of a relation is, and how that is known."""

from __future__ import annotations

from konstruct.analysis.english.composing import Composer
from konstruct.analysis.english.grammar import Wording
from konstruct.analysis.explain import Explainer
from konstruct.core.graph import Graph, Node
from konstruct.core.sql import printing, terms
from konstruct.core.sql.terms import Term

_KEY_TESTS = ("unique", "unique_combination_of_columns")


def grain_of(explainer: Explainer, relation: Node, bound: list[Node], wording: Wording) -> str | None:
    """From the first of the `bound` terms that has one, else a test of uniqueness, else the relation's grouping."""
    graph, composer = explainer.graph, Composer(explainer)
    for term in bound:
        if term.attrs.get("grain") and term.attrs.get("status") != "retired":
            return f"{term.attrs['grain']} (from the term '{term.name}')"
    if tested := _tested_key(graph, relation):
        test, columns = tested
        return (
            f"{_one_row_per([composer.as_source(column) for column in columns], wording)} (from the test {test.name})"
        )
    formulas = explainer.formulas_of(relation)
    grouping = _last_grouping(formulas[-1]) if formulas else None
    if grouping is None:
        return None
    if not grouping.args[0].args:
        return "one row in all (from an aggregate with no GROUP BY)"
    holders = {own.digest: column for column in graph.columns_of(relation.id) if (own := explainer.own(column))}
    keys = [composer.as_source(holders[key.digest]) if key.digest in holders else key for key in grouping.args[0].args]
    return f"{_one_row_per(keys, wording)} (from its {grouping.label})"


def _one_row_per(keys: list[Term], wording: Wording) -> str:
    return f"one row per {wording.value(keys[0] if len(keys) == 1 else terms.set_of(keys))}"


def _tested_key(graph: Graph, relation: Node) -> tuple[Node, list[Node]] | None:
    found = []
    tests = (edge.source for column in graph.columns_of(relation.id) for edge in graph.in_edges(column.id, "tests"))
    for test in (graph.nodes[test_id] for test_id in dict.fromkeys(tests)):
        macro = test.attrs.get("test", "").rpartition(".")[2]
        read = [graph.nodes[edge.target] for edge in graph.out_edges(test.id, "tests")]
        # `unique` on several columns is on an expression or under a filter, and makes no key of them.
        is_whole = (
            "where" not in test.attrs
            and all(node.parent == relation.id for node in read)
            and (macro != "unique" or len(read) == 1)
        )
        if macro in _KEY_TESTS and is_whole:
            found.append((test, read))
    return min(found, key=lambda pair: len(pair[1]), default=None)


def _last_grouping(rows: Term) -> Term | None:
    """The GROUP BY or DISTINCT that the rows come from, if nothing after it can repeat a row."""
    while not (rows.kind == terms.STEP and rows.text == "group"):
        inputs = [arg for arg in printing.row_inputs(rows) if arg.kind != terms.CONDITION]
        only_drops = rows.kind == terms.BLOCK or rows.text.startswith(("limit", "offset", "first"))
        if not only_drops or len(inputs) != 1:
            return None
        rows = inputs[0]
    return rows.args[1]
