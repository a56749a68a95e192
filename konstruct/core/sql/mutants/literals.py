"""The values and names that are written in a query."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation

from sqlglot.tokenizer_core import TokenType

from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.mutants.text import COMPARISONS, Text

_BEFORE_A_BOUND = COMPARISONS | {"BETWEEN", "AND", "WHEN"}


@dataclass
class Literals:
    strings: list[str] = field(default_factory=list)
    numbers: list[Decimal] = field(default_factory=list)
    bounds: list[Decimal] = field(default_factory=list)  # the numbers that something is compared with
    names: list[str] = field(default_factory=list)  # of anything but a function
    comments: list[str] = field(default_factory=list)


def literals_in(sql: str, dialect: Dialect) -> Literals:
    """Raises SqlError."""
    text, found = Text(sql, dialect), Literals()
    for at, token in enumerate(text.tokens):
        found.comments += token.comments
        if token.token_type.name.endswith("STRING"):
            found.strings.append(token.text)
        elif token.token_type in (TokenType.VAR, TokenType.IDENTIFIER) and text.word(at + 1) != "(":
            found.names.append(token.text)
        elif token.token_type == TokenType.NUMBER:
            try:
                number = Decimal(token.text)
            except InvalidOperation:
                continue
            found.numbers.append(number)
            is_negative = text.word(at - 1) == "-"
            is_listed = text.parent[at] > 0 and text.word(text.parent[at] - 1) == "IN"
            if is_listed or text.word(at - 1 - is_negative) in _BEFORE_A_BOUND or text.word(at + 1) in COMPARISONS:
                found.bounds.append(-number if is_negative else number)
    return found
