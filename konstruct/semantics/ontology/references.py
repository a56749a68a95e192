"""Which columns refer to which, by the project's word or by its joins."""

from __future__ import annotations

from dataclasses import replace

from konstruct.core.names import joined
from konstruct.semantics.ontology import keys
from konstruct.semantics.ontology.keys import Holding
from konstruct.semantics.ontology.promises import Columns, Reference
from konstruct.semantics.ontology.survey import Survey


def references_of(survey: Survey, holdings: dict[str, Holding]) -> list[Reference]:
    """One for each pair of ends, with all that speaks for it."""
    found: dict[frozenset[tuple[str, str]], Reference] = {}
    for new in survey.promises.references:
        known = found.setdefault(frozenset(zip(new.columns, new.to, strict=True)), replace(new, evidence=[]))
        known.evidence += new.evidence
        known.is_strict |= new.is_strict
        known.is_declared |= new.is_declared
        known.is_tested |= new.is_tested
    by_ends: dict[frozenset[tuple[str, str]], list[tuple[Reference, str]]] = {}
    details = _details(survey, holdings)
    for join in survey.joins:
        ways = [_onto_key(survey, holdings, a, b) for a, b in ((join.left, join.right), (join.right, join.left))]
        # Where each side is its own relation's key, nothing says which of them refers to the other.
        if all(ways):
            ways = [way for way in ways if way and _is_borrowed(survey, way.columns, way.to)]
            # Totals by order that are joined to orders show that the rows which were totalled refer to orders.
            grouped = [(way, details.get(survey.root(way.columns[0]))) for way in ways if way and len(way.columns) == 1]
            ways += [Reference((column,), way.to) for way, column in grouped if column]
        for way in filter(None, ways):
            ends = frozenset(zip(way.columns, keys.unscoped(survey, way.to), strict=False))
            by_ends.setdefault(ends, []).append((way, join.model))
    for ends, joins in by_ends.items():
        # A join that leaves out the key's scope is still along the same relationship.
        way = max((way for way, _ in joins), key=lambda way: len(way.to))
        known = found.get(ends) or found.setdefault(frozenset(zip(way.columns, way.to, strict=True)), way)
        known.evidence.append(f"a join in {joined(sorted({model for _, model in joins}), 3)}")
    return [reference for reference in found.values() if reference.columns != reference.to]


def _details(survey: Survey, holdings: dict[str, Holding]) -> dict[str, str]:
    """By its root, the first column that carries a value beside its relation's key."""
    found: dict[str, str] = {}
    for relation, holding in holdings.items():
        for column in survey.graph.columns_of(relation):
            if (column.id,) not in (holding.key.columns, *holding.others):
                found.setdefault(survey.root(column.id), column.id)
    return found


def _is_borrowed(survey: Survey, columns: Columns, to: Columns) -> bool:
    def is_own(key: Columns) -> bool:
        return any(keys.is_own_id(survey, root) for root in keys.domain_of(survey, key))

    return is_own(to) and not is_own(columns)


def _onto_key(survey: Survey, holdings: dict[str, Holding], columns: Columns, to: Columns) -> Reference | None:
    """The part of a join that matches a key of the relation that `to` is in."""
    matched, relation = dict(zip(to, columns, strict=True)), survey.owner(to[0])
    if holding := holdings.get(relation.id):
        candidates = [holding.key.columns, *holding.others]
    elif relation.kind == "snapshot" or len(keys.unscoped(survey, to)) > 1:
        candidates = []
    else:
        candidates = [to] if keys.is_own_id(survey, keys.unscoped(survey, to)[0]) else []
    for key in candidates:
        if matched.keys() >= set(needed := keys.unscoped(survey, key)):
            used = tuple(dict.fromkeys([*needed, *(column for column in key if column in matched)]))
            return Reference(tuple(matched[column] for column in used), used)
    return None


def add_guessed_keys(survey: Survey, holdings: dict[str, Holding], references: list[Reference]) -> dict[str, Holding]:
    """Gives each end that has no key the one that its names suggest.

    Where that column is carried from or to a better known key, it is returned instead, only to name the end.
    """
    known = {holding.domain for holding in holdings.values()}
    namesakes = {}
    ends = {survey.owner(end[0]).id: end for found in references for end in (found.columns, found.to)}
    targets = {survey.owner(found.to[0]).id: found.to for found in references}
    for relation, end in (ends | targets).items():
        columns = [*end, *(column.id for column in survey.graph.columns_of(relation))]
        own = next((column for column in columns if keys.is_own_id(survey, column)), None)
        if relation not in holdings and own:
            holding = keys.guessed(survey, own)
            if holding.domain in known or survey.graph.nodes[relation].kind == "snapshot":
                namesakes[relation] = holding
            else:
                holdings[relation] = holding
    return namesakes
