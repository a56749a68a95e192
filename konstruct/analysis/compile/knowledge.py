"""What a graph shows of its relations: which hold the same entity, and what is certainly unique in each."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from konstruct.analysis.compile.results import Fact
from konstruct.core.graph import Graph, Node
from konstruct.core.sql.terms import STAR
from konstruct.semantics.composing import composer_of
from konstruct.semantics.ontology import Entity, Key, kept_with, keys, ontology_of
from konstruct.semantics.ontology.promises import Columns, Promises, Unique, promises_of
from konstruct.semantics.ontology.survey import survey_of
from konstruct.semantics.world.metrics import dialect_of

# Other warehouses record a primary key, and accept rows that break it.
_ENFORCING = ("duckdb", "postgres")
_CONFIRMED = "konstruct verify confirmed it"


class Knowledge:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.ontology = graph, ontology_of(graph)
        self.entities: dict[str, Entity] = {}  # by relation, as are the keys
        self.keys: dict[str, Key] = {}
        for entity in self.ontology.entities:
            for key in entity.relation_keys:
                self.entities[key.relation], self.keys[key.relation] = entity, key
        # The SQL proves keys from its parents', so a survey that starts from fewer promises proves only what holds.
        self.survey = survey_of(graph, self._kept_promises())
        self.depth = {relation.id: position for position, relation in enumerate(self.survey.relations)}
        pairs = [pair for link in self.ontology.relationships for pair in link.pairs]
        pairs += [pair for join in self.survey.joins for pair in zip(join.left, join.right, strict=True)]
        self._matched = {frozenset(map(self.survey.root, pair)) for pair in pairs}

    def _kept_promises(self) -> Promises:
        promises = promises_of(self.graph)
        for relation, own in promises.uniques.items():
            attrs = self.graph.nodes[relation].attrs
            is_table = attrs.get("contract") and attrs.get("materialized") in ("table", "incremental")
            is_enforced = is_table and dialect_of(self.graph) in _ENFORCING
            for columns, unique in list(own.items()):
                held = [
                    e for e in unique.evidence if e.startswith("the test ") or (is_enforced and " constraint " in e)
                ]
                own[columns] = replace(unique, evidence=held)
                if not held:
                    del own[columns]
        confirmed = [key.columns for key in self.keys.values() if key.check == "confirmed"]
        links = [link for link in self.ontology.relationships if link.check == "confirmed"]
        for found in dict.fromkeys([*confirmed, *(tuple(to for _, to in link.pairs) for link in links)]):
            own = promises.uniques.setdefault(str(self.graph.nodes[found[0]].parent), {})
            own.setdefault(frozenset(found), Unique(found)).evidence.append(_CONFIRMED)
        for key in (key for key in self.keys.values() if key.repeats):
            promises.uniques.get(key.relation, {}).pop(frozenset(key.columns), None)
        return promises

    def owner(self, column: str) -> str:
        return self.survey.owner(column).id

    def label(self, node_id: str) -> str:
        return self.graph.label(self.graph.nodes[node_id])

    def name(self, node_id: str) -> str:
        return self.graph.nodes[node_id].name

    def thing(self, relation: str) -> str:
        """What one of its rows is."""
        entity = self.entities.get(relation)
        return entity.name if entity else self.label(relation)

    def family(self, relation: str) -> list[str]:
        """The relations of its entity, parents first: a later one may have lost rows to a filter."""
        entity = self.entities.get(relation)
        return (
            sorted((key.relation for key in entity.relation_keys), key=self.depth.__getitem__) if entity else [relation]
        )

    def columns(self, relation: str) -> list[Node]:
        return [column for column in self.graph.columns_of(relation) if column.name != STAR]

    def column(self, relation: str, name: str) -> Node | None:
        alike = (column for column in self.columns(relation) if column.name.strip('"').lower() == name.lower())
        return (self.graph.column(relation, name) if name != STAR else None) or next(alike, None)

    def is_copy(self, column: str, of: str) -> bool:
        """Whether a column has its values, unchanged, from another."""
        upstream = (node.id for node in composer_of(self.graph).upstream(self.graph.nodes[column]))
        return self.survey.root(column) == self.survey.root(of) and of in upstream

    def uniques(self, relation: str) -> list[Unique]:
        key = self.keys.get(relation)
        found = self.survey.uniques.get(relation, {}).values()
        return [unique for unique in found if not (key and key.repeats and set(unique.columns) <= set(key.columns))]

    def key_fact(self, relation: str, columns: Collection[str]) -> Fact | None:
        """What shows that no two rows share the values of these columns."""
        found = [unique for unique in self.uniques(relation) if set(unique.columns) <= set(columns)]
        if not found:
            return None
        unique = max(found, key=lambda unique: (_CONFIRMED in unique.evidence, unique.is_declared))
        is_confirmed = _CONFIRMED in unique.evidence
        # A key that the SQL proves is as declared as the entity whose key it carries.
        is_declared = unique.is_declared or (
            relation in self.entities and self.entities[relation].confidence != "inferred"
        )
        confidence = "verified" if is_confirmed else "declared" if is_declared else "inferred"
        check = "confirmed" if is_confirmed else None
        return Fact("key", self.survey.label(unique.columns), confidence, check, list(unique.evidence))

    def same_key(self, columns: Columns, other: str) -> Columns | None:
        """If `columns` are their relation's key, those that hold the same values in another relation of its entity."""
        own, theirs = self.keys.get(self.owner(columns[0])), self.keys.get(other)
        if own is None or theirs is None or not set(keys.unscoped(self.survey, own.columns)) <= set(columns):
            return None
        found = []
        for root in map(self.survey.root, columns):
            roots = dict(zip(theirs.columns, theirs.roots, strict=True))
            alike = [c for c in roots if roots[c] == root] or [c for c in roots if {root, roots[c]} in self._matched]
            # One table may be keyed by an id, and another by its hash.
            if len(alike) != 1:
                return None
            found += alike
        return tuple(found)


def knowledge_of(graph: Graph) -> Knowledge:
    return kept_with(graph, "compile", Knowledge)
