"""Functions that give several columns at once: Spark's generators, and DuckDB's UNNEST of a struct."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlglot import exp

from konstruct.core.sql import calls, parsing, structs, terms
from konstruct.core.sql.scope import Output
from konstruct.core.sql.terms import STAR, Term

if TYPE_CHECKING:
    from konstruct.core.sql.expressions import Binder

_ARRAY_MAKERS = ("ARRAY", "SPLIT", "SEQUENCE", "COLLECT_", "TRANSFORM", "FLATTEN")


def selected(binder: Binder, node: exp.Expr, output: Output) -> list[Output] | None:
    """The columns of a select item, when it is not the one `output`, which is named only if it has an alias."""
    if binder.dialect.parser == "duckdb" and calls.name_of(node) in ("UNNEST", "EXPLODE"):
        return _unnested(binder, node, output)
    return None if output.name else spark_columns(binder, node, output.term)


def _unnested(binder: Binder, node: exp.Expr, output: Output) -> list[Output] | None:
    first, *options = node.expressions or [node.this]
    subject = binder.output(first, "")
    fields = structs.fields(subject, binder.dialect)
    anything = Output(STAR, structs.field_of(output.term, STAR))
    if options:
        # RECURSIVE opens every struct on the way down, and then an alias is ignored.
        return [output, anything] if output.name else [anything]
    if fields[0].name != STAR:
        binder.scope.generators.pop()
        return fields
    # Nobody gives an alias that would be ignored, so with one this is a list.
    is_list = (
        output.name or subject.term.text.startswith("array(") or parsing.element_type(subject.data_type, binder.dialect)
    )
    return None if is_list else [anything]


def spark_columns(binder: Binder, node: exp.Expr, value: Term) -> list[Output] | None:
    """The columns of a generator whose bound call is `value`; None for anything else."""
    name = calls.name_of(node).removesuffix("_OUTER")
    if binder.dialect.parser not in ("spark", "databricks") or not node.expressions:
        return None
    call = value.args[0] if value.kind == terms.ANCHORED else value

    def part(column: str, *args: Term) -> Output:
        made = Term(terms.CALL, call.text, args)
        return Output(column, value.with_args((made, value.args[1])) if value is not call else made)

    def field(column: str) -> Output:
        return Output(column, structs.field_of(value, column))

    if name == "STACK" and node.expressions[0].is_int and (height := int(node.expressions[0].to_py())) > 0:
        cells = call.args[1:]
        width = -(-len(cells) // height)
        return [part(f"col{n}", call.args[0], *cells[n::width]) for n in range(width)]
    if name == "JSON_TUPLE":
        return [part(f"c{n}", call.args[0], key) for n, key in enumerate(call.args[1:])]
    if name not in ("INLINE", "EXPLODE", "POSEXPLODE", "STACK"):
        return None
    subject = binder.output(node.expressions[0], "")
    element = parsing.element_type(subject.data_type, binder.dialect)
    if name == "INLINE" and (listed := structs.listed_fields(subject.term, binder.dialect)):
        return [part(column.name or f"col{n}", column.term) for n, column in enumerate(listed, 1)]
    if name == "INLINE":
        return structs.fields(Output("", value, element), binder.dialect)
    # An array gives `col`, and a map `key` and `value`.
    is_array = element is not None or subject.term.text.startswith(_ARRAY_MAKERS)
    columns = [Output("col", value) if is_array else field(STAR)]
    return [field("pos"), *columns] if name == "POSEXPLODE" else columns
