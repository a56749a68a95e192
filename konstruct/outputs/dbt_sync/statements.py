"""The statements that erase one person's rows, in an order in which each still finds its own."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from konstruct.analysis.erasure.lookups import Among, Lookup
from konstruct.core.sql import tables
from konstruct.inputs.dbt.runnable import NotRunnable, runnable_sql
from konstruct.outputs.dbt_sync.checks import Document, Names, NoCheck

# Text, or the place of a relation, a column or the key. The package fills those in for the warehouse that it meets.
Sql = list[str | Document]

_OWN, _INNER = "konstruct_own_column", "konstruct_inner_column"
_SAVED = "konstruct_erasure_"
_SHOWS_ITS_INPUTS = ("view", "ephemeral", "materialized_view", "dynamic_table")


@dataclass
class Statement:
    relation: str
    lookups: list[tuple[str, Lookup]]  # each with its column; a row that any of them finds is changed
    note: str
    clears: str | None = None  # the column to set to NULL, in place of deleting the row


@dataclass
class Writer:
    names: Names
    _stored: dict[str, set[str]] = field(default_factory=dict)

    def steps(self, statements: list[Statement]) -> list[Document]:
        """No table changes while a later statement has yet to read it."""
        steps: list[Document] = []
        saved: list[str] = []
        waiting = [(statement, self._reads(statement.lookups)) for statement in statements]
        while waiting:
            free = (
                place
                for place, (own, _) in enumerate(waiting)
                if not any(reads & self.stored(own.relation) for other, reads in waiting if other is not own)
            )
            if (place := next(free, None)) is not None:
                statement = waiting.pop(place)[0]
                steps.append(_step(statement.note, self.sql(statement)))
                continue
            # Each reads what another changes, so one of them has its keys put aside first.
            place = next(place for place, (_, reads) in enumerate(waiting) if reads)
            statement = waiting[place][0]
            lookups = [(column, self._saved(lookup, saved, steps)) for column, lookup in statement.lookups]
            waiting[place] = replace(statement, lookups=lookups), set()
        return steps + [_step("Those keys are no longer needed.", [f"drop table {name}"]) for name in saved]

    def sql(self, statement: Statement) -> Sql:
        """Raises NoCheck if it needs a relation that the project cannot name."""
        table, where = self.names.relation(statement.relation), self._any_of(statement.lookups, 0)
        if statement.clears:
            return ["update ", table, " set ", *self._column(statement.clears, 0), " = null\nwhere ", *where]
        return ["delete from ", table, "\nwhere ", *where]

    def stored(self, relation_id: str) -> set[str]:
        """The tables whose rows a relation shows. A source may be the table that a seed loads."""
        if relation_id not in self._stored:
            found = self._stored[relation_id] = {relation_id}
            target = self.names.edition.directory.by_id.get(relation_id)
            if target and (target.node.kind == "source" or target.node.materialized in _SHOWS_ITS_INPUTS):
                found.update(*map(self.stored, target.project.outcome(target.node).parents))
        return self._stored[relation_id]

    def _reads(self, lookups: list[tuple[str, Lookup]]) -> set[str]:
        subqueries = [lookup.among for _, lookup in lookups if lookup.among]
        return {table for among in subqueries for table in self.stored(among.relation) | self._reads(list(among.by))}

    def _saved(self, lookup: Lookup, saved: list[str], steps: list[Document]) -> Lookup:
        if (among := lookup.among) is None:
            return lookup
        saved.append(f"{_SAVED}{len(saved) + 1}")
        start = f"create temporary table {saved[-1]} as\nselect "
        query: Sql = [start, *self._column(among.column, 1), " from ", *self._rows(among, 1)]
        steps.append(_step("Keys that a later statement needs, from rows that will be gone by then.", query))
        return replace(lookup, among=Among(saved[-1], among.column, ()))

    def _any_of(self, lookups: list[tuple[str, Lookup]], depth: int) -> Sql:
        found: Sql = []
        for column, lookup in lookups:
            found += [*([" or " if depth else "\n   or "] if found else []), *self._condition(column, lookup, depth)]
        return found

    def _condition(self, column: str, lookup: Lookup, depth: int) -> Iterator[str | Document]:
        among = lookup.among
        for kind, text in replace(lookup, among=among and Among(among.relation, _INNER, ())).parts(_OWN):
            if kind == "key":
                yield {"key": "operand" if lookup.computes_with_the_key else True}
            elif kind == "relation" and among:
                yield from self._rows(among, depth + 1)
            for piece in re.split(f"({_OWN}|{_INNER})", text) if kind == "sql" else []:
                if piece == _INNER and among:
                    yield from self._column(among.column, depth + 1)
                else:
                    yield from self._column(column, depth) if piece == _OWN else [piece]

    def _column(self, name: str, depth: int) -> Sql:
        """Unqualified, a column that a subquery's table has lost would be the outer table's, and match every row."""
        return [f"t{depth}." if depth else "", {"column": self.names.column(name)}]

    def _rows(self, among: Among, depth: int) -> Sql:
        where = [" where ", *self._any_of(list(among.by), depth)] if among.by else []
        return [*self._table(among.relation), f" as t{depth}", *where]

    def _table(self, relation_id: str) -> Sql:
        """An ephemeral model has no table, and an operation cannot ref it, so its query takes its place."""
        if relation_id.startswith(_SAVED):
            return [relation_id]
        target = self.names.target(relation_id)
        if target.node.materialized != "ephemeral":
            return [self.names.relation(relation_id)]
        try:
            sql, ids = runnable_sql(target.project, target.node)
        except NotRunnable:
            raise NoCheck(f"it needs {target.label}, which is ephemeral and cannot be rendered") from None
        pieces = tables.with_tables(sql, target.project.dialect, lambda mention: f"\0{ids[mention.key]}\0").split("\0")
        inner = (part for place, piece in enumerate(pieces) for part in (self._table(piece) if place % 2 else [piece]))
        return ["(\n", *inner, "\n)"]


def _step(note: str, sql: Sql) -> Document:
    parts: Sql = []
    for part in (part for part in sql if part != ""):
        if parts and isinstance(part, str) and isinstance(parts[-1], str):
            parts[-1] += part
        else:
            parts.append(part)
    return {"note": note, "sql": parts}
