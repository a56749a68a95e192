"""Mutations of how a value is worked out: aggregates, COALESCE and CASE."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from konstruct.core.sql.mutants.text import Site, Span, Text

_PAIRS = {"MIN": "MAX", "BOOL_AND": "BOOL_OR", "LOGICAL_AND": "LOGICAL_OR", "BOOLAND_AGG": "BOOLOR_AGG"}
_PAIRS |= {"MIN_BY": "MAX_BY", "ARG_MIN": "ARG_MAX", "STDDEV_POP": "STDDEV_SAMP", "VAR_POP": "VAR_SAMP"}
_SWAPS = _PAIRS | {second: first for first, second in _PAIRS.items()}
_SWAPS |= {"SUM": "MAX", "AVG": "SUM", "MEDIAN": "AVG", "STDDEV": "STDDEV_POP", "VARIANCE": "VAR_POP"}


def aggregates(text: Text) -> Iterator[Site]:
    for at in text.calls({*_SWAPS, "COUNT"}):
        word, call = text.words[at], (at, text.partner[at + 1] + 1)
        first = text.word(at + 2)
        if word != "COUNT":
            other = _SWAPS[word]
            yield text.site("swap", (at, at + 1), text.cased(other, at), f"{word} becomes {other}", call)
        elif first == "DISTINCT":
            instead = f"{text.of(at, at + 2)}{text.of(at + 3, call[1])}"
            yield text.site("swap", call, instead, "COUNT loses its DISTINCT")
        elif first in ("*", ")") or first.isdigit() or text.word(call[1]) == "OVER":
            # Few warehouses take DISTINCT in a window.
            yield text.site("swap", call, text.cased("max(1)", at), "COUNT stops at 1")
        else:
            instead = f"{text.of(at, at + 2)}{text.cased('distinct', at)} {text.of(at + 2, call[1])}"
            yield text.site("swap", call, instead, "COUNT gains a DISTINCT")


def coalesces(text: Text) -> Iterator[Site]:
    for at in text.calls({"COALESCE", "IFNULL", "NVL", "ZEROIFNULL"}):
        arguments = text.arguments(at)
        if len(arguments) > 1 or (arguments and text.words[at] == "ZEROIFNULL"):
            call = at, text.partner[at + 1] + 1
            yield text.site("remove", call, _operand(text, arguments[0]), f"{text.words[at]} is removed")


def cases(text: Text) -> Iterator[Site]:
    for at in (at for at in text.find("CASE") if at in text.partner):
        end = text.partner[at]
        marks = [mark for mark in text.level(at + 1, end) if text.words[mark] in ("WHEN", "ELSE")]
        branches = list(pairwise([*marks, end]))
        otherwise = branches.pop() if text.words[marks[-1]] == "ELSE" else None
        dropped = "a CASE branch is dropped"
        if len(branches) > 1:
            yield from (text.site("drop", branch, "", dropped) for branch in branches)
        elif otherwise:
            instead = _operand(text, (otherwise[0] + 1, end))
            yield text.site("drop", (at, end + 1), instead, dropped, anchor=marks[0])
        else:
            # A bare NULL would have no type.
            never = text.cased("false" if marks[0] == at + 1 else "null", at)
            condition = marks[0] + 1, text.until(marks[0] + 1, ("THEN",))
            site = text.site("drop", condition, never, dropped, anchor=marks[0])
            yield replace(site, before=text.of(*branches[0]), after="")
        if otherwise and text.words[otherwise[0] + 1 : end] != ["NULL"]:
            yield text.site("drop else", otherwise, "", "the ELSE of a CASE is dropped", (at, end + 1))


def _operand(text: Text, span: Span) -> str:
    """In brackets, unless it is one name or value."""
    is_simple = (span[1] - span[0]) % 2 and all(text.words[at] == "." for at in range(span[0] + 1, span[1], 2))
    return text.of(*span) if is_simple else f"({text.of(*span)})"
