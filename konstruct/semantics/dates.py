"""An approval date, in the ways that people write one."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date, datetime

_TIME = r"(?:[Tt ,]+\d{1,2}:\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d\d?)[-/.](\d\d?){_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}){_TIME}")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)")
_WORDED = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


def iso_date(text: str) -> str:
    """`text` as YYYY-MM-DD. Raises ValueError, saying why it is not one certain day."""
    candidates = []
    if found := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        candidates = [found.groups()]
    elif found := _YEAR_LAST.fullmatch(text):
        candidates = [found.group(3, 2, 1), found.group(3, 1, 2)]
    days = set()
    for parts in candidates:
        with suppress(ValueError):
            days.add(date(*map(int, parts)).isoformat())
    words = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|[-,.]", " ", text)
    for form in () if found else _WORDED:
        with suppress(ValueError):
            days.add(datetime.strptime(words.strip(), form).date().isoformat())
    if len(days) > 1:
        raise ValueError(f"'{text}' could be {' or '.join(sorted(days))}; write the one that you mean")
    if not days:
        raise ValueError(f"'{text}' is not a date; write it as YYYY-MM-DD")
    return days.pop()
