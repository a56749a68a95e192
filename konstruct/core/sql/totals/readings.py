"""Gives each reading of a relation in a query a scan of its own, so that a column says which side of a join it is on.

The canonical form marks only what it must with a role, which is too little to tell that. So a query that reads a
relation twice is bound again over tables that all look alike, which marks every side in full.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from konstruct.core.sql import terms
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.records import Shape, SqlError
from konstruct.core.sql.terms import STAR, Term

if TYPE_CHECKING:
    from konstruct.core.sql.scope import Query

_ANY_TABLE = "any table"
_MOST_TERMS = 100_000


def has_roles(roots: Sequence[Term]) -> bool:
    return any(term.kind == terms.ROLE and term.text != terms.OUTER_QUERY for term in terms.walk(roots))


def bound(sql: str, dialect: Dialect, tables: Callable[[tuple[str, ...]], Shape]) -> tuple[dict[str, Term], Term]:
    """A query's formulas by name, and its rows, with no roles. Raises SqlError."""
    from konstruct.core.sql import summary  # it loads the parser

    query = summary.bind_query(sql, dialect, lambda parts: alike(tables(parts)))[0]
    with summary.deep_stack():
        *formulas, over = apart([*(output.term for output in query.outputs), query.rows])
    return {output.name: formula for output, formula in zip(query.outputs, formulas, strict=True)}, over


def alike(shape: Shape) -> Query:
    from konstruct.core.sql.scope import Output, Query

    scan = Term(terms.SCAN, _ANY_TABLE, (Term(terms.LITERAL, shape.id),), shape.label)
    outputs = [Output(name, Term(terms.COLUMN, name, (scan,)), kind) for name, kind in shape.columns.items()]
    star = [Output(STAR, Term(terms.COLUMN, STAR, (scan,)), absent=frozenset(shape.absent))] if shape.open else []
    return Query(outputs + star, scan, frozenset({_ANY_TABLE}))


def apart(roots: Sequence[Term]) -> list[Term]:
    """What was bound over `alike` tables, with a scan for each reading in place of its roles."""
    done: dict[tuple[bytes, str], Term] = {}
    return [_apart(root, "", done) for root in roots]


def _apart(term: Term, roles: str, done: dict[tuple[bytes, str], Term]) -> Term:
    key = term.digest, roles
    if key not in done:
        if len(done) > _MOST_TERMS:
            raise SqlError("it reads the same relations too many times")
        if term.kind == terms.SCAN:
            relation = term.args[0].text if term.args else term.text
            done[key] = Term(terms.SCAN, relation, (Term(terms.LITERAL, roles),), term.label)
        elif term.kind == terms.ROLE and term.text != terms.OUTER_QUERY:
            done[key] = _apart(term.args[0], f"{roles} {term.text}", done)
        else:
            done[key] = term.with_args([_apart(arg, roles, done) for arg in term.args])
    return done[key]
