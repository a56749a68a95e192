"""Mutations that shift a window's frame, whether it is written or implied."""

from __future__ import annotations

from collections.abc import Iterator

from konstruct.core.sql.mutants.dates import longer_interval, one_more
from konstruct.core.sql.mutants.text import Site, Span, Text

_WITHOUT_A_FRAME = ("ROW_NUMBER", "RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST", "NTILE", "LAG", "LEAD")
_UP_TO_THE_LAST = "rows between unbounded preceding and 1 preceding"
_UP_TO_THIS = "rows between unbounded preceding and current row"
_ENDS_EARLIER = "the window's frame ends before the current row"


def windows(text: Text) -> Iterator[Site]:
    named = {
        (text.parent[at], text.words[at]): at + 2
        for keyword in text.find("WINDOW")
        for at in text.level(keyword + 1, text.until(keyword + 1) if keyword + 1 < len(text.words) else 0)
        if text.words[at + 1 : at + 3] == ["AS", "("]
    }
    for opener in named.values():
        yield from _written(text, opener, (opener - 2, text.partner[opener] + 1))
    for over in text.find("OVER"):
        call, has_brackets = _call_before(text, over), text.word(over + 1) == "("
        shown = call, text.partner[over + 1] + 1 if has_brackets else over + 2
        base = _definition(text, named, over, text.word(over + 1 + has_brackets))
        specs = [*([over + 1] if has_brackets else []), *([] if base is None else [base])]
        if text.word(call) in ("LAG", "LEAD"):
            yield from _offset(text, call, shown)
        elif text.word(call) in _WITHOUT_A_FRAME or not specs:
            continue
        elif any(_frame(text, spec) for spec in specs):
            yield from _written(text, over + 1, shown) if has_brackets else ()
        else:
            is_ordered = any(text.words[at] == "ORDER BY" for spec in specs for at in text.level(*text.inside(spec)))
            frame = text.cased(_UP_TO_THE_LAST if is_ordered else _UP_TO_THIS, over)
            description = _ENDS_EARLIER if is_ordered else "the window's frame ends at the current row"
            last = shown[1] - 1
            instead = f" {frame})" if has_brackets else f"({text.of(last, last + 1)} {frame})"
            yield text.site("implied", (last, last + 1), instead, description, shown, over)


def _definition(text: Text, named: dict[tuple[int, str], int], at: int, name: str) -> int | None:
    while at >= 0:
        at = text.parent[at]
        if (at, name) in named:
            return named[at, name]
    return None


def _call_before(text: Text, over: int) -> int:
    at = over - 1
    while at > 0 and (text.word(at) != ")" or text.word(text.partner[at] - 1) in ("FILTER", "GROUP")):
        at = min(text.partner.get(at, at), at) - 1
    return max(text.partner.get(at, at) - 1, 0)


def _frame(text: Text, opener: int) -> Span | None:
    level = list(text.level(*text.inside(opener)))
    words = [text.words[at] for at in level]
    starts = [at for at in level if text.words[at] in ("ROWS", "RANGE", "GROUPS")]
    if not starts or {"PRECEDING", "FOLLOWING", "CURRENT"}.isdisjoint(words):
        return None
    return starts[-1], text.until(starts[-1], ("EXCLUDE",))


def _written(text: Text, opener: int, shown: Span) -> Iterator[Site]:
    if (frame := _frame(text, opener)) is None:
        return
    start, end = frame
    has_both = text.word(start + 1) == "BETWEEN"
    middle = text.until(start, ("AND",)) if has_both else end
    bounds = {"start": (start + 1 + has_both, middle)} | ({"end": (middle + 1, end)} if has_both else {})
    sites: list[Site] = []
    for side, (first, after) in bounds.items():
        description = f"the {side} of the window's frame moves by one"
        if text.word(first) == "INTERVAL":
            sites += longer_interval(text, first, description, shown)
        elif text.word(first) not in ("UNBOUNDED", "CURRENT"):
            sites.append(text.site(side, (first, after - 1), one_more(text, (first, after - 1)), description, shown))
    yield from sites
    if sites:
        return
    words = text.words[start:end]
    if "FOLLOWING" not in words:
        instead, description = _UP_TO_THE_LAST, _ENDS_EARLIER
    elif "PRECEDING" in words:
        instead, description = _UP_TO_THIS, "the window's frame ends at the current row"
    else:
        instead = "rows between 1 following and unbounded following"
        description = "the window's frame starts after the current row"
    yield text.site("frame", frame, text.cased(instead, start), description, shown)


def _offset(text: Text, call: int, shown: Span) -> Iterator[Site]:
    """LAG and LEAD have a frame of one row, which their offset places."""
    description = f"{text.words[call]} looks one row further"
    for place, (first, end) in list(enumerate(text.arguments(call)))[:2][-1:]:
        span = first, end - 2 * (text.word(end - 1) == "NULLS")
        instead = one_more(text, span) if place else f"{text.of(*span)}, 2"
        yield text.site("offset", span, instead, description, shown, call)
