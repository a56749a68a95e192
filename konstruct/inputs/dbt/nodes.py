"""A dbt project's nodes, and what reading each one found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from konstruct.core.sql.records import Problem, Shape
from konstruct.inputs.dbt.packages import Package
from konstruct.inputs.dbt.properties import Entry, TestSpec
from konstruct.inputs.dbt.settings import Fault

Kind = Literal["model", "seed", "snapshot", "source", "test", "unit_test", "exposure"]
Status = Literal["exact", "partial", "opaque"]
RelationName = tuple[str | None, str | None, str]  # database, schema, identifier

RELATION_KINDS = ("model", "seed", "snapshot", "source")


@dataclass(frozen=True, slots=True)
class Ref:
    """A call of `ref` or `source`, as written."""

    name: str
    package: str = ""
    version: str = ""
    source: str = ""  # the source's name, for a call of `source`

    def __str__(self) -> str:
        if self.source:
            return f"{self.source}.{self.name}"
        return ".".join(filter(None, (self.package, self.name, self.version and f"v{self.version}")))


@dataclass(slots=True, eq=False)
class DbtNode:
    id: str
    kind: Kind
    name: str
    label: str
    package: Package
    path: str
    fqn: list[str]
    content: str = ""  # the content id of its code or data
    code: str | None = None  # its template, when that is not the whole of `path`
    first_line: int = 1
    entry: Entry | None = None
    entry_path: str | None = None
    test: TestSpec | None = None
    tested: DbtNode | None = None  # the relation that a generic test is declared on
    config: dict[str, Any] = field(default_factory=dict)
    relation: RelationName | None = None
    enabled: bool = True
    refs: list[Ref] = field(default_factory=list)  # those that parsing found

    @property
    def version(self) -> str:
        return str(self.entry.extra.get("version", "")) if self.entry else ""

    @property
    def materialized(self) -> str:
        return str(self.config.get("materialized") or ("view" if self.kind == "model" else self.kind))

    def source_text(self) -> str:
        return self.package.tree.text(self.path) if self.code is None else self.code


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that a reading could not work out."""

    reason: str
    remedy: str
    blind: bool = True  # whether an edit could hide behind it


@dataclass(slots=True)
class Outcome:
    """What reading one node found. It is small: the analyses stay in the cache under their keys."""

    shape: Shape
    analyses: list[str] = field(default_factory=list)  # a full build's, then an incremental run's
    signature: str = ""  # a digest of what the analyses say
    parents: list[str] = field(default_factory=list)
    lost: list[Ref] = field(default_factory=list)  # refs that name nothing, or something disabled
    problems: list[Problem] = field(default_factory=list)  # with lines of the source file
    gaps: list[Gap] = field(default_factory=list)
    failure: Fault | None = None
    inputs: dict[str, str] = field(default_factory=dict)  # each macro, var and setting used, with a digest of it

    @property
    def is_blind(self) -> bool:
        """Whether an edit could change the node's meaning without changing its analysis."""
        return any(gap.blind for gap in self.gaps)

    @property
    def status(self) -> Status:
        if self.failure is not None:
            return "opaque"
        return "partial" if self.gaps or self.shape.open else "exact"
