"""Checks that aggregates stand only where they may, and that a grouped query reads only its keys."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from sqlglot import exp

from konstruct.core.sql import rows, structs, terms, vocabulary
from konstruct.core.sql.scope import Groups, Output, Scope
from konstruct.core.sql.terms import STAR, Term

_NEVER_SCALAR = (exp.AggFunc, exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls, exp.Apply)


@contextmanager
def row_by_row(scope: Scope, clause: str) -> Iterator[list[Term]]:
    """For a clause that sees one row at a time. The caller lists the values that it binds."""
    values: list[Term] = []
    before, scope.over_rows = scope.over_rows, {}
    yield values
    found, scope.over_rows = scope.over_rows, before
    if found and _is_checked(scope):
        for term in terms.walk(values, terms.value_args):
            if term.digest in found:
                name, node = found[term.digest]
                what = "window function" if term.text == "window" else "aggregate"
                scope.statement.refuse(name.lower(), node, f"{clause} cannot hold the {what} {name}")


def _is_checked(scope: Scope) -> bool:
    # An aggregate of the columns of an outer query belongs to that query.
    return "loose grouping" in scope.statement.dialect.refuses and not (scope.outer and scope.outer.correlations)


def start(scope: Scope, keys: Sequence[Term], ordinals: Collection[int] = ()) -> None:
    """From here on, the scope notes each column that is read outside the keys and the aggregates."""
    covered: set[bytes] = set()
    for key in terms.walk(keys, _members):
        if key.kind == terms.UNKNOWN or (key.kind == terms.CALL and key.text == "ROW"):
            return
        covered.add(key.digest)
    if "loose grouping" in scope.statement.dialect.refuses and (keys or _is_checked(scope)):
        scope.groups = Groups(tuple(keys), frozenset(covered), frozenset(ordinals))


def _members(key: Term) -> tuple[Term, ...]:
    """What may count as grouped along with `key`."""
    is_list = key.kind == terms.CALL and key.text in ("", "ROLLUP", "CUBE", "GROUPINGSETS", *structs.BUILDERS)
    if (
        is_list
        or key.text in structs.NAMING_FORMS
        or key.kind == terms.EITHER
        or (key.kind == terms.OPERATOR and key.text in ("AND", "OR"))
    ):
        return key.args
    # Warehouses differ on whether a longer path may be read from a grouped one.
    return key.args[:1] if key.kind == terms.FORM and key.text.startswith("jsonextract") else ()


def may_aggregate(node: exp.Expr) -> bool:
    """A function that Konstruct has not heard of may be a user's own aggregate."""
    if type(node) is exp.Anonymous:
        return node.name.upper().rstrip() not in vocabulary.SCALARS
    if type(node) is exp.Dot:
        return isinstance(node.expression, exp.Func)
    return isinstance(node, _NEVER_SCALAR) or node.key.endswith("agg")


def check(scope: Scope, outputs: Sequence[Output], in_select_list: range) -> None:
    """Reports the loose columns. Those outside `in_select_list` were read in later clauses, which see aliases."""
    groups = scope.groups
    names = {output.name for output in outputs}
    # An unknown number of columns also hides which ones the ordinals name.
    if groups is None or STAR in names:
        return
    for position, (column, node) in enumerate(groups.loose):
        if (position in in_select_list or column.name not in names) and not _is_excused(scope, groups, column, node):
            where = "in GROUP BY" if groups.keys else "grouped, as the query has no GROUP BY,"
            detail = f"the column {column.name} is neither {where} nor inside an aggregate"
            scope.statement.refuse(column.name, node, detail)


def _is_excused(scope: Scope, groups: Groups, column: Output, node: exp.Expr) -> bool:
    name, term = column.name, column.term
    if rows.is_constant(term) or term.kind == terms.UNKNOWN:
        return True
    if name in vocabulary.DATE_UNITS and type(node.parent) is exp.Anonymous:
        return True
    is_open = any(source.find(STAR) for source in scope.sources)
    # A name that no known column has may be something else altogether.
    may_be_no_column = scope.outer is not None or name in vocabulary.PSEUDO_COLUMNS or "$" in name
    if may_be_no_column and not any(source.find(name) for source in scope.sources):
        return True
    parts = list(terms.walk(groups.keys, terms.value_args))
    in_keys = {(part.args[0].text, part.text) for part in parts if part.kind == terms.COLUMN}
    read = terms.columns_in(term)
    # Here one value can have two terms, so a key that merely reads the column has to do.
    is_unsure = is_open or any(
        part.kind == terms.ANCHORED and part.text.startswith(("call", "elements")) for part in parts
    )
    if (is_unsure or any(name in source.merged for source in scope.sources)) and not in_keys.isdisjoint(read):
        return True
    # In Postgres a table's primary key stands for all its columns, and any key may be one.
    return scope.statement.dialect.parser == "postgres" and not _tables([term]).isdisjoint(_tables(groups.keys))


def _tables(values: Sequence[Term]) -> set[str]:
    """The tables of those values that are plain columns."""
    parts = terms.walk(values, lambda term: term.args if term.kind in (terms.ROLE, terms.EITHER) else _members(term))
    return {part.args[0].text for part in parts if part.kind == terms.COLUMN}
