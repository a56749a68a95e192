"""Chooses each relation's key: of all that is unique in it, the columns that say what a row is."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from konstruct.core.graph import Node, business
from konstruct.semantics.declared import DBT, OSSIE, PACK, DeclaredKey
from konstruct.semantics.ontology import nouns
from konstruct.semantics.ontology.promises import Columns, Unique
from konstruct.semantics.ontology.records import Key
from konstruct.semantics.ontology.survey import Survey

# These say whose rows they are, in a table that holds several databases' rows, and not what the rows are.
SCOPES = frozenset({"source_relation", "_dbt_source_relation", "tenant_id"})
VALIDITY = re.compile(r"(^|_)(valid|effective)_(from|start)")
_MOST_IN_A_NAME = 2
_GRAIN = re.compile(r"(?:(?:one|1|a) (?:\w+ )?(?:per|for each|for every) |per |each )?(.+?)\.?", re.I)


@dataclass
class Holding:
    """A relation with one row for each of something."""

    key: Key
    name: str  # what that is, going by this relation alone
    domain: Columns  # the roots of its key; the same wherever the key is carried
    term: Node | None = None
    others: list[Columns] = field(default_factory=list)  # more keys for the same thing, such as a natural one
    given_name: str | None = None  # what a semantic model calls it


def subject(relation: Node) -> str:
    return nouns.relation_noun(relation.name)


def thing_in_grain(grain: str) -> str | None:
    """`customer` for `one row per customer`."""
    found = _GRAIN.fullmatch(" ".join(grain.split()))
    return found[1] if found else None


def unscoped(survey: Survey, columns: Columns) -> Columns:
    return tuple(column for column in columns if survey.graph.nodes[column].name not in SCOPES) or columns


def domain_of(survey: Survey, columns: Columns) -> Columns:
    return tuple(sorted(map(survey.root, unscoped(survey, columns))))


def identified(survey: Survey, column: str) -> str | None:
    return nouns.identified(survey.graph.nodes[column].name, subject(survey.owner(column)))


def is_own_id(survey: Survey, column: str) -> bool:
    """Whether its name says that it identifies the rows of its own relation."""
    thing = identified(survey, column)
    return thing is not None and nouns.is_about(subject(survey.owner(column)), thing)


def holdings_of(survey: Survey) -> dict[str, Holding]:
    """By relation id, parents first."""
    chooser = _Chooser(survey)
    found = {relation.id: chooser.choose(relation) for relation in survey.relations}
    return {relation: holding for relation, holding in found.items() if holding}


def guessed(survey: Survey, column: str) -> Holding:
    """A key that only its name speaks for."""
    relation = survey.owner(column).id
    columns = tuple(dict.fromkeys([column, *(c.id for c in survey.graph.columns_of(relation) if c.name in SCOPES)]))
    key = Key(relation, columns, survey.label(columns), "inferred", [f"the name of {survey.label((column,))}"])
    key.roots = tuple(map(survey.root, columns))
    return Holding(key, str(identified(survey, column)), domain_of(survey, (column,)))


class _Chooser:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.graph = survey, survey.graph
        self.referring = {domain_of(survey, found.columns) for found in survey.promises.references}
        self.referred_to = {domain_of(survey, found.to) for found in survey.promises.references}
        self.domains: set[Columns] = set()  # those of the keys chosen so far
        self.terms: dict[str, list[tuple[Node, Node]]] = {}  # by relation: each term, and what it is bound to there
        for term in business.all_terms(self.graph):
            for node in business.bound_to(self.graph, term) if term.attrs.get("status") != "retired" else []:
                self.terms.setdefault(node.parent or node.id, []).append((term, node))

    def choose(self, relation: Node) -> Holding | None:
        survey = self.survey
        uniques = survey.uniques.get(relation.id, {})
        least = [unique for key, unique in uniques.items() if not any(other < key for other in uniques)]
        ranked = sorted(filter(self._may_be_key, least), key=self._rank)
        term, columns = self._of_entity_term(relation, ranked)
        grains = self._of_grains(relation)
        named = survey.promises.named.get(relation.id, [])
        for guess in (key for key in named if key.source == PACK):
            grains.setdefault(tuple(guess.columns), []).append(guess.evidence)
        columns = columns or next(iter([*(unique.columns for unique in ranked), *grains]), ())
        if not columns:
            return None
        unique = uniques.get(frozenset(columns), Unique(columns))
        basis = "declared" if unique.is_declared or term else "proved" if unique.evidence else "inferred"
        evidence = [*unique.evidence, *([f"the term '{term.name}'"] if term else []), *grains.get(columns, [])]
        key = Key(relation.id, columns, survey.label(columns), basis, evidence)
        key.promises_unique, key.has_proof = unique.is_strict, bool(unique.evidence)
        key.roots = tuple(map(survey.root, columns))
        key.promises_values = survey.promises.never_null.issuperset(columns)
        name = self._name(columns)
        others = [other.columns for other in ranked if other.columns != columns and self._name(other.columns) == name]
        holding = Holding(key, name, domain_of(survey, columns), term, others)
        given = (self._given_name(own, name) for own in named if set(own.columns) == set(columns))
        holding.given_name = next(filter(None, given), None)
        holding.name = holding.given_name or name
        if not others and self._lists_versions(relation, holding):
            holding.name += "_version"
        self.domains.add(holding.domain)
        return holding

    def _given_name(self, key: DeclaredKey, own: str) -> str | None:
        """A dataset is named for its table, which `customer_ltv` shows to be no better a name than its key's."""
        column = key.columns[0]
        if key.entity and key.source == DBT:
            return nouns.identified(key.entity, subject(self.survey.owner(column))) or nouns.noun(key.entity)
        listed = nouns.relation_noun(key.entity) if key.entity and key.source == OSSIE else None
        is_better = listed and (nouns.is_about(own, listed) or not identified(self.survey, column))
        return listed if is_better and listed != own else None

    def _may_be_key(self, unique: Unique) -> bool:
        columns, domain = unscoped(self.survey, unique.columns), domain_of(self.survey, unique.columns)
        if unique.is_primary or domain in self.domains or domain in self.referred_to:
            return True
        # Every report groups by something, which does not make that a business object.
        return unique.is_declared if len(columns) > 1 else identified(self.survey, columns[0]) is not None

    def _rank(self, unique: Unique) -> tuple[object, ...]:
        columns, domain = unscoped(self.survey, unique.columns), domain_of(self.survey, unique.columns)
        is_own = len(columns) == 1 and is_own_id(self.survey, columns[0])
        is_foreign = not is_own and domain in self.referring
        is_named = len(columns) == 1 and identified(self.survey, columns[0]) is not None
        is_carried = domain in self.domains
        wishes = (unique.is_primary, is_own, not is_foreign, is_carried, is_named, unique.is_declared)
        return *(not wish for wish in wishes), len(unique.columns)

    def _name(self, key: Columns) -> str:
        columns, listed = unscoped(self.survey, key), subject(self.survey.owner(key[0]))
        if len(columns) == 1:
            return identified(self.survey, columns[0]) or listed
        rest = [self.graph.nodes[c].name for c in columns if identified(self.survey, c) != listed]
        if len(rest) in (0, len(columns)):
            return listed
        # With (customer_id, month) as its key, a row of `customers` is no customer.
        if any(map(VALIDITY.search, rest)):
            return f"{listed}_version"
        return nouns.noun(" ".join([listed, *rest])) if len(rest) <= _MOST_IN_A_NAME else f"{listed}_detail"

    def _lists_versions(self, relation: Node, holding: Holding) -> bool:
        """Whether it keeps history, under a key made for each version of a row."""
        key = unscoped(self.survey, holding.key.columns)
        if len(key) > 1 or not self.graph.built(self.survey.owner(holding.domain[0])):
            return False
        columns = self.graph.columns_of(relation.id)
        return any(VALIDITY.search(column.name) for column in columns) and any(
            column.id not in key and identified(self.survey, column.id) == holding.name for column in columns
        )

    def _identifier(self, relation: Node, thing: str) -> Columns | None:
        wanted = nouns.matching_form(thing)
        named = (
            c.id
            for c in self.graph.columns_of(relation.id)
            if (of := identified(self.survey, c.id)) and nouns.matching_form(of) == wanted
        )
        return next(((column,) for column in named), None)

    def _of_entity_term(self, relation: Node, ranked: list[Unique]) -> tuple[Node | None, Columns | None]:
        for term, node in self.terms.get(relation.id, []):
            if term.attrs.get("kind") != "entity":
                continue
            named = self._identifier(relation, term.name)
            if node is relation:
                is_better = named is not None and (not ranked or self.survey.is_unique(named))
                own = [(c.id,) for c in self.graph.columns_of(relation.id) if is_own_id(self.survey, c.id)]
                if columns := named if is_better else next(iter([*(u.columns for u in ranked), *own]), None):
                    return term, columns
            elif self._is_meant_as_key(term, node, ranked):
                return term, (node.id,)
        return None, None

    def _is_meant_as_key(self, term: Node, column: Node, ranked: list[Unique]) -> bool:
        """A term may also be bound to the columns that refer to its entity, and to those that describe it."""
        survey = self.survey
        if is_own_id(survey, column.id):
            return not ranked or survey.is_unique((column.id,))
        if ranked:
            return ranked[0].columns == (column.id,)
        identifiers = [c.id for c in self.graph.columns_of(str(column.parent)) if identified(survey, c.id)]
        if any(is_own_id(survey, other) for other in identifiers):
            return False
        others = [other for other in business.bound_to(self.graph, term) if other is not column]
        if not others or nouns.is_about(subject(survey.owner(column.id)), nouns.noun(term.name)):
            return not others or column.id in identifiers
        has_a_home = any(o.kind != "column" or is_own_id(survey, o.id) or survey.is_unique((o.id,)) for o in others)
        return identifiers == [column.id] and not has_a_home

    def _of_grains(self, relation: Node) -> dict[Columns, list[str]]:
        found: dict[Columns, list[str]] = {}
        for term, _ in self.terms.get(relation.id, []):
            thing = thing_in_grain(term.attrs.get("grain", ""))
            if thing and (columns := self._identifier(relation, thing)):
                evidence = f"the grain of '{term.name}'"
                found[columns] = list(dict.fromkeys([*found.get(columns, []), evidence]))
        return found
