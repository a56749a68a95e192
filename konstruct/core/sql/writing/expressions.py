"""A condition or a formula whose names the caller is yet to place."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from konstruct.core.sql import fragments, parsing, summary, vocabulary
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.records import SqlError

LONGEST = 100_000

Name = tuple[str, ...]  # the parts of a dotted name

_WORD = re.compile(r"[^\W\d]\w*")
_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER)
_NEVER_BOOLEAN = (
    exp.Literal, exp.Null, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg, exp.DPipe, exp.Struct, exp.Array,
    exp.Interval, exp.Tuple, exp.Lower, exp.Upper, exp.Length, exp.Concat, exp.Trim, exp.Round, exp.Abs, exp.Extract,
)  # fmt: skip


@dataclass(frozen=True)
class Expression:
    tree: exp.Expr

    @property
    def names(self) -> list[Name]:
        return list(dict.fromkeys(name for _, name in references(self.tree)))

    @property
    def is_a_name(self) -> bool:
        return any(node is self.tree for node, _ in references(self.tree))

    @property
    def of_no_rows(self) -> str | None:
        """The number that an aggregate gives when it has no rows, unless that is NULL."""
        tree = self.tree.this if isinstance(self.tree, exp.Filter) else self.tree
        if isinstance(tree, exp.Count | exp.CountIf | exp.ApproxDistinct):
            return "0"
        if isinstance(tree, exp.Coalesce) and tree.expressions and tree.expressions[-1].is_number:
            return Expression(tree.this).of_no_rows or str(tree.expressions[-1].sql())
        return None


def references(tree: exp.Expr) -> Iterator[tuple[exp.Expr, Name]]:
    """Each name, with the node that holds all of it."""
    for column in list(tree.find_all(exp.Column, bfs=False)):
        node: exp.Expr = column
        parts = [part.name for part in column.parts]
        # The parser keeps four parts in a column, and any more as fields of it.
        while len(parts) >= 4 and isinstance(node.parent, exp.Dot) and node.arg_key == "this":
            node = node.parent
            parts.append(node.expression.name)
        yield node, tuple(parts)


def condition(text: str, dialect: Dialect, *, allow_comments: bool = False) -> Expression:
    """Raises SqlError unless `text` is one test of one row."""
    tree = _parse(text, dialect, allow_comments)
    if any(map(is_aggregate, tree.walk())):
        raise SqlError("it holds an aggregate, and a condition tests one row at a time")
    is_cast = isinstance(tree, exp.Cast) and not tree.to.is_type("boolean")
    if is_cast or isinstance(tree, _NEVER_BOOLEAN) or not isinstance(tree, exp.Condition | exp.Binary):
        raise SqlError("it is a value, and not true or false")
    return Expression(tree)


def formula(text: str, dialect: Dialect, *, aggregates: bool) -> Expression:
    """Raises SqlError unless `text` is one value: of a group of rows with `aggregates`, and else of other values."""
    tree = _parse(text, dialect, True)
    if any(map(is_aggregate, tree.walk())) != aggregates:
        raise SqlError("it has no aggregate" if aggregates else "it aggregates other metrics")
    return Expression(tree)


def is_aggregate(node: exp.Expr) -> bool:
    return isinstance(node, exp.AggFunc) or (type(node) is exp.Anonymous and vocabulary.is_aggregate(node.name.upper()))


def _parse(text: str, dialect: Dialect, allow_comments: bool) -> exp.Expr:
    if len(text) > LONGEST:
        raise SqlError(f"it is longer than the limit of {LONGEST:,} characters")
    if "\0" in text:
        raise SqlError("it holds a NUL character")
    tokens = _tokens(text, dialect)
    if not allow_comments and any(token.comments for token in tokens):
        raise SqlError("it holds a comment, which could hide a part of it")
    with summary.deep_stack():
        # This first parse holds the limits on nesting, and leaves calls in a form that cannot be translated.
        parsing.parse(tokens, text, dialect)
        try:
            (tree,) = parsing.sqlglot_dialect(dialect).parser().parse(_tokens(text, dialect), text)
        except (SqlglotError, ValueError, TypeError, AttributeError, IndexError) as error:
            raise SqlError(f"it does not parse: {str(error).splitlines()[0]}") from None
    assert tree is not None
    _check(tree)
    return tree.unnest().copy()


def _tokens(text: str, dialect: Dialect) -> list[Token]:
    found = parsing.statements(text, dialect)
    if len(found) != 1:
        raise SqlError("it is several statements" if found else "it is empty")
    tokens = found[0][1:] if found[0][0].token_type == TokenType.WHERE and found[0][1:] else found[0]
    # An entity may well be called case, group or table.
    for token, following in pairwise(tokens):
        if following.token_type == TokenType.DOT and token.token_type not in _QUOTED and _WORD.fullmatch(token.text):
            token.token_type, token.text = TokenType.VAR, text[token.start : token.end + 1]
    return tokens


def _check(tree: exp.Expr) -> None:
    depths = {id(tree.parent): 0}
    for node in tree.walk():
        node.comments = None
        depths[id(node)] = depths[id(node.parent)] + (not isinstance(node, exp.Connector))
        if depths[id(node)] > parsing.DEEPEST_NESTING:
            raise SqlError(f"it is nested more than {parsing.DEEPEST_NESTING} levels deep")
        is_counted = isinstance(node, exp.Star) and isinstance(node.parent, exp.Count)
        if not is_counted and (what := fragments.REFUSED.get(type(node))):
            raise SqlError(f"it holds {what}")
        is_generator = type(node) is exp.Anonymous and node.name.upper() in vocabulary.ROW_GENERATORS
        if is_generator or isinstance(node, exp.Explode):
            raise SqlError("it holds a function that makes rows")
    if not isinstance(tree, exp.Condition | exp.Binary | exp.Filter | exp.WithinGroup | exp.IgnoreNulls):
        raise SqlError("it is not an expression")
