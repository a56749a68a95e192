"""The rows of a unit test's fixture as lines of YAML: a list where dbt can read one, and otherwise a query."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from konstruct.analysis.mutation.suggesting.spelling import Value, scalar, unrendered
from konstruct.inputs.dbt.values import has_jinja
from konstruct.sandbox.base import Column, Sandbox, StatementError
from konstruct.sandbox.quoting import literal, quote

CLOCKS = ("current_date", "localtimestamp")
_PLAIN_POSTGRES_TYPES = ("uuid", "json", "jsonb", "interval", "bytea", "inet", "money", "time without time zone")


def is_a_time(column: Column) -> bool:
    return column.kind in ("date", "timestamp")


def dbt_can_cast(column: Column, sandbox: Sandbox) -> bool:
    """To dbt, the type of a Postgres array is ARRAY and that of an enum is USER-DEFINED."""
    is_named = column.kind != "other" or column.type in _PLAIN_POSTGRES_TYPES
    return sandbox.engine != "postgres" or (is_named and not column.type.endswith("]"))


@dataclass(frozen=True)
class Clock:
    """Writes a time as its distance from the present, so that a test of "the last 30 days" does not expire."""

    function: str  # one of CLOCKS
    now: datetime

    @classmethod
    def read(cls, sandbox: Sandbox, function: str) -> Clock:
        return cls(function, sandbox.row(f"select cast({function} as timestamp)")[0])

    def relative(self, column: Column, text: str) -> str:
        time = datetime.fromisoformat(text).replace(tzinfo=None)
        if column.kind == "date":
            return f"current_date + interval '{(time.date() - self.now.date()).days} days'"
        distance = time - self.now
        return f"{self.function} + interval '{distance.days} days {distance.seconds} seconds'"


def as_rows(rows: list[dict[str, Value]], indent: str) -> Iterator[str]:
    yield f"{indent}rows:" if rows else f"{indent}rows: []"
    for row in rows:
        yield f"{indent}  - {{{', '.join(f'{scalar(name)}: {unrendered(value)}' for name, value in row.items())}}}"


def as_query(rows: list[dict[str, Value]], columns: Sequence[Column], clock: Clock | None) -> Iterator[str]:
    def cell(column: Column, value: Value) -> str:
        written = literal(value)
        if clock and value and is_a_time(column):
            with suppress(ValueError):  # infinity
                written = clock.relative(column, str(value))
        return f"cast({written} as {column.type}) as {quote(column.name)}"

    selects = ["select " + ", ".join(cell(column, row.get(column.name)) for column in columns) for row in rows or [{}]]
    lines = [selects[0] + ("" if rows else " limit 0"), *(f"union all {select}" for select in selects[1:])]
    if any(map(has_jinja, lines)):
        raise StatementError("a value of an input looks like Jinja, and dbt would render it")
    yield "      format: sql"
    if all(line.isprintable() for line in lines):
        yield from ("      rows: |", *(f"        {line}" for line in lines))
    else:
        yield f"      rows: {scalar(' '.join(lines))}"
