"""Gives each reading of a relation in a query a scan of its own, so that a column says which side of a join it is on.

The canonical form marks only what it must with a role, which is too little to tell that. So a query that reads a
relation twice is bound again over tables that all look alike, which marks every side in full.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from konstruct.core.sql import terms
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.records import Shape, SqlError
from konstruct.core.sql.terms import STAR, Term

_ANY_TABLE = "any table"
_MOST_TERMS = 100_000


def has_roles(roots: Sequence[Term]) -> bool:
    return any(term.kind == terms.ROLE and term.text != terms.OUTER_QUERY for term in terms.walk(roots))


def bound(sql: str, dialect: Dialect, tables: Callable[[tuple[str, ...]], Shape]) -> tuple[dict[str, Term], Term]:
    """A query's formulas by name, and its rows, with no roles. Raises SqlError."""
    from konstruct.core.sql import summary  # it loads the parser
    from konstruct.core.sql.scope import Output, Query

    def alike(parts: tuple[str, ...]) -> Query:
        shape = tables(parts)
        scan = Term(terms.SCAN, _ANY_TABLE, (Term(terms.LITERAL, shape.id),), shape.label)
        outputs = [Output(name, Term(terms.COLUMN, name, (scan,)), kind) for name, kind in shape.columns.items()]
        star = [Output(STAR, Term(terms.COLUMN, STAR, (scan,)), absent=frozenset(shape.absent))] if shape.open else []
        return Query(outputs + star, scan, frozenset({_ANY_TABLE}))

    query = summary.bind_query(sql, dialect, alike)[0]
    done: dict[tuple[bytes, str], Term] = {}
    with summary.deep_stack():
        return {out.name: _apart(out.term, "", done) for out in query.outputs}, _apart(query.rows, "", done)


def _apart(term: Term, roles: str, done: dict[tuple[bytes, str], Term]) -> Term:
    key = term.digest, roles
    if key not in done:
        if len(done) > _MOST_TERMS:
            raise SqlError("it reads the same relations too many times")
        if term.kind == terms.SCAN:
            relation = term.args[0].text if term.args else ""
            done[key] = Term(terms.SCAN, relation, (Term(terms.LITERAL, roles),), term.label)
        elif term.kind == terms.ROLE and term.text != terms.OUTER_QUERY:
            done[key] = _apart(term.args[0], f"{roles} {term.text}", done)
        else:
            done[key] = term.with_args([_apart(arg, roles, done) for arg in term.args])
    return done[key]
