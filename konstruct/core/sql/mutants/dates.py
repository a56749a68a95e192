"""Mutations that move a date, and the same query at a later time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta

from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.mutants.text import Site, Span, Text

_DATE = re.compile(r"""(['"])(\d{4}-\d\d-\d\d)([ T][\d:.+Z -]+)?\1""")
_WHOLE_NUMBER = re.compile(r"(?<![\d.:])\d+(?![\d.:])")
_COARSER = {"SECOND": "minute", "MINUTE": "hour", "HOUR": "day", "DAY": "month", "WEEK": "month", "MONTH": "year"}
_COARSER |= {"QUARTER": "year", "YEAR": "month"}
_WITH_A_UNIT = {"DATE_TRUNC", "DATETRUNC", "TIMESTAMP_TRUNC", "DATETIME_TRUNC"}
_WITH_A_UNIT |= {"DATEDIFF", "DATE_DIFF", "TIMESTAMPDIFF", "TIMESTAMP_DIFF", "DATETIME_DIFF"}
_WITH_AN_AMOUNT = {"DATEADD", "DATE_ADD", "TIMESTAMPADD", "ADD_MONTHS"}
_TODAY = ("CURRENT_DATE", "TODAY")
_NOW = ("CURRENT_TIMESTAMP", "LOCALTIMESTAMP", "NOW", "GETDATE", "GET_CURRENT_TIMESTAMP", "TRANSACTION_TIMESTAMP")


def dates(text: Text) -> Iterator[Site]:
    for at, word in enumerate(text.words):
        if (found := _DATE.fullmatch(word)) and text.is_string(at):
            with suppress(ValueError, OverflowError):
                later = str(date.fromisoformat(found[2]) + timedelta(days=1))
                yield text.site("day", (at, at + 1), word.replace(found[2], later), "a date moves one day later")
        elif word == "INTERVAL" and not _is_in_a_frame(text, at):
            yield from longer_interval(text, at, "an interval grows by one unit")
    for at in text.calls(_WITH_A_UNIT):
        units = [first for first, end in text.arguments(at) if end == first + 1 and _unit(text, first) in _COARSER]
        for unit in sorted(units, key=lambda place: not text.is_string(place))[:1]:
            old, new = _unit(text, unit), _COARSER[_unit(text, unit)]
            instead = f"'{new}'" if text.is_string(unit) else text.cased(new, unit)
            description = f"{text.words[at]} goes by {new}, not {old.lower()}"
            yield text.site("unit", (unit, unit + 1), instead, description, (at, text.partner[at + 1] + 1))
    for at in text.calls(_WITH_AN_AMOUNT):
        arguments = text.arguments(at)
        if len(arguments) > 1 and text.word(arguments[1][0]) != "INTERVAL":
            amount, call = arguments[1], (at, text.partner[at + 1] + 1)
            if "INTERVAL" not in text.words[slice(*amount)]:
                yield text.site("amount", amount, one_more(text, amount), "a date moves one unit further", call)
    for span in _clocks(text):
        if text.words[span[0]] in _TODAY:
            tomorrow = f"cast({text.of(*span)} + interval '1' day as date)"
            yield text.site("today", span, tomorrow, "today becomes tomorrow")


def _unit(text: Text, at: int) -> str:
    return text.words[at].strip("'")


def _is_in_a_frame(text: Text, at: int) -> bool:
    return text.word(at - 1) == "RANGE" or not {"PRECEDING", "FOLLOWING"}.isdisjoint(text.words[at + 2 : at + 4])


def one_more(text: Text, amount: Span) -> str:
    written = text.of(*amount)
    return str(int(written) + 1) if re.fullmatch(r"-?\d+", written) else f"({written}) + 1"


def longer_interval(text: Text, at: int, description: str, shown: Span | None = None) -> Iterator[Site]:
    first = at + 1 + (text.word(at + 1) == "-")
    end = max(text.partner.get(first, first), first) + 1
    shown = shown or (at, end + (text.word(end).removesuffix("S") in _COARSER))
    if text.word(first) == "(":
        yield text.site("interval", (first, end), f"({one_more(text, (first + 1, end - 1))})", description, shown)
    elif (text.is_string(first) or text.word(first).isdigit()) and _WHOLE_NUMBER.search(text.word(first)):
        instead = _WHOLE_NUMBER.sub(lambda number: str(int(number[0]) + 1), text.of(first, end), count=1)
        yield text.site("interval", (first, end), instead, description, shown)


def _clocks(text: Text) -> Iterator[Span]:
    for at in text.find(*_TODAY, *_NOW):
        if text.word(at + 1) == "(":
            yield at, text.partner[at + 1] + 1
        elif text.words[at].startswith(("CURRENT_", "LOCAL")):
            yield at, at + 1


def hours_later(sql: str, dialect: Dialect, hours: int) -> str:
    """`sql` as it would run in so many hours."""
    text = Text(sql, dialect)
    for span in reversed(list(_clocks(text))):
        is_a_day = text.words[span[0]] in _TODAY
        later = f"{'current_timestamp' if is_a_day else text.of(*span)} + interval '{hours}' hour"
        site = text.site("", span, f"cast({later} as date)" if is_a_day else f"({later})", "")
        sql = sql[: site.start] + site.replacement + sql[site.end :]
    return sql
