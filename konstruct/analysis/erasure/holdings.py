"""From the columns that have a person's key to the relations that must change, and how."""

from __future__ import annotations

from konstruct.analysis.erasure.following import Follower, Found
from konstruct.analysis.erasure.results import ErasureKey, ErasureMap, Holding
from konstruct.core.sql import terms
from konstruct.engine.naming import Target
from konstruct.engine.sensitive.marks import Column
from konstruct.engine.sensitive.spread import Spread
from konstruct.inputs.dbt.models import analyses_of


def fill_in(result: ErasureMap, follower: Follower, spread: Spread) -> None:
    found, by_relation = follower.found, dict[str, list[Column]]()
    for column in sorted(found, key=lambda column: (found[column].level, found[column].in_others_rows)):
        own = by_relation.setdefault(column[0], [])
        # An order's own id finds no row that its customer's id does not.
        is_redundant = own and found[own[0]].level < found[column].level and not found[column].refers
        own += [] if is_redundant and not found[own[0]].in_others_rows else [column]
    for relation_id, columns in by_relation.items():
        keys = [_key(column, found[column], spread) for column in columns]
        path = [spread.label(column) for column in _path(columns[0], found)]
        result.holdings.append(_holding(spread, relation_id, keys, found[columns[0]].level, path))
    levels = {holding.relation_id: holding.level for holding in result.holdings}
    holding = set(levels)
    for relation_id, relation in spread.edition.directory.by_id.items():
        outcome = relation.project.outcome(relation.node)
        parents = [parent for parent in outcome.parents if parent in levels]
        if not parents:
            continue
        if relation.node.kind == "exposure":
            result.exposures += [relation.label] if holding.intersection(parents) else []
        elif relation_id not in levels:
            levels[relation_id] = min(levels[parent] for parent in parents)
            keyless = _holding(spread, relation_id, [], levels[relation_id], [])
            starts = spread.whole_flow.starts_in(relation_id)
            if any(start[0] in holding for start in starts):
                result.holdings.append(keyless)
                holding.add(relation_id)
            elif outcome.failure or outcome.is_blind or follower.lineage(relation_id).is_guess:
                result.uncertain.append(keyless)
            elif keyless.action != "none":
                result.derived.append(keyless)
    result.holdings.sort(key=lambda each: (not each.keys, each.level))


def joined_on_personal_data(result: ErasureMap, follower: Follower, spread: Spread) -> list[str]:
    """A table that is matched to people by their address has their rows, though nothing declares that a key."""
    flow, holding = spread.whole_flow, {each.relation_id for each in result.holdings}
    notes = []
    for key in dict.fromkeys(
        child for each in result.holdings for child in follower.children.get(each.relation_id, [])
    ):
        relation = spread.edition.directory.by_id[key]
        is_joined = any(column[0] in holding and flow.trails(column) for column in follower.lineage(key).references)
        for analysis in analyses_of(relation.project, relation.node) if is_joined else []:
            for test in terms.walk(terms.unpack(analysis.terms)):
                sides = [list(terms.columns_in(side)) for side in test.args] if test.text == "=" else []
                if test.kind == terms.OPERATOR and [len(side) for side in sides] == [1, 1]:
                    (own,), (other,) = sorted(sides, key=lambda side: side[0][0] not in holding)
                    if own[0] in holding and flow.trails(own) and other[0] not in holding:
                        notes.append(f"{spread.label(other)}, which {relation.label} matches to {spread.label(own)}")
    return list(dict.fromkeys(notes))


def _holding(spread: Spread, relation_id: str, keys: list[ErasureKey], level: int, path: list[str]) -> Holding:
    relation = spread.relation(relation_id)
    kind, personal = relation.node.kind if relation else "table", list(spread.whole_flow.relations.get(relation_id, {}))
    return Holding(spread.label(relation_id), relation_id, kind, _action(relation), keys, personal, level, path)


def _action(relation: Target | None) -> str:
    # A snapshot that is built again loses everyone's history.
    if relation is None or relation.node.kind != "model":
        return "delete"
    if relation.node.materialized in ("view", "ephemeral"):
        return "none"
    is_refreshed_in_place = relation.node.materialized in ("materialized_view", "dynamic_table")
    if relation.node.keeps_rows or is_refreshed_in_place:
        # With this setting, dbt ignores --full-refresh.
        return "delete" if relation.node.config.get("full_refresh") is False else "full refresh"
    return "rebuild"


def _key(column: Column, found: Found, spread: Spread) -> ErasureKey:
    parts = found.lookup.parts(column[1]) if found.lookup else []
    texts = [spread.label(text) if kind == "relation" else ":key" if kind == "key" else text for kind, text in parts]
    via = spread.label(found.via) if found.via else None
    condition = "".join(texts) or None
    return ErasureKey(spread.label(column), found.how, via, found.entity, condition, found.in_others_rows, found.lookup)


def _path(column: Column, found: dict[Column, Found]) -> list[Column]:
    path = [column]
    while (via := found[path[-1]].via) is not None and via not in path:
        path.append(via)
    return path[::-1]
