"""Unpacks terms without hashing them, for a reader that compares only a few."""

from __future__ import annotations

import json
from typing import Any

from konstruct.core.sql.terms import Term


class _Unhashed(Term):
    __slots__ = ("is_hashed",)
    is_hashed: bool

    def __getattr__(self, name: str) -> Any:
        """Reached only for `digest` and `size`, while they are unset."""
        if name not in ("digest", "size"):
            raise AttributeError(name)
        stack = [self]
        while stack:
            term = stack[-1]
            if waiting := [arg for arg in term.args if isinstance(arg, _Unhashed) and not arg.is_hashed]:
                stack += waiting
            elif not stack.pop().is_hashed:
                term.is_hashed = True
                Term.__init__(term, term.kind, term.text, term.args, term.label)
        return getattr(self, name)


def unpack(packed: str) -> tuple[list[Term], list[Term]]:
    """The roots, as `terms.unpack` gives them, and every term under them."""
    table, roots = json.loads(packed)
    every: list[Term] = []
    for kind, text, label, *args in table:
        term = _Unhashed.__new__(_Unhashed)
        term.kind, term.text, term.label, term.is_hashed = kind, text, text if label is None else label, False
        term.args = tuple([every[position] for position in args])
        every.append(term)
    return [every[position] for position in roots], every
