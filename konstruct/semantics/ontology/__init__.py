"""The business objects of a project, their keys, and how they refer to each other."""

from konstruct.semantics.ontology.deriving import derive
from konstruct.semantics.ontology.marks import mark
from konstruct.semantics.ontology.records import Entity, Key, Ontology, Relationship

__all__ = ["Entity", "Key", "Ontology", "Relationship", "derive", "mark"]
