"""Samples of a model's inputs whose rows still find each other in its joins."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product

from konstruct.analysis.mutation.outputs import Scratch
from konstruct.core.sql import terms
from konstruct.core.sql.records import Analysis
from konstruct.core.sql.terms import Term
from konstruct.inputs.dbt.models import analyses_of
from konstruct.sandbox.base import Column, Copy, StatementError
from konstruct.sandbox.bench import Bench, Statement
from konstruct.sandbox.quoting import quote

_Place = tuple[str, str]  # a relation's id and a column
_ROW = "konstruct_row"
_UNMATCHED_SHARE = 10  # one row in so many is of those that a join does not match, if there are any


def analysis_of(statement: Statement) -> Analysis | None:
    return next(iter(analyses_of(statement.target.project, statement.target.node)), None)


def _places(side: Term) -> list[_Place]:
    """The column that one side of an equality reads, or each one that a union puts there."""
    parts = list(terms.walk([side], terms.value_args))
    found = [(t.args[0].text, t.text) for t in parts if t.kind == terms.COLUMN and t.args[0].kind == terms.SCAN]
    return found if len(found) == 1 or any(part.kind == terms.BRANCHES for part in parts) else []


def _joins(analysis: Analysis | None) -> list[tuple[_Place, _Place]]:
    """Each pair both ways round."""
    found: dict[tuple[_Place, _Place], None] = {}
    for term in terms.walk(terms.unpack(analysis.terms) if analysis else []):
        if len(term.args) == 2 and (term.text in ("=", "IS NOT DISTINCT FROM") or " IN " in term.text):
            for left, right in product(*map(_places, term.args)):
                found |= {(left, right): None, (right, left): None} if left[0] != right[0] else {}
    return list(found)


@dataclass(frozen=True)
class _Link:
    own: Column
    other: Column
    whole: str  # the other table
    sample: str | None  # and the part of it that was taken, if that is settled

    def join(self, table: str, alias: str) -> str:
        is_alike = self.own.kind == self.other.kind or (self.own.is_number and self.other.is_number)
        own, other = f"{_ROW}.{quote(self.own.name)}", quote(self.other.name)
        own, other = (side if is_alike else f"cast({side} as text)" for side in (own, other))
        return f"left join (select distinct {other} as v from {table} as t) as {alias} on {own} = {alias}.v"


@dataclass
class Samples:
    bench: Bench
    scratch: Scratch
    seed: int
    max_rows: int
    copies: dict[str, Copy] = field(default_factory=dict)  # by relation id
    partial: set[str] = field(default_factory=set)

    @property
    def tables(self) -> dict[str, str]:
        return {relation: copy.name for relation, copy in self.copies.items()}

    def take(self, statement: Statement, rebuilt: dict[str, str]) -> None:
        """Of each input that has no sample yet, and is not among those `rebuilt` from samples."""
        sizes: dict[str, int] = {}
        for relation in (r for r in statement.inputs if r not in self.copies and r not in rebuilt):
            table = statement.table(relation)
            size = self.bench.sandbox.row(f"select count(*) from {table} as t")[0]
            if size <= self.max_rows:
                # A view may give its rows in any order, and a suggested fixture is chosen by position.
                rows = f"select * from {table} as {_ROW} order by {self._shuffled(_ROW)}"
                self.copies[relation] = self.scratch.keep(rows)
            else:
                sizes[relation] = size
        analysis = analysis_of(statement) if sizes else None
        joins = _joins(analysis)
        while sizes:
            parts = {relation: self.copies[relation].name for relation in self.partial}
            parts |= rebuilt if parts else {}
            links = {relation: self._links(statement, relation, joins, parts) for relation in sizes}
            # The largest is likely the one that points at the others. Each next one follows those already taken.
            relation = max(sizes, key=lambda r: (any(link.sample for link in links[r]), sizes[r]))
            named = [name for owner, name in (analysis.references if analysis else []) if owner == relation]
            self.copies[relation] = self._sample(statement.table(relation), sizes.pop(relation), links[relation], named)
            self.partial.add(relation)

    def _links(
        self, statement: Statement, relation: str, joins: list[tuple[_Place, _Place]], parts: dict[str, str]
    ) -> list[_Link]:
        links, column, inputs = [], self.bench.column, statement.inputs
        for (owner, name), (other, other_name) in joins:
            if owner == relation and other in inputs:
                with suppress(StatementError):
                    own, whole = column(statement.table(relation), name), statement.table(other)
                    links.append(_Link(own, column(whole, other_name), whole, parts.get(other)))
        return links

    def _sample(self, table: str, size: int, links: list[_Link], named: list[str]) -> Copy:
        followed = [link for link in links if link.sample]
        links = followed or links
        grouping = self._grouping(table, size, [link.own.name for link in links] or named)
        order = ", ".join(self._shuffled(value) for value in (*grouping, _ROW))
        rows = f"select {_ROW}.* from {table} as {_ROW}"
        if not links:
            return self.scratch.keep(f"{rows} order by {order} limit {self.max_rows}")
        matches = " + ".join(f"cast(j{n}.v is not null as integer)" for n in range(len(links)))
        to_wholes = " ".join(link.join(link.whole, f"j{n}") for n, link in enumerate(links))
        to_parts = " ".join(link.join(link.sample or link.whole, f"j{n}") for n, link in enumerate(links))
        # A row whose partner was left out is never taken: it would look unmatched, and is not.
        strangers = self.scratch.keep(f"{rows} {to_wholes} where {matches} = 0 order by {order} limit {self.max_rows}")
        room = self.max_rows - (0 if followed else min(strangers.rows, self.max_rows // _UNMATCHED_SHARE))
        partners = self.scratch.keep(
            f"{rows} {to_parts} where {matches} > 0 order by {matches} desc, {order} limit {room}"
        )
        others = f"select * from {strangers.name} limit {self.max_rows - partners.rows}"
        return self.scratch.keep(f"select * from {partners.name} union all ({others})")

    def _grouping(self, table: str, size: int, names: list[str]) -> list[str]:
        """A key to take whole groups of, so that a sum still adds several rows."""
        known = {column.name.lower(): column.name for column in self.bench.columns(table) if column.kind != "other"}
        keys = list(dict.fromkeys(quote(known[name.lower()]) for name in names if name.lower() in known))
        if not keys:
            return []
        counts = self.bench.sandbox.row(f"select {', '.join(f'count(distinct {k})' for k in keys)} from {table} as t")
        small = [(n, key) for n, key in zip(counts, keys, strict=True) if n < size <= n * max(self.max_rows // 10, 2)]
        return [f"{_ROW}.{min(small)[1]}"] if small else []

    def _shuffled(self, value: str) -> str:
        if self.bench.sandbox.engine == "duckdb":
            return f"hash(xor(hash({value}), hash({self.seed})))"
        return f"hashtextextended(cast({value} as text), {self.seed % 2**31})"

    def backwards(self) -> dict[str, str]:
        """The same rows in the other order, which shows the outputs that a tie decides."""
        return {relation: self.scratch.keep(_backwards(copy)).name for relation, copy in self.copies.items()}


def numbered(copy: Copy) -> str:
    return f"select *, row_number() over () as {_ROW} from {copy.name}"


def _backwards(copy: Copy) -> str:
    return f"select {_names(copy.columns)} from ({numbered(copy)}) as t order by {_ROW} desc"


def some_rows(copy: Copy, numbers: list[int]) -> str:
    """What to write after FROM for these rows of a `numbered` copy."""
    chosen = f"{_ROW} in ({', '.join(map(str, numbers))})" if numbers else "false"
    return f"(select {_names(copy.columns[:-1])} from {copy.name} where {chosen})"


def _names(columns: tuple[Column, ...]) -> str:
    return ", ".join(quote(column.name) for column in columns)
