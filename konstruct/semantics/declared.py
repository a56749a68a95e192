"""What a semantic layer, an Ossie model or an ontology pack says of a project, in one form that the graph keeps."""

from __future__ import annotations

from dataclasses import dataclass, field

import msgspec

from konstruct.core.graph import Graph

KEY = "declared"
DBT = "dbt semantic layer"
OSSIE = "ossie"
PACK = "ontology pack"  # the one source that only guesses, by names


@dataclass
class DeclaredKey:
    columns: list[str]  # ids, all of one relation
    evidence: str
    source: str  # dbt semantic layer, ossie or ontology pack
    entity: str | None = None  # what it calls one row
    is_primary: bool = True


@dataclass
class DeclaredLink:
    columns: list[str]  # ids
    to: list[str]
    evidence: str
    source: str


@dataclass
class DeclaredMetric:
    name: str
    source: str
    path: str | None = None  # with the line
    definition: str | None = None
    synonyms: list[str] = field(default_factory=list)
    relation: str | None = None  # the id of the relation that it aggregates
    # SQL. With a relation it aggregates that one's bare columns; with `inputs` it combines those names.
    expression: str | None = None
    inputs: dict[str, str] = field(default_factory=dict)  # a name in the expression, and the metric that it stands for
    columns: list[str] = field(default_factory=list)  # the ids of those that it reads
    filters: list[str] = field(default_factory=list)  # as written
    conditions: list[str] = field(default_factory=list)  # the same as SQL over `relation.column`, by label
    # With `inputs` it has no conditions of its own: each input already has them.
    time: str | None = None  # the id of the column that dates it
    computed_time: str | None = None  # or the SQL that does, over its relation's bare columns
    additive: bool | None = None  # where its definition says so
    unit: str | None = None
    unsupported: str | None = None  # why no query can be written for it, as for a cumulative metric
    written: str | None = None  # its formula as its file has it, where that differs from `expression`
    is_part: bool = False  # it is only there for another's `inputs` to name, and is not listed
    # One with no SQL is compared by these: all that it says of itself, and what it uses that does have SQL.
    in_words: str | None = None
    uses: list[DeclaredMetric] = field(default_factory=list)


@dataclass
class Declared:
    keys: list[DeclaredKey] = field(default_factory=list)
    links: list[DeclaredLink] = field(default_factory=list)
    metrics: list[DeclaredMetric] = field(default_factory=list)

    def keep_in(self, graph: Graph) -> None:
        if self.keys or self.links or self.metrics:
            graph.meta[KEY] = msgspec.to_builtins(self)


def declared_in(graph: Graph) -> Declared:
    return msgspec.convert(graph.meta.get(KEY, {}), Declared)
