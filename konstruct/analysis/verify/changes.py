"""The perturbations of one column, as SQL that DuckDB and Postgres both run."""

from __future__ import annotations

import math

from konstruct.sandbox.base import Column
from konstruct.sandbox.quoting import literal, quote

ROW_NUMBER = "konstruct_row"  # a sample's rows are numbered in an order that the seed decides

# After these the calendar, and the remainder of a division by any number up to 10, are the same again.
_DAYS_IN_400_YEARS = 146_097
_NUMBER_PERIOD = 5040
_FOR_NULL = {"date": "date '2020-01-01'", "timestamp": "timestamp '2020-01-01'", "text": "'1'", "boolean": "true"}


def _typed(sql: str, column: Column) -> str:
    # A cast to varchar(n) would cut the change off again.
    return f"cast({sql} as {'text' if column.kind == 'text' else column.type})"


def _value(column: Column, fills: bool) -> str:
    name = quote(column.name)
    filler = "0" if column.is_number else _FOR_NULL.get(column.kind)
    return f"coalesce({name}, {_typed(filler, column)})" if fills and filler else name


def nulled(column: Column) -> str:
    return f"cast(null as {column.type})"


def constant(column: Column, text: str) -> str:
    return _typed(literal(text), column)


def held_still(column: Column) -> str:
    name = quote(column.name)
    return f"first_value({name}) over (order by {name} is null, {ROW_NUMBER})"


def scattered(column: Column) -> list[str]:
    """A shift that also takes some rows far up and some far down, over whatever bound a CASE tests."""
    if column.is_number:
        steps = ["1", "1000003", "-10007"]
    elif column.kind in ("date", "timestamp"):
        steps = [f"interval '{days} days 61 minutes 1 second'" for days in (400, 36_601, -36_601)]
    else:
        return []
    step = "case {} % 3 when 1 then {} when 2 then {} else {} end".format(ROW_NUMBER, *steps)
    return [_typed(f"{_value(column, True)} {'* 1.5 ' * (column.kind == 'float')}+ {step}", column)]


def shuffled(column: Column, rows: int, step: int) -> str:
    """Each row takes the value of the one `step` further on, round a circle."""
    name, window = quote(column.name), f"over (order by {ROW_NUMBER})"
    ahead, behind = f"lead({name}, {step}) {window}", f"lag({name}, {rows - step}) {window}"
    return f"case when {ROW_NUMBER} <= {rows - step} then {ahead} else {behind} end"


def shifts(column: Column, *, fills: bool) -> list[str]:
    """Ways to move every value. The first that overflows nothing, and that the model accepts, is the one used.

    With `fills`, NULL gets a value too, so that a column with none can still be exercised.
    """
    value, kind = _value(column, fills), column.type.lower()
    text = f"cast({value} as text)"
    digits = f"translate({text}, '123456789', '234567891')"
    by_kind = {
        "integer": [f"{value} + 1", f"{value} - 1", f"{value} / 2"],
        "decimal": [f"{value} + 1", f"{value} - 1", f"{value} / 2"],
        "float": [f"{value} * 1.5 + 1", f"{value} / 2"],
        "boolean": [f"not {value}"],
        "date": [f"{value} + 400", f"{value} - 400"],
        "timestamp": [f"{value} {sign} interval '400 days 61 minutes 1 second'" for sign in "+-"],
        # A model may cast the text to a number, a date or JSON.
        "text": [f"{value} || 'x'", digits, f"replace({text}, '20', '19')"],
    }
    if column.kind in by_kind:
        ways = by_kind[column.kind]
    elif kind in ("json", "jsonb"):
        ways = [f"""regexp_replace({digits}, '(": ?")', '\\1x', 'g')""", digits]
    elif kind.endswith("[]"):
        ways = [f"{_typed(digits, column)} || {value}", f"{value} || {value}"]
    elif kind.startswith(("time", "interval")):
        ways = [f"{value} + interval '61 minutes 1 second'"]
    elif kind in ("blob", "bytea"):
        ways = [f"{value} || {value}"]
    else:
        ways = [digits]
    return [_typed(way, column) for way in ways]


def distance_past(largest: float) -> int:
    """A shift that takes every number of at most this size past them all."""
    return _NUMBER_PERIOD * (int(2 * largest / _NUMBER_PERIOD) + 1) if math.isfinite(largest) else _NUMBER_PERIOD


def far_shifts(column: Column, distance: int, *, fills: bool) -> list[tuple[str, str]]:
    """Pairs of shifts that keep values apart and in order, and take them past all that they are compared with.

    The two of a pair give other values, and yet the same answer to a join, a grouping or a comparison.
    """
    value = _value(column, fills)
    if column.is_number:
        ways = [[f"{value} {sign} {distance * times}" for times in (1, 2)] for sign in "+-"]
    elif column.kind in ("date", "timestamp"):
        days = [f"interval '{_DAYS_IN_400_YEARS * times} days'" for times in (1, 2)]
        ways = [[f"{value} {sign} {span}" for span in days] for sign in "+-"]
    elif column.kind == "text":
        ways = [[f"{value} || 'zq{mark}'" for mark in "ab"], [f"'zq{mark}' || {value}" for mark in "ab"]]
    elif column.type.lower() == "uuid":
        ways = [[f"'fedcba9{mark}' || substr(cast({value} as text), 9)" for mark in "ab"]]
    else:
        ways = []
    if column.kind == "decimal":  # its own precision may have no room
        return [(first, second) for first, second in ways]
    return [(_typed(first, column), _typed(second, column)) for first, second in ways]
