"""The part of the graph that a lineage export covers."""

from __future__ import annotations

from collections.abc import Iterable

from konstruct.core.graph import RELATION_KINDS, Edge, Graph, Node
from konstruct.outputs.exporting import ExportRequest


def _sides(graph: Graph, node: Node) -> list[set[str]]:
    """The ids upstream, and those downstream. Both have the node's own."""
    own = {part.id for part in graph.expand(node)}
    return [own | {step.node.id for step in steps} for steps in (graph.trace(node), graph.impact(node))]


def _owners(graph: Graph, node: Node) -> list[Node]:
    reached = (graph.nodes[key] for key in set.union(*_sides(graph, node)))
    return [graph.parent_of(found) or found for found in reached]


def lineage_of(graph: Graph, node: Node) -> frozenset[str]:
    return frozenset(owner.id for owner in _owners(graph, node) if owner.kind in (*RELATION_KINDS, "task"))


def _in_order(graph: Graph, nodes: Iterable[Node]) -> list[Node]:
    return sorted({node.id: node for node in nodes}.values(), key=lambda node: (graph.label(node), node.id))


def kept(graph: Graph, request: ExportRequest, *kinds: str) -> list[Node]:
    """The nodes of these kinds, by name."""
    nodes = [node for node in graph.nodes.values() if node.kind in kinds]
    if request.keep is not None:
        exposures = {n.id for n in _owners(graph, request.select) if n.kind == "exposure"} if request.select else set()
        nodes = [node for node in nodes if node.id in request.keep or node.id in exposures]
    return _in_order(graph, nodes)


def column_edges(graph: Graph, request: ExportRequest) -> list[Edge]:
    """Each column with one that its value comes from. An edge that only passes the selection by is not among them."""
    edges = [edge for edge in graph.edges if edge.kind == "derived_from"]
    if request.select:
        sides = _sides(graph, request.select)
        edges = [edge for edge in edges if any(edge.source in side and edge.target in side for side in sides)]
    return sorted(edges, key=lambda edge: [graph.label(graph.nodes[end]) for end in (edge.source, edge.target)])


def columns_kept(graph: Graph, request: ExportRequest) -> set[str]:
    if request.select is None:
        return {node.id for node in graph.nodes.values() if node.kind == "column"}
    return {key for key in set.union(*_sides(graph, request.select)) if graph.nodes[key].kind == "column"}
