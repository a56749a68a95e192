"""A business term, wherever it was written down."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import msgspec

from konstruct.core.errors import located
from konstruct.core.graph.business import name_key as name_key

KINDS = ("entity", "measure", "term")

_SQL_TOKEN = re.compile(r"""--[^\n]*|'(?:[^'\\]|''|\\.)*'|"[^"]*"|[\w.]+|[<>=!|:]+|\S""")


@dataclass
class Owner:
    name: str
    role: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.role})" if self.role else self.name


@dataclass
class Term:
    name: str
    definition: str
    path: str
    line: int  # 0 for a concept of a vocabulary
    synonyms: list[str] = field(default_factory=list)
    owner: Owner | None = None
    status: str = "draft"
    approved: str | None = None  # YYYY-MM-DD
    grain: str | None = None
    columns: list[str] = field(default_factory=list)  # columns or relations, as written
    filters: list[str] = field(default_factory=list)  # SQL conditions that any answer must apply
    unit: str | None = None
    currency: str | None = None
    related: list[str] = field(default_factory=list)
    broader: list[str] = field(default_factory=list)
    exceptions: str | None = None
    kind: str | None = None
    iri: str | None = None
    sensitivity: str | None = None

    @property
    def where(self) -> str:
        """`path:line`, or the file and IRI of a vocabulary's concept."""
        return place_of(self.path, self.line, self.iri)

    @property
    def slug(self) -> str:
        return re.sub(r"[\W_]+", "_", self.name.casefold()).strip("_") or "unnamed"

    @property
    def names(self) -> list[str]:
        return [self.name, *self.synonyms]

    def meaning(self) -> dict[str, Any]:
        """The fields that say what the term means, without what only says how they were typed."""
        return {
            "definition": one_line(self.definition),
            "grain": one_line(self.grain) or None,
            "columns": sorted({column.strip().lower() for column in self.columns}),
            "filters": sorted({plain_sql(condition) for condition in self.filters}),
            "unit": one_line(self.unit) or None,
            "currency": one_line(self.currency).upper() or None,
            "exceptions": one_line(self.exceptions) or None,
        }

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Term:
        return msgspec.convert(data, cls)


@dataclass
class TermFile:
    """What one definitions file holds."""

    terms: list[Term] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    failure: str | None = None  # the problem that keeps the file from loading; `terms` is then what could be saved
    is_dbt_properties: bool = False


def place_of(path: str | None, line: int | None, iri: str | None) -> str:
    return f"{path} ({iri})" if iri and not line else located(path, line)


def one_line(text: str | None) -> str:
    return " ".join(unicodedata.normalize("NFC", text or "").split())


def by_name(terms: Iterable[Term]) -> dict[str, list[Term]]:
    """The terms under the key of each of their names. One that has it as its own name comes first."""
    terms = list(terms)
    found: dict[str, list[Term]] = {}
    for term in terms:
        found.setdefault(name_key(term.name), []).append(term)
    for term in terms:
        for key in dict.fromkeys(map(name_key, term.synonyms)):
            if key != name_key(term.name):
                found.setdefault(key, []).append(term)
    return found


def plain_sql(condition: str) -> str:
    """A condition without its spacing, comments and letter case, and with no need of a parser."""
    tokens = (token for token in _SQL_TOKEN.findall(condition) if not token.startswith("--"))
    # Some warehouses read double quotes as a string, so those keep their case as well.
    return " ".join(token if token[0] in "'\"" else token.lower().replace("!=", "<>") for token in tokens)
