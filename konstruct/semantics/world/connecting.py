"""The way from one entity to another, and the joins that follow it."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from itertools import chain, count, permutations

from konstruct.core.graph import Graph
from konstruct.core.sql.dialects import dialect_named
from konstruct.semantics.ontology import Key, Ontology, Relationship, ontology_of
from konstruct.semantics.ontology.records import CONFIDENCES, weakest
from konstruct.semantics.world.entities import entity_named
from konstruct.semantics.world.metrics import dialect_of
from konstruct.semantics.world.records import Connection, Hop

_BACKWARDS = {"many-to-one": "one-to-many", "one-to-one": "one-to-one"}
_CARDINALITIES = {
    (False, False): "one-to-one",
    (True, False): "many-to-one",
    (False, True): "one-to-many",
    (True, True): "many-to-many",
}

Pairs = list[tuple[str, str]]


def relate(graph: Graph, start: str, end: str) -> Connection:
    ontology = ontology_of(graph)
    first, last = entity_named(ontology, start), entity_named(ontology, end)
    hops = _best_path(graph, ontology, first.name, last.name)
    if hops is None:
        return Connection(first.name, last.name, False)
    kinds, checks = {hop.cardinality for hop in hops}, {hop.check for hop in hops}
    home = _relation(graph, hops[0].pairs[0][0]) if hops else first.relation_keys[0].relation
    return Connection(
        first.name,
        last.name,
        True,
        hops,
        None if None in kinds else _CARDINALITIES["many-to-one" in kinds, "one-to-many" in kinds],
        weakest([hop.confidence for hop in hops] or [first.confidence]),
        "failed" if "failed" in checks else "confirmed" if checks == {"confirmed"} else None,
        _joins(graph, ontology, home, hops),
    )


def hops_of(link: Relationship) -> tuple[Hop, Hop]:
    """Forwards, and backwards."""

    def hop(start: str, end: str, cardinality: str | None, pairs: Pairs) -> Hop:
        return Hop(start, end, link.via, cardinality, link.confidence, link.check, list(link.evidence), pairs=pairs)

    back = [(to, own) for own, to in link.pairs]
    return (
        hop(link.source, link.target, link.cardinality, link.pairs),
        hop(link.target, link.source, _BACKWARDS.get(link.cardinality or ""), back),
    )


def _along_rows(ontology: Ontology) -> Iterator[Hop]:
    """Each way between two entities whose keys are both unique in one relation."""
    holders = {key.relation: (entity, key) for entity in ontology.entities for key in entity.relation_keys}
    for other, beside in ((entity, key) for entity in ontology.entities for key in entity.beside):
        entity, own = holders[beside.relation]
        via, evidence = f"{own.label} beside {beside.label}", [*own.evidence, *beside.evidence]
        confidence = "declared" if own.basis == beside.basis == "declared" else "inferred"
        cardinality = "one-to-one" if own.is_shown_unique else None
        for (start, here), (end, there) in permutations([(entity, own), (other, beside)]):
            pairs = [(here.columns[0], there.columns[0])]
            yield Hop(start.name, end.name, via, cardinality, confidence, None, evidence, True, pairs)


def _relation(graph: Graph, column: str) -> str:
    return str(graph.nodes[column].parent)


def _best_path(graph: Graph, ontology: Ontology, start: str, end: str) -> list[Hop] | None:
    """The fewest failed checks, then the fewest hops, the most trust, and the joins that are easiest to write."""
    leaving: dict[str, list[Hop]] = {}
    for hop in chain(*map(hops_of, ontology.relationships), _along_rows(ontology)):
        leaving.setdefault(hop.start, []).append(hop)
    entities, order, done = {entity.name for entity in ontology.entities}, count(), set()
    queue: list[tuple[tuple[int, int, int, int], int, str, str | None, list[Hop]]] = [
        ((0, 0, 0, 0), 0, start, None, [])
    ]
    while queue:
        (failed, length, doubt, bridges), _, entity, relation, path = heapq.heappop(queue)
        if entity == end:
            return path
        # A path with less trust so far may still win, if every way on has as little.
        if (entity, relation, doubt) in done:
            continue
        done.add((entity, relation, doubt))
        for hop in leaving.get(entity, []):
            here, there = (_relation(graph, column) for column in hop.pairs[0])
            trust, is_bridged = max(doubt, CONFIDENCES.index(hop.confidence)), relation not in (None, here)
            # Two relations with no key may share a name and nothing else.
            if is_bridged and entity not in entities:
                continue
            is_stored = all("sql_name" in graph.nodes[own].attrs or graph.nodes[own].relation for own in (here, there))
            effort = is_bridged + 2 * (not is_stored) + 4 * (hop.cardinality is None)
            cost = failed + (hop.check == "failed"), length + 1, trust, bridges + effort
            heapq.heappush(queue, (cost, next(order), hop.end, there, [*path, hop]))
    return None


def _joins(graph: Graph, ontology: Ontology, home: str, hops: list[Hop]) -> str | None:
    from konstruct.core.sql.outlines import written  # it loads the parser

    dialect, steps = dialect_named(dialect_of(graph)), list(_steps(graph, ontology, home, hops))
    aliases: list[str] = []
    lines = []
    for pairs in [[], *steps]:
        if pairs is None:
            return None
        relation = graph.nodes[_relation(graph, pairs[0][1]) if pairs else home]
        if (table := relation.attrs.get("sql_name") or relation.relation) is None:
            return None
        names = (relation.name + (f"_{number}" if number > 1 else "") for number in count(1))
        aliases.append(next(alias for name in names if (alias := written(name.lower(), dialect)) not in aliases))
        sides = [[written(graph.nodes[column].name, dialect) for column in pair] for pair in pairs]
        on = " AND ".join(f"{aliases[-2]}.{own} = {aliases[-1]}.{other}" for own, other in sides)
        lines.append(f"JOIN {table} AS {aliases[-1]} ON {on}" if pairs else f"FROM {table} AS {aliases[-1]}")
    return "\n".join(lines)


def _steps(graph: Graph, ontology: Ontology, relation: str, hops: list[Hop]) -> Iterator[Pairs | None]:
    for hop in hops:
        here, there = (_relation(graph, column) for column in hop.pairs[0])
        if here != relation:
            yield bridge(ontology, hop.start, relation, here)
        yield from [] if hop.same_row else [hop.pairs]
        relation = there


def bridge(ontology: Ontology, entity_name: str, start: str, end: str) -> Pairs | None:
    """The keys that join two relations of one entity, if the second is shown unique and both have the same values."""
    entity = ontology.entity(entity_name)
    keys: dict[str, Key] = {key.relation: key for key in (*entity.beside, *entity.relation_keys)} if entity else {}
    if start not in keys or end not in keys or not keys[end].is_shown_unique:
        return None
    # One table may be keyed by an id, and another by its hash.
    own, other = keys[start], keys[end]
    if sorted(own.roots) != sorted(other.roots):
        return None
    return [
        (column, other.columns[other.roots.index(root)]) for column, root in zip(own.columns, own.roots, strict=True)
    ]
