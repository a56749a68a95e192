"""Date arithmetic. Warehouses order these arguments differently, so a call is worded only if its unit shows which."""

from __future__ import annotations

from collections.abc import Sequence

from konstruct.analysis.english.patterns import Pattern, Shape, is_number, say, string_of
from konstruct.core.sql import terms
from konstruct.core.sql.terms import Term

_LENGTHS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond")
# "m", "w" and "y" are left out: they stand for different units in different warehouses.
_UNITS = {spelling: unit for unit in _LENGTHS for spelling in (unit, f"{unit}s")} | {
    "yy": "year", "yyyy": "year", "yr": "year", "qtr": "quarter", "mon": "month", "mm": "month", "wk": "week",
    "d": "day", "dd": "day", "hh": "hour", "hr": "hour", "mi": "minute", "min": "minute", "sec": "second",
}  # fmt: skip
_PARTS = _UNITS | {
    "day": "day of the month", "days": "day of the month", "d": "day of the month", "dd": "day of the month",
    "dayofmonth": "day of the month", "dayofyear": "day of the year", "doy": "day of the year",
    "dayofweek": "weekday number", "dow": "weekday number", "isodow": "ISO weekday number",
    "dayofweekiso": "ISO weekday number", "isoyear": "ISO year", "isoweek": "ISO week", "weekiso": "ISO week",
    "epoch": "Unix time", "epoch_second": "Unix time",
}  # fmt: skip
_DIFFERENCES = ("DATEDIFF", "DATE_DIFF", "TIMESTAMPDIFF")
_SHIFTS = ("DATEADD", "DATE_ADD", "TIMESTAMPADD")
_KINDS = ("DATE", "DATETIME", "TIMESTAMP")


def _word(term: Term) -> str:
    return term.text.strip("'").lower() if term.kind == terms.LITERAL else ""


def counted(amount: Term, unit: str) -> Pattern:
    """`3 days`. An interval may write its number as a string."""
    inside = Term(terms.LITERAL, string_of(amount) or "")
    amount = inside if is_number(inside) else amount
    return say(Shape.PHRASE, "{} {}", amount, unit if _word(amount) in ("1", "-1") else f"{unit}s")


def interval(amount: Term, unit: str) -> Pattern | None:
    known = _UNITS.get(unit.lower())
    return say(Shape.PHRASE, "an interval of {phrase}", counted(amount, known)) if known else None


def part(unit: str, date: Term) -> Pattern | None:
    known = _PARTS.get(unit.lower())
    return say(Shape.PREFIX, "the {} of {of}", known, date) if known else None


def call(name: str, args: Sequence[Term]) -> Pattern | None:
    if len(args) == 1 and name in (
        "YEAR",
        "QUARTER",
        "MONTH",
        "WEEK",
        "DAY",
        "HOUR",
        "MINUTE",
        "DAYOFMONTH",
        "DAYOFYEAR",
    ):
        return part(name, args[0])
    if len(args) == 2 and name == "DATE_PART":
        return part(_word(args[0]), args[1])
    if len(args) not in (2, 3):
        return None
    first, last = _UNITS.get(_word(args[0])), _UNITS.get(_word(args[-1]))
    kind, _, action = name.partition("_")
    if len(args) == 2:
        if kind in _KINDS and action == "TRUNC" and (first or last):
            return say(Shape.PREFIX, "the start of the {} of {of}", first or last or "", args[1 if first else 0])
        if name == "LAST_DAY" and last:
            return say(Shape.PREFIX, "the last day of the {} of {of}", last, args[0])
        if kind in _KINDS and action in ("ADD", "SUB") and args[1].text.startswith("interval("):
            return say(Shape.PHRASE, "{} moved {} by {phrase}", args[0], "on" if action == "ADD" else "back", args[1])
    elif first and name in _DIFFERENCES:
        return say(Shape.PHRASE, "the difference in {}s from {} to {}", first, args[1], args[2])
    elif first and name in _SHIFTS:
        return say(Shape.PHRASE, "{} moved on by {phrase}", args[2], counted(args[1], first))
    elif last and kind in _KINDS and action == "DIFF":
        unit = f"whole {last}" if kind == "TIMESTAMP" else last
        return say(Shape.PHRASE, "the difference in {}s from {} to {}", unit, args[1], args[0])
    return None
