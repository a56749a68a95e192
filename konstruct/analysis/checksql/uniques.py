"""Which columns tell a relation's rows apart, and which entity a column identifies."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from konstruct.analysis.checksql.catalog import Catalog
from konstruct.core.graph import Node
from konstruct.core.sql import terms
from konstruct.core.sql.checking.reading import relation_of
from konstruct.core.sql.terms import Term
from konstruct.core.sql.totals import values
from konstruct.core.sql.totals.context import NOTHING, Context, Kind, Place, Support
from konstruct.semantics.ontology import Relationship, keys

Keys = dict[frozenset[str], list[str]]  # the names in each key, and what shows it


class Uniques:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.graph, self.survey = catalog, catalog.graph, catalog.survey
        self.shown: dict[str, Keys] = {}
        self.guessed: dict[str, list[frozenset[str]]] = {}
        self.failed: dict[str, Keys] = {}  # the keys that the data broke
        self._entities: dict[str, set[str]] = {}  # by the root of a column
        self._links: dict[str, list[Relationship]] = {}  # likewise
        self._read_keys()
        for link in catalog.ontology.relationships:
            for own, to in link.pairs:
                self._links.setdefault(self.survey.root(own), []).append(link)
                for column in (own, to) if len(link.pairs) == 1 else ():
                    self._entities.setdefault(self.survey.root(column), set()).add(link.target)

    def _names(self, columns: tuple[str, ...]) -> frozenset[str]:
        return frozenset(self.graph.nodes[column].name for column in columns)

    def _read_keys(self) -> None:
        for relation, own in self.survey.uniques.items():
            self.shown[relation] = {self._names(key.columns): key.evidence for key in own.values()}
        for entity in self.catalog.ontology.entities:
            for key in entity.relation_keys:
                names, shown = self._names(key.columns), self.shown.setdefault(key.relation, {})
                if key.repeats:
                    shown.pop(names, None)
                    self.failed.setdefault(key.relation, {})[names] = [f"konstruct verify found {key.label} repeated"]
                elif key.is_shown_unique or key.basis == "declared":
                    shown.setdefault(names, key.evidence)
                else:
                    self.guessed.setdefault(key.relation, []).append(names)
                if len(own_columns := keys.unscoped(self.survey, key.columns)) == 1:
                    self._entities.setdefault(self.survey.root(own_columns[0]), set()).add(entity.name)
        for node in reversed(self.survey.relations):
            for names, evidence in list(self.shown.get(node.id, {}).items()):
                for relation, more in self._implied(node, names):
                    if more not in self.failed.get(relation, {}):
                        self.shown.setdefault(relation, {}).setdefault(more, evidence)

    def _implied(self, relation: Node, names: frozenset[str]) -> Iterator[tuple[str, frozenset[str]]]:
        """What a unique value is made from is unique too: beside it, and in a table that is handed on whole."""
        formulas = {c.name: self.catalog.composer.own(c) for c in self.graph.columns_of(relation.id)}
        key = [formula for name in names if (formula := formulas.get(name))]
        if len(key) < len(names) or relation.attrs.get("keeps_rows"):
            return
        over = self.catalog.composer.formulas_of(relation)[-1]
        read = [atom for formula in key for atom in values.atoms(formula)]
        if over.kind == terms.SCAN and read and all(atom.kind == terms.COLUMN for atom in read):
            yield over.text, frozenset(atom.text for atom in read)
        beside = {formula.digest: name for name, formula in formulas.items() if formula and name not in names}

        def is_beside(term: Term) -> bool:
            return term.digest in beside

        parts = [part for part in terms.walk(key, lambda t: () if is_beside(t) else values.operands(t)) if part.args]
        if any(map(is_beside, parts)) and not any(values.atoms(formula, is_beside) for formula in key):
            yield relation.id, frozenset(beside[part.digest] for part in parts if is_beside(part))

    def context(self, *, guessing: bool = False) -> Context:
        return Context(self.catalog.dialect, _Facts(self, guessing))

    def may_be_key(self, relation: str, columns: frozenset[str]) -> bool:
        """Going by names, where nothing shows it."""
        if relation not in self.graph.nodes or self.graph.nodes[relation].kind == "snapshot":
            return False
        if any(key <= columns for key in self.failed.get(relation, {})):
            return False
        known = [*self.shown.get(relation, {}), *self.guessed.get(relation, [])]
        if any(
            self._follows(relation, key - keys.SCOPES - columns, key & columns - keys.SCOPES)
            for key in known
            if key - keys.SCOPES
        ):
            return True
        found = (self.graph.column(relation, name) for name in columns)
        return not self.shown.get(relation) and any(c and keys.is_own_id(self.survey, c.id) for c in found)

    def _follows(self, relation: str, rest: frozenset[str], given: frozenset[str]) -> bool:
        """Whether the rest of a key is made from no more than the given part, as a week and a month are from a day."""

        def sources(names: frozenset[str]) -> set[tuple[str, str]]:
            columns = filter(None, (self.graph.column(relation, name) for name in names))
            return set(terms.columns_in(*(self.catalog.composed(self.catalog.term(column)) for column in columns)))

        is_derived = all("formula" in column.attrs for name in rest if (column := self.graph.column(relation, name)))
        return not rest or (bool(given) and is_derived and sources(rest) <= sources(given))

    def entities(self, column: Node) -> set[str]:
        """Those that its values identify, by a key, by a relationship, or else by its name."""
        if known := self._entities.get(self.survey.root(column.id)):
            return known
        thing = keys.identified(self.survey, column.id)
        entity = self.catalog.ontology.entity(thing) if thing else None
        return {entity.name} if entity else set()

    def links(self, column: Node) -> list[Relationship]:
        """The relationships in which its values refer to a key."""
        return self._links.get(self.survey.root(column.id), [])

    def evidence(self, relation: str) -> list[str]:
        own = [*self.failed.get(relation, {}).values(), *list(self.shown.get(relation, {}).values())[:1]]
        return [evidence for key in own for evidence in key[:1]]


@dataclass
class _Facts:
    uniques: Uniques
    is_guessing: bool

    def unique(self, relation: str, columns: frozenset[str]) -> Support | None:
        relation = relation_of(relation)
        is_shown = any(key <= columns for key in self.uniques.shown.get(relation, {}))
        return NOTHING if is_shown or (self.is_guessing and self.uniques.may_be_key(relation, columns)) else None

    def not_null(self, relation: str, column: str) -> Support | None:
        return None

    def included(self, child: Place, parent: Place) -> Support | None:
        return None

    def kind(self, relation: str, column: str) -> Kind:
        return Kind()
