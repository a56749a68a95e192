"""Puts on each column of a graph the kinds of sensitive data that it holds."""

from __future__ import annotations

from konstruct.core.graph import Graph
from konstruct.engine.sensitive.spread import Spread, transform_of


def mark_sensitive(graph: Graph, spread: Spread) -> None:
    for (relation_id, name), trails in spread.flow.columns():
        # A column that only a star carries, and that nothing reads, has no node.
        if column := graph.column(relation_id, name):
            how = "marked" if (relation_id, name) in spread.marks.columns else transform_of(trails)
            column.attrs |= {"sensitivity": spread.kinds(trails), "sensitive_as": how}
    graph.warnings += spread.marks.problems
