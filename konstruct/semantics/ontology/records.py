"""The ontology, its entities and its relationships."""

from __future__ import annotations

from dataclasses import dataclass, field

from konstruct.core.graph import Graph, Node
from konstruct.core.result import Record
from konstruct.semantics.ontology.nouns import matching_form


@dataclass
class Key:
    """The columns that tell one relation's rows apart."""

    relation: str  # its id
    columns: tuple[str, ...]  # their ids
    label: str  # `customers.customer_id`, or `lines.(order_id, position)`
    basis: str  # declared, proved (by the SQL) or inferred
    evidence: list[str] = field(default_factory=list)
    promises_unique: bool = False  # whether the project says that a repeated value is an error
    promises_values: bool = False  # and a NULL


@dataclass
class Entity(Record):
    """A business object, such as a customer or an order."""

    name: str
    key: str  # the commonest name of its key column; a key of several columns lists them
    keys: list[str] = field(default_factory=list)
    relations: list[str] = field(default_factory=list)  # those with one row for each instance
    evidence: list[str] = field(default_factory=list)
    term: str | None = None
    description: str | None = None
    confidence: str = "inferred"  # verified, declared or inferred
    check: str | None = None  # confirmed or failed
    key_ids: list[str] = field(default_factory=list)
    unique_ids: list[str] = field(default_factory=list)  # the key columns that a test or constraint holds unique
    relation_keys: list[Key] = field(default_factory=list)  # what `keys` names, in the same order

    _unlisted = ("key_ids", "unique_ids", "relation_keys")


@dataclass
class Relationship(Record):
    """One entity referring to another. An end whose relation has no key goes by that relation's name."""

    source: str
    target: str
    via: str
    cardinality: str | None = None  # many-to-one or one-to-one; None when the target is not known to be unique
    tested: bool = False
    evidence: list[str] = field(default_factory=list)
    confidence: str = "inferred"
    check: str | None = None
    columns: tuple[str, str] | None = None  # the first of `pairs`
    pairs: list[tuple[str, str]] = field(default_factory=list)  # the ids of each referring column and its key column
    promises_match: bool = False  # whether the project says that a value missing from the key is an error

    _unlisted = ("columns", "pairs", "promises_match")


@dataclass
class Ontology(Record):
    """Entities and relationships, derived from one graph."""

    entities: list[Entity] = field(default_factory=list)
    relationships: list[Relationship] = field(default_factory=list, kw_only=True)
    unique_ids: frozenset[str] = field(default=frozenset(), kw_only=True)  # held unique by a test or a constraint

    _unlisted = ("unique_ids",)

    def entity(self, name: str) -> Entity | None:
        """By its name or its term's, whatever the case and spacing. A plural finds the singular."""
        exact = (entity for entity in self.entities if name in (entity.name, entity.term))
        wanted = matching_form(name)
        close = (e for e in self.entities if wanted in (matching_form(e.name), matching_form(e.term or e.name)))
        return next(exact, None) or next(close, None)

    def entity_of(self, graph: Graph, relation: Node | str) -> Entity | None:
        """The entity of which a relation, given as a node, an id or a name, holds one row each."""
        ids = {node.id for node in graph.resolve(relation)} if isinstance(relation, str) else {relation.id}
        return next((e for e in self.entities if any(key.relation in ids for key in e.relation_keys)), None)
