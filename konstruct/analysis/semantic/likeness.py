"""The nodes most like one node."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from konstruct.analysis.items import Item, find, item_of
from konstruct.analysis.search import ranking
from konstruct.analysis.search.results import ranked_table
from konstruct.analysis.semantic.index import Part, vector_index
from konstruct.core.document import Block, Heading, Paragraph, name
from konstruct.core.graph import RELATION_KINDS, Graph, Node
from konstruct.core.result import Result

# The share of the score that each part gives, and what a match there rests on.
_PARTS = {
    "names": (0.3, "words"),
    "descriptions": (0.05, "words"),
    "formulas": (0.08, "formula"),
    "shapes": (0.12, "formula"),
    "origins": (0.15, "structure"),
    "columns": (0.15, "structure"),  # only a relation has these
}
_SAME_FORMULA = 0.15  # and only a column this
_NEXT_TO = 0.15
_STEPS = 3
_MOST_COMPOSED = 50
_OTHER_SORT = 0.4  # a model is less like a column than another column is


@dataclass
class SimilarResult(Result):
    """The nodes most like one node, by words, lineage, formula and structure."""

    node: Item
    results: list[Item]

    def view(self) -> list[Block]:
        if not self.results:
            return [Paragraph(["Nothing is like ", name(self.node.label), "."])]
        return [Heading(["Like ", name(self.node.label)]), ranked_table(self.results)]


def similar(
    graph: Graph,
    ref: str,
    limit: int = 10,
    kinds: Sequence[str] | None = None,
    out_dir: str | Path | None = None,
    *,
    write: bool = True,
) -> SimilarResult:
    """The nodes named like `ref`, near it in the lineage, computed like it or built from the same sources."""
    wanted = ranking.checked_kinds(limit, kinds)
    node = find(graph, ranking.checked_text(ref, "name"))
    index, nodes = vector_index(graph, out_dir, write=write), ranking.nodes_of(graph)
    places = {other.id: place for place, other in enumerate(nodes)}
    likeness = {part: _cosines(index.parts[part], places[node.id], len(nodes)) for part in _PARTS}
    shares: dict[int, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for part, (worth, rests_on) in _PARTS.items():
        for place, cosine in likeness[part].items():
            shares[place][rests_on] += worth * cosine
    for node_id, steps in _near(graph, node).items():
        shares[places[node_id]]["lineage"] += _NEXT_TO / steps
    # One formula has the same sources and much the same words, so few columns need composing.
    built_alike = {place: cosine + likeness["formulas"].get(place, 0) for place, cosine in likeness["origins"].items()}
    for place in _same_formula(graph, node, ranking.best_of(graph, built_alike, _MOST_COMPOSED, ["column"])):
        shares[place]["formula"] += _SAME_FORMULA
    scores = {
        place: sum(share.values()) * (1 if _sort(nodes[place]) == _sort(node) else _OTHER_SORT)
        for place, share in shares.items()
        if nodes[place] is not node and (nodes[place].kind != "test" or "test" in (node.kind, *wanted))
    }
    items = [
        ranking.scored_item(graph, place, scores[place], max(shares[place], key=shares[place].__getitem__))
        for place in ranking.best_of(graph, scores, limit, wanted)
    ]
    return SimilarResult(item_of(graph, node), items)


def _sort(node: Node) -> str:
    return "relation" if node.kind in RELATION_KINDS else node.kind


def _cosines(part: Part, place: int, nodes: int) -> dict[int, float]:
    """Between one node's features and every other's, with a rare feature weighing more."""
    shared: dict[int, float] = defaultdict(float)
    lengths = [0.0] * nodes
    for feature in part.features:
        groups = [places for _, places in part.holders(feature)]
        holders = groups[0] if len(groups) == 1 else sorted({other for places in groups for other in places})
        weight = ranking.rarity(len(holders), nodes) ** 2
        for other in holders:
            lengths[other] += weight
        if (at := bisect_left(holders, place)) < len(holders) and holders[at] == place:
            for other in holders:
                shared[other] += weight
    return {other: weight / math.sqrt(lengths[place] * lengths[other]) for other, weight in shared.items()}


def _near(graph: Graph, node: Node) -> dict[str, int]:
    """The nodes a few steps upstream or downstream, and the terms that go with it, by their distance."""
    steps = [*graph.trace(node, _STEPS), *graph.impact(node, _STEPS)]
    near = {step.node.id: step.depth for step in steps if step.node.kind != "column" or _sort(node) != "relation"}
    edges = [*graph.in_edges(node.id), *graph.out_edges(node.id)]
    linked = (end for e in edges if e.kind in ("defines", "relates_to") for end in (e.source, e.target))
    return near | {end: 1 for end in linked if end in graph.nodes}


def _same_formula(graph: Graph, column: Node, candidates: Sequence[int]) -> list[int]:
    """Those that are the same calculation over the same source columns, whatever models lie between."""
    from konstruct.core.sql import terms
    from konstruct.semantics.composing import composer_of

    composer, nodes = composer_of(graph), ranking.nodes_of(graph)
    if composer.own(column) is None or (formula := composer.composed(column)).kind == terms.COLUMN:
        return []
    if not composer.is_complete(column):
        return []
    return [place for place in candidates if composer.composed(nodes[place]).digest == formula.digest]
