"""Nodes, edges and the steps of a walk."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

NodeKind = Literal["source", "table", "column", "model", "seed", "snapshot", "dag", "task", "test", "exposure", "term"]
EdgeKind = Literal["contains", "feeds", "derived_from", "runs", "precedes", "tests", "defines", "relates_to"]

# When several nodes describe one warehouse relation, SQL that names it means the first of these.
RELATION_PRIORITY = ("model", "snapshot", "seed", "source", "table")
RELATION_KINDS = frozenset(RELATION_PRIORITY)
OPTIONAL_FIELDS = ("parent", "relation", "description", "data_type", "path")


# Node and Edge spell out `__init__`, because a `__post_init__` would also run for each one read from graph.json.
@dataclass(slots=True, init=False)
class Node:
    id: str  # `model.shop.orders`, or `model.shop.orders#amount` for a column
    kind: NodeKind
    name: str
    parent: str | None = None  # a column's relation
    relation: str | None = None  # a relation's warehouse name, in lower case
    description: str | None = None
    data_type: str | None = None
    path: str | None = None
    origins: list[str] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)

    def __init__(
        self,
        id: str,
        kind: NodeKind,
        name: str,
        parent: str | None = None,
        relation: str | None = None,
        description: str | None = None,
        data_type: str | None = None,
        path: str | None = None,
        origins: list[str] | None = None,
        attrs: dict[str, Any] | None = None,
    ) -> None:
        self.id, self.kind, self.name, self.parent, self.relation = id, kind, name, parent, relation
        self.description, self.data_type, self.path = description, data_type, path
        self.origins, self.attrs = origins or [], attrs or {}

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = {"id": self.id, "kind": self.kind, "name": self.name}
        for name in OPTIONAL_FIELDS:
            if (value := getattr(self, name)) is not None:
                data[name] = value
        data["origins"] = self.origins
        if self.attrs:
            data["attrs"] = self.attrs
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Node:
        return msgspec.convert(data, cls)


@dataclass(slots=True, init=False)
class Edge:
    source: str
    target: str
    kind: EdgeKind
    attrs: dict[str, Any] = field(default_factory=dict)

    def __init__(self, source: str, target: str, kind: EdgeKind, attrs: dict[str, Any] | None = None) -> None:
        self.source, self.target, self.kind, self.attrs = source, target, kind, attrs or {}

    @property
    def key(self) -> tuple[str, str, str]:
        return self.source, self.target, self.kind

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = {"source": self.source, "target": self.target, "kind": self.kind}
        if self.attrs:
            data["attrs"] = self.attrs
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Edge:
        return msgspec.convert(data, cls)


@dataclass(slots=True)
class Step:
    """A node that a walk reached, and how."""

    node: Node
    depth: int
    via: Edge | None
    previous: str | None


def column_id(relation_id: str, name: str) -> str:
    return f"{relation_id}#{name}"
