"""Turns where each word was found into scores. A node is known here by its place in the graph's order."""

from __future__ import annotations

import heapq
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from konstruct.analysis.items import Item, item_of, kinds_named
from konstruct.core.errors import QueryError
from konstruct.core.graph import Graph, Node

LONGEST_TEXT = 2_000
NAME, OWNER, DESCRIPTION = 1.0, 0.4, 0.35  # what a word counts for in a name, a column's relation and a description

_KINDS = {"term": 1.0, "model": 0.85, "snapshot": 0.85, "exposure": 0.85, "column": 0.8, "test": 0.3}
_RAW = 0.9  # sources, seeds and the steps on the way to a mart, and their columns
_RETIRED = 0.85
_STEP = re.compile(r"(^|_)(stg|staging|int|base|tmp)(_|$)")

# How strongly, on what (words, lineage, formula or structure), and where a word was found.
Finding = tuple[float, str, Iterable[int]]


@dataclass
class Evidence:
    """For one word of a search, the best that each node has."""

    weight: float
    best: dict[int, tuple[float, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, findings: Iterable[Finding], nodes: int) -> Evidence:
        best: dict[int, tuple[float, str]] = {}
        holders = 0.0
        for strength, rests_on, places in sorted(findings, key=lambda finding: finding[0], reverse=True):
            fresh = dict.fromkeys(places, (strength, rests_on))
            before, best = len(best), fresh | best
            holders += (len(best) - before) * min(1.0, strength / DESCRIPTION) ** 2
        # A word that nothing has cannot tell nodes apart, though it still makes every match a partial one.
        return cls(rarity(holders, nodes) if best else 1.0, best)


def rarity(holders: float, nodes: int) -> float:
    return math.log(1 + nodes / (1 + holders))


def in_name(length: int) -> float:
    """A word says more of a short name than of a long one, and always more than a description does."""
    return NAME * (0.5 + 0.5 / math.sqrt(length))


def checked_text(text: str, what: str = "text to search for") -> str:
    if not text.strip():
        raise QueryError(f"The {what} is empty. Give a few words, such as 'lifetime value'.")
    if len(text) > LONGEST_TEXT:
        raise QueryError(f"The {what} is longer than the limit of {LONGEST_TEXT:,} characters. Give a few words.")
    return text.strip()


def checked_kinds(limit: int, kinds: Sequence[str] | None) -> list[str]:
    if limit < 1:
        raise QueryError(f"The limit must be 1 or more, not {limit}.")
    return kinds_named(kinds or [])


def nodes_of(graph: Graph) -> list[Node]:
    return graph.indexed("nodes in order", lambda graph: list(graph.nodes.values()), basis="nodes")


def standings(graph: Graph) -> list[float]:
    """How likely each node is to be what someone wants, whatever the words: a term most, and a test least."""

    def build(graph: Graph) -> list[float]:
        raw = {node.id for node in graph.relations() if node.kind != "model" or _STEP.search(node.name)}
        return [
            _KINDS.get(node.kind, _KINDS["model"])
            * (_RAW if (node.parent or node.id) in raw else 1.0)
            * (_RETIRED if node.kind == "term" and node.attrs.get("status") == "retired" else 1.0)
            for node in nodes_of(graph)
        ]

    return graph.indexed("standings", build, basis="nodes")


def scores_of(graph: Graph, evidence: Sequence[Evidence]) -> dict[int, float]:
    """From 0 to 1: the share of the search that each node answers, by the weight of its words."""
    whole, standing = sum(word.weight for word in evidence), standings(graph)
    sums: dict[int, float] = {}
    for word in evidence:
        share = word.weight / whole
        for place, (strength, _) in word.best.items():
            sums[place] = sums.get(place, 0.0) + share * strength
    return {place: total * standing[place] for place, total in sums.items()}


def put_first(graph: Graph, scores: dict[int, float], text: str, same_spelling: Iterable[int]) -> set[int]:
    """Lifts above 1 the nodes that `text` is the name, synonym, label or id of, and returns them."""
    nodes, standing = nodes_of(graph), standings(graph)
    exact = set(same_spelling)
    if "." in text and (named := {node.id for node in graph.resolve(text)}):
        exact |= {place for place, node in enumerate(nodes) if node.id in named}
    for place in exact:
        scores[place] = 1 + standing[place]
    return exact


def best_of(graph: Graph, scores: Mapping[int, float], limit: int, kinds: Collection[str]) -> list[int]:
    nodes = nodes_of(graph)
    places = [place for place in scores if not kinds or nodes[place].kind in kinds]
    return heapq.nlargest(limit, sorted(places), key=scores.__getitem__)


def scored_item(graph: Graph, place: int, score: float, matched: str | None = None) -> Item:
    return replace(item_of(graph, nodes_of(graph)[place]), score=max(round(score, 4), 0.0001), matched=matched)
