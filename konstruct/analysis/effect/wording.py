"""Totals and counts as a reviewer reads them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from konstruct.core.names import joined

_IDENTIFIER = re.compile(r"(^|_)(id|key|sk)$", re.I)
_NAMED_KEY = re.compile(r"((?:[a-z]+_)*[a-z]{2,}[a-rt-z])_id")
_NOT_THINGS = ("row", "unique", "surrogate", "external", "internal", "global")


def number(value: float | None, places: int = 2) -> str:
    if value is None:
        return "NULL"
    if 0 < abs(value) < 1:
        return f"{value:.{places + 1}g}"
    return f"{value:,.{places}f}".removesuffix("." + "0" * places)


def movement(before: float | None, after: float | None) -> str:
    """Such as `falls 12.3%, from 1,672 to 1,467`, with as many decimals as tell the two apart."""
    places = next((places for places in range(2, 16) if number(before, places) != number(after, places)), 2)
    ends = f"from {number(before, places)} to {number(after, places)}"
    if before is None or after is None:
        return f"goes {ends}"
    verb = "rises" if after > before else "falls"
    # A share of nothing, or of a total that changes its sign, says nothing.
    if before == 0 or before * after < 0:
        return f"{verb} {ends}"
    share = abs(after - before) / abs(before) * 100
    shown = "less than 0.1" if share < 0.05 else "more than 99.9" if after and 99.95 <= share < 100 else f"{share:,.1f}"
    return f"{verb} {shown.removesuffix('.0')}%, {ends}"


def things(key: Sequence[str], count: int) -> str:
    """What the rows are: customers, if the key is customer_id."""
    named = _NAMED_KEY.fullmatch(key[0].lower()) if len(key) == 1 else None
    if named is None or named[1] in _NOT_THINGS:
        return f"{'row' if count == 1 else 'rows'} (by {joined(key)})"
    noun = named[1].replace("_", " ")
    if count == 1:
        return noun
    if re.search(r"[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}es" if noun.endswith(("x", "ch", "sh")) else f"{noun}s"


def verb(count: int, plural: str) -> str:
    return f"{plural}s" if count == 1 else plural


def is_identifier(column: str) -> bool:
    """Whether its sum means nothing."""
    return bool(_IDENTIFIER.search(column))
