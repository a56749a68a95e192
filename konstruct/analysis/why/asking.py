"""The column that was asked about, and the key that picks its row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation

from konstruct.core.errors import QueryError
from konstruct.core.names import closest, joined
from konstruct.core.sql.provenance.formulas import Formula, Ref
from konstruct.engine.naming import Target
from konstruct.sandbox.base import Column
from konstruct.sandbox.bench import Bench
from konstruct.sandbox.quoting import literal

_LARGEST_EXPONENT = 400


def column_named(bench: Bench, ref: str) -> Target:
    directory = bench.edition.directory
    found = directory.resolve(ref)
    if not found:
        raise _unknown(f"There is no column '{ref}'.", directory.suggestions(ref))
    if len(found) > 1:
        raise QueryError(f"'{ref}' names {len(found)} things. Give its id.", suggestions=[each.id for each in found])
    target = found[0]
    if target.column is None:
        columns = [each.label for each in target.columns()]
        example = f" Try one of its columns, such as {columns[0]}." if columns else ""
        raise QueryError(f"{target.label} is not a column.{example}", suggestions=columns[:20])
    if target.node.kind != "model":
        raise QueryError(f"{target.node.label} is a {target.node.kind}, and only a model's values are computed by SQL.")
    return target


def output_named(columns: Sequence[Column], name: str, model: str) -> Column:
    bare, names = name.strip().strip('"'), [column.name for column in columns]
    same = [c for c in columns if c.name in (name, bare)] or [c for c in columns if c.name.lower() == bare.lower()]
    if not same:
        near = closest(bare, names)
        raise _unknown(f"{model} has no column '{name}'." + f" It has {joined(names)}." * (not near), near)
    return same[0]


def key_conditions(columns: Sequence[Column], where: Mapping[str, object], model: str) -> list[Formula]:
    return [_condition(output_named(columns, name, model), value, model) for name, value in where.items()]


def _condition(column: Column, value: object, model: str) -> Formula:
    ref, text = Ref(0, column.name), str(value)
    if "\0" in text:
        raise QueryError(f"The value for {column.name} holds a NUL character, which SQL cannot.")
    if value is None or text.lower() == "null":
        as_text = (" or ", ref, f" = {literal(text)}") if value is not None and column.kind == "text" else ()
        return Formula((ref, " is null", *as_text), is_safe=True)
    written = literal(text)
    if column.kind in ("integer", "decimal"):
        # As text, DuckDB would round 3.4 to the column's type, and pick the row of 3.
        try:
            number = Decimal(text)
        except InvalidOperation:
            number = Decimal("NaN")
        if not number.is_finite() or abs(number.adjusted()) > _LARGEST_EXPONENT:
            raise QueryError(f"{model}.{column.name} holds numbers, and {written} is not one.")
        written = literal(number)
    elif column.type.lower() == "date" and ":" in text:
        written = f"cast({written} as timestamp)"  # read as a date, it would lose its time and pick that day
    return Formula((ref, f" = {written}"), is_strict=True, is_safe=True, rejects_null=True)


def _unknown(message: str, meant: list[str]) -> QueryError:
    return QueryError(message + (f" Did you mean {meant[0]}?" if meant else ""), suggestions=meant)
