"""What a name can refer to at one place in a query."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from sqlglot import exp

from konstruct.core.sql import parsing, rows, terms
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.printing import row_inputs
from konstruct.core.sql.records import Problem, Shape, readable
from konstruct.core.sql.seals import Seals
from konstruct.core.sql.terms import STAR, Term


@dataclass(slots=True)
class Output:
    """A column of a query. One named `*` is a pattern for every unknown column that is not `absent`."""

    name: str
    term: Term
    data_type: str | None = None
    starred: bool = False
    absent: frozenset[str] = frozenset()

    def valued(self, term: Term) -> Output:
        return Output(self.name, term, self.data_type, self.starred, self.absent)

    def named(self, name: str) -> Output:
        """The column that this `*` would carry under `name`."""
        return Output(name, terms.filled(self.term, name), starred=True)


@dataclass(slots=True)
class Query:
    outputs: list[Output]
    rows: Term
    relations: frozenset[str]  # every relation under it, to notice one that is read twice
    roles: int = 1  # the highest role used under it
    order: tuple[Term, ...] = ()

    @property
    def open(self) -> bool:
        return any(output.name == STAR for output in self.outputs)

    def with_outputs(self, outputs: list[Output]) -> Query:
        return replace(self, outputs=outputs)

    def in_role(self, role: int, shared: frozenset[str]) -> Query:
        marked, *values = rows.in_role(str(role), [self.rows, *(output.term for output in self.outputs)], shared)
        outputs = [output.valued(value) for output, value in zip(self.outputs, values, strict=True)]
        return Query(outputs, marked, self.relations, role)

    def sealed(self, seals: Seals) -> Query:
        query = self
        while found := seals.seal(query.rows, [*(output.term for output in query.outputs), *query.order]):
            over, values = found
            outputs = [output.valued(value) for output, value in zip(query.outputs, values, strict=False)]
            scans = frozenset(part.text for part in terms.walk([over], row_inputs) if part.kind == terms.SCAN)
            query = Query(outputs, over, scans, 1, tuple(values[len(outputs) :]))
        return query


def scan(shape: Shape) -> Query:
    table = Term(terms.SCAN, shape.id, label=readable(shape.label))
    outputs = [Output(name, Term(terms.COLUMN, name, (table,)), kind) for name, kind in shape.columns.items()]
    if shape.open:
        outputs.append(Output(STAR, Term(terms.COLUMN, STAR, (table,)), absent=frozenset(shape.absent)))
    return Query(outputs, table, frozenset({shape.id}))


@dataclass(slots=True)
class Notes:
    """What binding a query turned up besides its result. Dictionaries serve as ordered sets."""

    problems: dict[Problem, None] = field(default_factory=dict)
    gaps: dict[str, None] = field(default_factory=dict)
    reads: dict[tuple[str, str], None] = field(default_factory=dict)

    def absorb(self, other: Notes) -> None:
        self.problems |= other.problems
        self.gaps |= other.gaps
        self.reads |= other.reads


# Given a table's name in lower-case parts, its shape, or a whole query to put in its place.
Tables = Callable[[tuple[str, ...]], Shape | Query]


@dataclass(slots=True)
class Statement:
    """What stays the same throughout one statement."""

    dialect: Dialect
    tables: Tables
    bind: Callable[[exp.Expr, Scope], Query]  # binds a subquery; passed in, since it is built on everything else
    has_column_patterns: bool = False  # whether COLUMNS(...) is worth looking for
    has_join_marks: bool = False  # ...and Oracle's (+)
    seals: Seals | None = None  # only when composing a query with its ancestors
    notes: Notes = field(default_factory=Notes)
    calls: Iterator[int] = field(default_factory=count)  # numbers the calls of volatile functions

    def name(self, identifier: exp.Expr) -> str:
        return self.dialect.fold(identifier.name, bool(identifier.args.get("quoted")))

    def refuse(self, word: str, node: exp.Expr, detail: str) -> None:
        self.notes.problems[Problem("invalid", word, (), parsing.line_of(node), detail)] = None


@dataclass(slots=True)
class Source:
    """One item of a FROM clause."""

    alias: str | None
    outputs: list[Output]
    relations: frozenset[str]
    qualifier: tuple[str, ...] = ()  # the catalog and schema, for a table with no alias
    merged: frozenset[str] = frozenset()  # join keys that a bare name finds in `Scope.keys` instead
    hidden: bool = False  # left out of `*`
    _index: dict[str, list[Output]] | None = None

    def find(self, name: str) -> list[Output]:
        if self._index is None:
            self._index = {}
            for output in self.outputs:
                self._index.setdefault(output.name, []).append(output)
        return self._index.get(name, [])

    def guess(self, name: str) -> list[Output]:
        """The columns that `name` would be, if it is among those that this source's stars carry."""
        return [star.named(name) for star in self.find(STAR) if name not in star.absent]

    def change(self, value: Callable[[Term], Term]) -> None:
        self.outputs = [output.valued(value(output.term)) for output in self.outputs]
        self._index = None


@dataclass(slots=True)
class Groups:
    """The keys of a grouped query, and the columns that it has read outside them and outside any aggregate."""

    keys: tuple[Term, ...]
    covered: frozenset[bytes]
    ordinals: frozenset[int]
    loose: list[tuple[Output, exp.Expr]] = field(default_factory=list)

    def note(self, column: Output, node: exp.Expr) -> None:
        if column.term.digest not in self.covered:
            self.loose.append((column, node))


@dataclass(slots=True)
class Scope:
    statement: Statement
    outer: Scope | None = None  # the query that this one is a subquery of
    ctes: dict[str, tuple[Query, Notes]] = field(default_factory=dict)
    constants: dict[str, exp.Expr] = field(default_factory=dict)  # ClickHouse's `WITH 1 AS one`
    sources: list[Source] = field(default_factory=list)
    keys: dict[str, Output] = field(default_factory=dict)  # the columns that USING merged, in `*` order
    rows: Term = rows.NO_TABLE  # the rows at the clause being bound
    order: tuple[Term, ...] = ()
    relations: frozenset[str] = frozenset()
    roles: int = 1
    aliases: dict[str, Output] = field(default_factory=dict)
    unbound: dict[str, exp.Expr] = field(default_factory=dict)  # aliases whose expressions are not bound yet
    windows: dict[str, exp.Window] = field(default_factory=dict)
    grouping: Term | None = None  # the step that aggregates are computed over, whatever filters it later
    group_keys: frozenset[bytes] = frozenset()
    groups: Groups | None = None  # only where the grouping can be checked
    # In a clause that sees one row at a time: the aggregates and windows bound, with their names.
    over_rows: dict[bytes, tuple[str, exp.Expr]] | None = None
    correlations: int = 0  # how often a subquery has read this query's columns
    has_subtotals: bool = False
    generators: list[Term] = field(default_factory=list)  # the unnests in the select list
    pseudo_columns: frozenset[str] = frozenset()

    def nested(self) -> Scope:
        """The scope of a CTE or a subquery in FROM, which cannot see this one's tables."""
        return Scope(self.statement, self.outer, self.ctes, self.constants)

    def correlated(self) -> Scope:
        """The scope of a subquery that can."""
        return Scope(self.statement, self, self.ctes, self.constants)

    def source_named(self, qualifier: Sequence[str]) -> Source | None:
        return next(iter(self.sources_named(qualifier)), None)

    def sources_named(self, qualifier: Sequence[str]) -> list[Source]:
        *path, alias = qualifier
        named = [source for source in self.sources if source.alias == alias]
        if path:
            wanted = tuple(part.strip('"').lower() for part in path)
            named = [source for source in named if source.qualifier[-len(path) :] == wanted[-len(source.qualifier) :]]
        return named

    def everything(self) -> list[tuple[Source | None, Output]]:
        """What `*` stands for, with the source of each column; a merged join key has none."""
        listed: list[tuple[Source | None, Output]] = []
        # DuckDB leaves a merged key where its left side had it. The standard puts the keys first.
        in_place = self.statement.dialect.parser == "duckdb"
        waiting = dict(self.keys)
        if not in_place:
            listed += [(None, waiting.pop(name)) for name in self.keys]
        for source in self.sources:
            for output in [] if source.hidden else source.outputs:
                if output.name not in source.merged:
                    listed.append((source, output))
                elif output.name in waiting:
                    listed.append((None, waiting.pop(output.name)))
        return [(None, output) for output in waiting.values()] + listed
