"""What a reading takes from outside the tree. Both sides of a comparison get the same."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Columns = dict[str, str | None]  # name, as the warehouse spells it, to type


@dataclass
class CompiledNode:
    """What dbt made of one node."""

    source: str  # the digest of the file's text at the time
    sql: str | None
    relation: tuple[str | None, str | None, str]
    parents: list[str]


@dataclass
class Evidence:
    """What dbt's manifest and catalog add to the files."""

    dbt_version: str = ""
    adapter: str | None = None
    generated_at: str = ""
    columns: dict[str, Columns] = field(default_factory=dict)  # by node id
    macros: dict[str, str] = field(default_factory=dict)  # the adapter's own, by name
    compiled: dict[str, CompiledNode] = field(default_factory=dict)


@dataclass
class Settings:
    """How to read one dbt project."""

    target: dict[str, Any]  # what templates know as `target`
    dialect: str
    vars: dict[str, Any] = field(default_factory=dict)  # as if given with --vars
    env: dict[str, str] = field(default_factory=dict)
    disk: Path | None = None  # the repository on disk, where installed packages are
    trusted: bool = False  # whether a package may lie outside it
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def adapter(self) -> str:
        return str(self.target["type"])


@dataclass(frozen=True)
class Fault:
    """Something wrong with an input file."""

    message: str
    path: str | None = None
    line: int | None = None
    remedy: str = ""
    kind: Literal["unreadable", "duplicate", "not installed"] = "unreadable"
