"""Draws business terms into the graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count

from konstruct.core.graph import Graph, Node
from konstruct.engine.binding import bind
from konstruct.engine.naming import Directory, Target
from konstruct.engine.reading import Reading
from konstruct.semantics.term import Term, by_name, name_key

_NODE_FIELDS = ("name", "definition", "path", "columns")


def draw_terms(graph: Graph, reading: Reading, terms: Sequence[Term], link: Callable[[str, str], str]) -> None:
    """`link` gives a column's id, and sees that the graph gets the column even if only a star carries it."""

    def id_of(target: Target) -> str:
        return link(target.node.id, target.column) if target.column else target.id

    directory = Directory(reading)
    node_ids: dict[int, str] = {}
    for term in terms:
        binding = bind(directory, term)
        graph.warnings += binding.problems
        attrs = {key: value for key, value in term.to_dict().items() if value and key not in _NODE_FIELDS}
        if term.filters:
            attrs["filter_formulas"] = binding.filter_formulas
            attrs["filter_columns"] = list(dict.fromkeys(map(id_of, binding.filter_columns)))
        # `Margin` and `Margin %` have the same slug.
        candidates = (f"term.{term.slug}" + (f"_{number}" if number > 1 else "") for number in count(1))
        node_id = node_ids[id(term)] = next(candidate for candidate in candidates if candidate not in graph.nodes)
        origins = ["definitions" if term.line else "vocabulary"]
        graph.add_node(
            Node(node_id, "term", term.name, None, None, term.definition or None, None, term.path, origins, attrs)
        )
        for target in binding.targets:
            graph.add_edge(node_id, id_of(target), "defines")
    named = by_name(terms)
    for term in terms:
        # One edge joins two terms, so being broader, which says more, is written last.
        for how, names in (("related", term.related), ("broader", term.broader)):
            for other in (found for name in names for found in named.get(name_key(name), [])[:1]):
                graph.add_edge(node_ids[id(term)], node_ids[id(other)], "relates_to", relation=how)
