"""Mutations of what decides a row's fate: filters, joins and comparisons."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from konstruct.core.sql.mutants.text import COMPARISONS, JOIN_WORDS, Site, Span, Text

_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPPOSITES = {"=": "<>", "==": "<>", "<>": "=", "!=": "=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
_JOINS = {"": "left", "INNER": "left", "LEFT": "inner", "RIGHT": "inner", "FULL": "left"}
_JOINS |= {"SEMI": "anti", "ANTI": "semi", "LEFT SEMI": "left anti", "LEFT ANTI": "left semi"}
_BETWEEN_OPERANDS = frozenset(
    {",", "AND", "OR", "WHEN", "THEN", "ELSE", "AS", "ASC", "DESC", "NULLS", "PARTITION BY", "ALL", "ROWS", "RANGE"}
)
_UNITS = ("YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "ZONE", "PRECISION")
_BEFORE_A_NAME = ("IS", "NOT", "IN", "LIKE", "ILIKE", "FROM", "AND", "BETWEEN", "OVER", "ZONE", "COLLATE", "ESCAPE")


def filters(text: Text) -> Iterator[Site]:
    for at in text.find("WHERE", "HAVING", "QUALIFY"):
        is_whole_bracket = text.word(at - 1) == "("  # of FILTER (WHERE ...)
        yield from _conditions(text, at, f"a {text.words[at]} condition", can_go=not is_whole_bracket)


def join_conditions(text: Text) -> Iterator[Site]:
    for at in _of_joins(text, "ON"):
        yield from _conditions(text, at, "a join condition", can_go=False)
    for at in _of_joins(text, "USING"):
        keys = text.arguments(at) if text.word(at + 1) == "(" else []
        yield from _drop_each(text, keys, "a join key is dropped") if len(keys) > 1 else ()


def _of_joins(text: Text, word: str) -> list[int]:
    """Not the ON of DISTINCT ON or of PIVOT."""
    first_joins = {text.parent[at]: at for at in reversed(text.find("JOIN"))}
    return [
        at for at in text.find(word) if first_joins.get(text.parent[at], at) < at and text.word(at - 1) != "DISTINCT"
    ]


def _conditions(text: Text, keyword: int, what: str, *, can_go: bool) -> Iterator[Site]:
    whole = keyword + 1, text.until(keyword + 1, ",")
    parts = _conjuncts(text, whole)
    real = [part for part in parts if "".join(text.words[slice(*part)]) not in ("TRUE", "1=1")]
    if len(parts) > 1:
        yield from (site for site in _drop_each(text, parts, f"{what} is dropped") if site.anchor in dict(real))
    elif real:
        span, instead = ((keyword, whole[1]), "") if can_go else (whole, text.cased("true", keyword))
        site = text.site("drop", span, instead, f"{what} is dropped", anchor=whole[0])
        yield replace(site, before=text.of(*whole), after="")
    for part in real:
        yield text.site("negate", part, f"{text.cased('not', keyword)} ({text.of(*part)})", f"{what} is negated")
        if len(choices := text.split(_unbracketed(text, part), "OR")) > 1:
            sites = _drop_each(text, choices, f"one side of an OR in {what} is dropped")
            yield from (replace(site, kind="drop choice") for site in sites)


def _unbracketed(text: Text, span: Span) -> Span:
    while text.word(span[0]) == "(" and text.partner.get(span[0]) == span[1] - 1:
        if text.word(span[0] + 1) in ("SELECT", "WITH", "FROM"):
            break
        span = span[0] + 1, span[1] - 1
    return span


def _conjuncts(text: Text, span: Span) -> list[Span]:
    inner = _unbracketed(text, span)
    parts = text.split(inner, "AND")
    return parts if len(parts) > 1 and len(text.split(inner, "OR")) == 1 else [span]


def _drop_each(text: Text, parts: list[Span], description: str) -> Iterator[Site]:
    for place, (first, end) in enumerate(parts):
        with_separator = (first - 1, end) if place else (first, end + 1)
        site = text.site("drop", with_separator, "", description, anchor=first)
        yield replace(site, before=text.of(first, end), after="")


def join_types(text: Text) -> Iterator[Site]:
    for at in text.find("JOIN"):
        first = at
        while text.word(first - 1) in JOIN_WORDS - {"NATURAL", "ASOF"}:
            first -= 1
        side = " ".join(word for word in text.words[first:at] if word != "OUTER")
        end = text.until(at + 1, ",")
        has_a_condition = text.word(end) in ("ON", "USING") or text.word(first - 1) == "NATURAL"
        if side in _JOINS and has_a_condition:
            description = f"the {side.lower() or 'inner'} join becomes {_JOINS[side]}"
            shown = first, at + 1 if text.word(at + 1) == "(" else end
            yield text.site("swap", (first, at + 1), text.cased(f"{_JOINS[side]} join", at), description, shown, at)


def boundaries(text: Text) -> Iterator[Site]:
    for at in _comparisons(text):
        if other := _BOUNDARIES.get(text.words[at]):
            yield text.site("move", (at, at + 1), other, f"{text.words[at]} becomes {other}", _around(text, at))
    for at in text.find("BETWEEN"):
        if text.word(at - 1) in ("ROWS", "RANGE", "GROUPS") or text.word(at + 1) == "SYMMETRIC":
            continue
        is_negated, middle = text.word(at - 1) == "NOT", text.until(at + 1, ("AND",))
        first, end = _around(text, at)[0], _around(text, middle)[1]
        value, low, high = text.of(first, at - is_negated), text.of(at + 1, middle), text.of(middle + 1, end)
        for side, above, below in (("lower", ">", "<="), ("upper", ">=", "<")):
            within = f"({value} {above} {low} {text.of(middle, middle + 1)} {value} {below} {high})"
            instead = f"({text.of(at - 1, at)} {within})" if is_negated else within
            yield text.site(side, (first, end), instead, f"BETWEEN loses its {side} bound's own value", anchor=at)


def comparisons(text: Text) -> Iterator[Site]:
    # To negate a join's equality is a mutation of its condition already.
    of_joins = {part for at in _of_joins(text, "ON") for part in _conjuncts(text, (at + 1, text.until(at + 1, ",")))}
    for at in _comparisons(text):
        word, shown = text.words[at], _around(text, at)
        if word != "=" or shown not in of_joins:
            yield text.site("flip", (at, at + 1), _OPPOSITES[word], f"{word} becomes {_OPPOSITES[word]}", shown)
    for at in text.find("IS", "IN", "LIKE", "ILIKE"):
        word, written, negation = text.words[at], text.of(at, at + 1), text.cased("not", at)
        shown = _around(text, at)
        if word == "IN" and ("FOR" in text.words[shown[0] : at] or text.word(text.parent[at] - 1) == "POSITION"):
            continue
        span = (at, at + 2) if word == "IS" else (at - 1, at + 1)
        if "NOT" in text.words[slice(*span)]:
            yield text.site("flip", span, written, f"{word} loses its NOT", shown, at)
        else:
            instead = f"{written} {negation}" if word == "IS" else f"{negation} {written}"
            yield text.site("flip", (at, at + 1), instead, f"{word} gains a NOT", shown)


def _comparisons(text: Text) -> Iterator[int]:
    """Not the brackets of ARRAY<INT64>, nor half of a shift."""
    open_types = 0
    for at in text.find(*COMPARISONS):
        word = text.words[at]
        if word == "<" and text.word(at - 1) in ("ARRAY", "STRUCT", "MAP"):
            open_types += 1
        elif word == ">" and open_types:
            open_types -= 1
        elif COMPARISONS.isdisjoint((text.word(at - 1), text.word(at + 1))):
            yield at


def _around(text: Text, operator: int) -> Span:
    """An operator with both its operands."""
    lowest, first = text.inside(text.parent[operator])[0], operator - (text.word(operator - 1) == "NOT")
    while first > lowest:
        word = text.words[first - 1]
        is_select_distinct = word == "DISTINCT" and text.word(first) != "FROM"
        if word in _BETWEEN_OPERANDS or word == "NOT" or is_select_distinct or text.starts_a_clause(first - 1):
            break
        first = min(text.partner.get(first - 1, first - 1), first - 1)
    end = text.until(operator + 1, _BETWEEN_OPERANDS)
    return first, end - _ends_with_an_alias(text, operator, end)


def _ends_with_an_alias(text: Text, operator: int, end: int) -> bool:
    last, before = text.word(end - 1), text.word(end - 2)
    if end - 2 <= operator or not text.is_name(end - 1) or last.removesuffix("S") in _UNITS:
        return False
    return before not in _BEFORE_A_NAME and (before[-1].isalnum() or before[-1] in "_)]'\"`")
