"""The business terms of a graph: finding one by name, and those that rest on a node."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

from konstruct.core.graph.elements import Node

if TYPE_CHECKING:
    from konstruct.core.graph.graph import Graph

STATUSES = ("approved", "agreed", "draft", "retired")  # in the order that terms are listed


def name_key(name: str) -> str:
    """What two spellings of a name share when they differ only in letter case and spacing."""
    return "".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def in_order(terms: Iterable[Node]) -> list[Node]:
    """Each once, approved first and retired last."""
    distinct = {term.id: term for term in terms}.values()
    return sorted(distinct, key=lambda term: (STATUSES.index(term.attrs.get("status", "draft")), term.name.casefold()))


def all_terms(graph: Graph) -> list[Node]:
    def build(graph: Graph) -> list[Node]:
        return in_order(node for node in graph.nodes.values() if node.kind == "term")

    return list(graph.indexed("terms", build, basis="relations"))


def terms_named(graph: Graph, name: str) -> list[Node]:
    """The terms with this name or synonym."""
    key = name_key(name)
    return [term for term in all_terms(graph) if key in map(name_key, (term.name, *term.attrs.get("synonyms", [])))]


def bound_to(graph: Graph, term: Node) -> list[Node]:
    """The columns and relations that hold a term."""
    return sorted((graph.nodes[edge.target] for edge in graph.out_edges(term.id, "defines")), key=graph.label)


def terms_defining(graph: Graph, *nodes: Node) -> list[Node]:
    return in_order(graph.nodes[edge.source] for node in nodes for edge in graph.in_edges(node.id, "defines"))


def terms_filtering_on(graph: Graph, column: Node) -> list[Node]:
    """The terms with a required filter that reads this column."""

    def build(graph: Graph) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for term in all_terms(graph):
            for column_id in term.attrs.get("filter_columns", []):
                found.setdefault(column_id, []).append(term)
        return found

    return list(graph.indexed("term filters", build, basis="relations").get(column.id, []))
