"""Which columns hold times, and the range of days that a query covers."""

from __future__ import annotations

import re
from datetime import date

from konstruct.analysis.compile.knowledge import Knowledge
from konstruct.analysis.compile.results import OntologyQuery, Refusal
from konstruct.core.graph import Node
from konstruct.core.names import cut
from konstruct.core.sql.totals import values
from konstruct.semantics.composing import composer_of

NOT_NUMBERS = re.compile(r"char|text|string|bool|date|time|json|uuid", re.I)

_TIME_TYPE = re.compile(r"(nullable\()?(date|timestamp|smalldatetime)[^\[]*", re.I)
_TIME_NAME = re.compile(r"(^|_)(date|datetime|timestamp)(_|$)|_(at|on|time|ts|dt)$", re.I)
_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def type_of(known: Knowledge, column: Node) -> str | None:
    return column.data_type or values.cast_type(composer_of(known.graph).composed(column))


def is_time(known: Knowledge, column: Node) -> bool | None:
    """None when its type is not known."""
    data_type = type_of(known, column)
    return bool(_TIME_TYPE.fullmatch(data_type)) if data_type else None


def time_columns(known: Knowledge, relation: str) -> list[Node]:
    found = ((column, is_time(known, column)) for column in known.columns(relation))
    return [column for column, sure in found if sure or (sure is None and _TIME_NAME.search(column.name))]


def bad_dates(query: OntologyQuery) -> list[Refusal]:
    given = {name: day for name, day in (("since", query.since), ("until", query.until)) if day is not None}
    refusals = [
        Refusal(f"{name} {day}", f"{name} is '{cut(day, 40)}', which is not a date in the form YYYY-MM-DD.")
        for name, day in given.items()
        if not _is_day(day)
    ]
    if not refusals and query.since and query.until and query.since >= query.until:
        reason = "The range is empty: until is the day after the last one covered, so it must come after since."
        refusals.append(Refusal(range_of(query), reason))
    return refusals


def range_of(query: OntologyQuery) -> str:
    return " ".join(f"{name} {day}" for name, day in (("since", query.since), ("until", query.until)) if day)


def _is_day(text: str) -> bool:
    try:
        return bool(_DAY.fullmatch(text) and date.fromisoformat(text))
    except ValueError:
        return False
