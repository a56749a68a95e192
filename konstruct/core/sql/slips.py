"""Slips of syntax that sqlglot forgives and a warehouse does not. Only the tokens show them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot.tokenizer_core import Token, TokenType

from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.records import Problem

_CLAUSES = (
    TokenType.WHERE, TokenType.GROUP_BY, TokenType.HAVING, TokenType.QUALIFY, TokenType.ORDER_BY, TokenType.LIMIT,
)  # fmt: skip
_OPENS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSES = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
_BODIES = (TokenType.SELECT, TokenType.FROM)
# After these the clauses start afresh. ON is for INSERT's ON CONFLICT.
_RESTARTS = (*_BODIES, TokenType.UNION, TokenType.EXCEPT, TokenType.INTERSECT, TokenType.PIPE_GT, TokenType.ON)
_LIST_STARTS = (TokenType.SELECT, TokenType.L_PAREN, TokenType.GROUP_BY, TokenType.ORDER_BY, TokenType.PARTITION_BY)
_LIST_ENDS = (
    TokenType.FROM,
    TokenType.R_PAREN,
    TokenType.WHERE,
    TokenType.GROUP_BY,
    TokenType.HAVING,
    TokenType.ORDER_BY,
)
_VALUE_ENDS = (TokenType.VAR, TokenType.IDENTIFIER, TokenType.NUMBER, TokenType.STRING, TokenType.R_PAREN)
# Even a keyword is a name after these.
_BEFORE_NAMES = (TokenType.DOT, TokenType.COLON, TokenType.ALIAS)
_WATCHED = frozenset({*_CLAUSES, *_OPENS, *_CLOSES, *_RESTARTS, TokenType.COMMA, TokenType.WITH})


@dataclass(slots=True)
class _Level:
    """What has been seen inside one pair of brackets."""

    opener: TokenType | None = None
    is_query: bool = False
    in_ctes: bool = False
    clause: Token | None = None


def problems(tokens: Sequence[Token], dialect: Dialect) -> list[Problem]:
    return [Problem("invalid", word, (), token.line, detail) for token, word, detail in _slips(tokens, dialect)]


def _slips(tokens: Sequence[Token], dialect: Dialect) -> Iterator[tuple[Token, str, str]]:
    def kind_at(position: int) -> TokenType | None:
        return tokens[position].token_type if 0 <= position < len(tokens) else None

    def starts_a_list(position: int) -> bool:
        position -= kind_at(position) == TokenType.DISTINCT
        return kind_at(position) in _LIST_STARTS and (
            kind_at(position) == TokenType.L_PAREN or kind_at(position - 1) not in _BEFORE_NAMES
        )

    levels = [_Level()]
    for at in [at for at, token in enumerate(tokens) if token.token_type in _WATCHED]:
        token, level = tokens[at], levels[-1]
        kind, before, after = token.token_type, kind_at(at - 1), kind_at(at + 1)
        if kind == TokenType.COMMA:
            # Snowflake's arrays may have holes.
            may_be_empty = level.opener == TokenType.L_BRACKET and dialect.parser == "snowflake"
            if (before == TokenType.COMMA and not may_be_empty) or starts_a_list(at - 1):
                yield token, "stray comma", "a comma has nothing before it"
            elif "trailing comma" in dialect.refuses and (after is None or after in _LIST_ENDS):
                following = f"'{tokens[at + 1].text.upper()}'" if after else "the end"
                yield token, "trailing comma", f"a comma comes just before {following}"
        elif kind in _OPENS:
            # A name there is a CTE's own if WITH or a comma comes before it.
            follows_name = level.in_ctes and kind_at(at - 2) in (TokenType.WITH, TokenType.RECURSIVE, TokenType.COMMA)
            if follows_name and after in (*_BODIES, TokenType.WITH) and "cte without as" in dialect.refuses:
                yield token, "as", "a CTE has no AS before its query"
            levels.append(_Level(kind))
        elif kind in _CLOSES:
            levels = levels[:-1] or levels
        elif before in _BEFORE_NAMES:
            level.clause = None
        elif kind == TokenType.WITH:
            if level.in_ctes and before in (TokenType.R_PAREN, TokenType.COMMA):
                yield token, "with", "WITH is written twice, where a comma should part the CTEs"
            # Trino's WITH FUNCTION and WITH SESSION come before the query's own WITH.
            elif before in (None, TokenType.L_PAREN) and after not in (TokenType.FUNCTION, TokenType.SESSION):
                level.in_ctes = True
        elif kind in _RESTARTS:
            level.clause, level.in_ctes, level.is_query = None, False, level.is_query or kind == TokenType.SELECT
        elif level.is_query and _is_clause(kind, before, after):
            if level.clause and _CLAUSES.index(kind) < _CLAUSES.index(level.clause.token_type):
                is_early_having = (level.clause.token_type, kind) == (TokenType.HAVING, TokenType.GROUP_BY)
                if not is_early_having or "early having" in dialect.refuses:
                    yield (
                        token,
                        token.text.lower(),
                        f"{token.text.upper()} must come before {level.clause.text.upper()}",
                    )
            if kind == TokenType.GROUP_BY and (after is None or after in _LIST_ENDS):
                yield token, "group by", "GROUP BY has no key"
            level.clause = token


def _is_clause(kind: TokenType, before: TokenType | None, after: TokenType | None) -> bool:
    """Some warehouses let a column be called `limit` or `qualify`."""
    if kind == TokenType.LIMIT:
        return after == TokenType.NUMBER
    return kind != TokenType.QUALIFY or (before in _VALUE_ENDS and after in (*_VALUE_ENDS[:2], TokenType.L_PAREN))
