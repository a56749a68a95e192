"""Select items that choose columns by their names: COLUMNS(...), `* LIKE` and APPLY."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from fnmatch import translate
from typing import TYPE_CHECKING

from sqlglot import exp

from konstruct.core.sql import parsing, stars, terms
from konstruct.core.sql.records import SqlError
from konstruct.core.sql.scope import Output
from konstruct.core.sql.terms import STAR, Term

if TYPE_CHECKING:
    from konstruct.core.sql.expressions import Binder

_MATCHES = (exp.Like, exp.ILike, exp.SimilarTo, exp.Glob)
_GROUP = re.compile(r"\\(\d)")
_ESCAPE = re.compile(r"\\.")
_Test = Callable[[str], object]


def is_pattern(node: exp.Expr) -> bool:
    return type(node) is exp.Columns or _is_call(node, "COLUMNS")


def _is_call(node: exp.Expr, name: str) -> bool:
    return type(node) is exp.Anonymous and node.name.upper() == name


def _is_unpacked(node: exp.Expr) -> bool:
    return _is_call(node, "UNPACK") or _is_call(node, parsing.UNPACKED_COLUMNS)


def _filtered_star(node: exp.Expr) -> exp.Expr | None:
    """The star of `* LIKE '...'`."""
    node = node.this if type(node) is exp.Not else node
    return node.this if type(node) in _MATCHES and stars.is_star(node.this) else None


def _pattern_in(node: exp.Expr) -> exp.Expr | None:
    inside = node.walk(prune=lambda part: isinstance(part, exp.Query) or _is_unpacked(part))
    return next(filter(is_pattern, inside), None)


def outputs(binder: Binder, node: exp.Expr, alias: str | None) -> list[Output] | None:
    """The columns of a select item, or None when it holds no pattern."""
    if type(node) is exp.Apply:
        # ClickHouse names each after the text of its call.
        return [Output(STAR, terms.form("{}.{}", binder.term(node), Term(terms.UNKNOWN, STAR)))]
    if _filtered_star(node):
        return [_aliased(column, node, alias) for column in _picked(binder, node)]
    pattern = _pattern_in(node) if binder.statement.has_column_patterns else None
    if pattern is None:
        return None
    picked = _for_each(binder, node, pattern)
    return [_aliased(column, _picker(pattern), alias) for column in picked]


def value(binder: Binder, node: exp.Expr) -> Term | None:
    """The value of a call that is a pattern, or that unpacks one."""
    if is_pattern(node) and binder.column is not None:
        return binder.column.term
    if is_pattern(node) or _is_call(node, parsing.UNPACKED_COLUMNS):
        picked = columns(binder, node)
    elif _is_call(node, "UNPACK") and node.expressions and (pattern := _pattern_in(node.expressions[0])):
        picked = _for_each(binder, node.expressions[0], pattern)
    else:
        return None
    left_out = [Term(terms.LITERAL, name) for column in picked for name in sorted(column.absent)]
    return Term(terms.CALL, "COLUMNS", (*(column.term for column in picked), *left_out))


def _for_each(binder: Binder, node: exp.Expr, pattern: exp.Expr) -> list[Output]:
    before, found = binder.column, []
    for column in columns(binder, pattern):
        binder.column = column
        data_type = column.data_type if node is pattern else None
        found.append(replace(column, term=binder.term(node), data_type=data_type, starred=True))
    binder.column = before
    return found


def _picker(pattern: exp.Expr) -> exp.Expr:
    picker: exp.Expr = pattern.this if type(pattern) is exp.Columns else next(iter(pattern.expressions), exp.Null())
    return picker


def columns(binder: Binder, pattern: exp.Expr) -> list[Output]:
    """The columns that COLUMNS(...) picks."""
    return _picked(binder, _picker(pattern))


def _picked(binder: Binder, picker: exp.Expr) -> list[Output]:
    if stars.is_star(picker):
        return stars.expand(binder, picker)
    if type(picker) is exp.Array and all(item.is_string for item in picker.expressions):
        return [binder.lookup([binder.dialect.fold(item.name)], picker) for item in picker.expressions]
    listed = stars.expand(binder, _filtered_star(picker) or exp.Star())
    test: _Test
    if picker.is_string:
        test, text = stars.regex(_comparable(binder, picker), picker).search, picker.name
    else:
        test, text = _test(binder, picker.this if type(picker) is exp.Lambda else picker), picker.sql(comments=False)
    return [output for _, output in stars.matching(binder, [(None, output) for output in listed], test, text)]


def _test(binder: Binder, node: exp.Expr) -> _Test:
    """What a condition on a column's name says of each name."""
    if type(node) in (exp.Paren, exp.Not):
        inner = _test(binder, node.this)
        return inner if type(node) is exp.Paren else lambda name: not inner(name)
    if type(node) in (exp.And, exp.Or):
        both, combine = (
            (_test(binder, node.this), _test(binder, node.expression)),
            all if type(node) is exp.And else any,
        )
        return lambda name: combine(test(name) for test in both)
    is_on_name = type(node.this) is exp.Identifier or (isinstance(node.this, exp.Expr) and stars.is_star(node.this))
    if is_on_name and type(node) is exp.In and node.expressions and all(item.is_string for item in node.expressions):
        return {_comparable(binder, item) for item in node.expressions}.__contains__
    if not is_on_name or type(node) not in (*_MATCHES, exp.EQ, exp.NEQ) or not node.expression.is_string:
        raise SqlError(
            f"Konstruct cannot tell which columns '{node.sql(comments=False)[:60]}' picks", parsing.line_of(node)
        )
    text = node.expression.name.lower() if type(node) is exp.ILike else _comparable(binder, node.expression)
    if type(node) in (exp.Like, exp.ILike):
        text = re.escape(text).replace("%", ".*").replace("_", ".")
    elif type(node) is not exp.SimilarTo:
        text = translate(text) if type(node) is exp.Glob else re.escape(text)
    pattern, is_denied = stars.regex(text, node), bool(node.args.get("negate")) or type(node) is exp.NEQ
    return lambda name: bool(pattern.fullmatch(name)) != is_denied


def _comparable(binder: Binder, literal: exp.Expr) -> str:
    """A pattern minds letter case, and Konstruct keeps none where names ignore it."""
    letters = _ESCAPE.sub("", literal.name).replace("A-Z", "")
    if binder.dialect.letter_case == "ignored" and letters != letters.lower():
        message = f"Konstruct cannot tell which columns the pattern '{literal.name}' picks, as it has capitals"
        raise SqlError(message, parsing.line_of(literal))
    return literal.name


def _aliased(column: Output, picker: exp.Expr, alias: str | None) -> Output:
    """In an alias, `\\0` is the column's name and `\\1` a group of the pattern."""
    if alias is None:
        return column
    if column.name == STAR:
        # The names that the star left out say nothing about the new ones, but an edit to them must show.
        absent = frozenset(name if name.startswith("unlike ") else f"unlike {name}" for name in column.absent)
        return Output(STAR, terms.form("{} AS {}", column.term, Term(terms.LITERAL, alias)), None, True, absent)
    pattern = picker.expression if type(picker) is exp.SimilarTo else picker
    found = stars.regex(pattern.name, picker).search(column.name) if pattern.is_string else None
    groups = [column.name, *(found.groups("") if found else ())]
    return replace(column, name=_GROUP.sub(lambda slot: "".join(groups[int(slot[1]) :][:1]), alias))
