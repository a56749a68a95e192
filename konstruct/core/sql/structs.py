"""The fields of a struct, where the query builds it or its type is known."""

from __future__ import annotations

from konstruct.core.sql import parsing, rows, terms
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.scope import Output
from konstruct.core.sql.terms import STAR, Term

BUILDERS = ("STRUCT", "STRUCT_PACK")
NAMING_FORMS = {"{} AS {}": (1, 0), "{} => {}": (0, 1)}  # where the name and the value are


def field_of(value: Term, name: str) -> Term:
    return terms.form("{}.{}", value, Term(terms.UNKNOWN if name == STAR else terms.LITERAL, name))


def field(value: Output, name: str, written: str, dialect: Dialect) -> Output:
    """The field that is `name` when folded."""
    known = fields(value, dialect)
    if found := next((output for output in known if output.name == name), None):
        return found
    # The value may be JSON, whose keys keep their case.
    keeps_case = dialect.parser in ("duckdb", "bigquery", "snowflake", "")
    return Output(name, field_of(value.term, written if keeps_case else name))


def fields(value: Output, dialect: Dialect) -> list[Output]:
    """Every field; one star when they are not known."""
    built = _built(value.term, dialect)
    if built and all(output.name for output in built):
        return built
    typed = parsing.struct_fields(value.data_type, dialect) or ((STAR, None),)
    return [Output(name, field_of(value.term, name), kind) for name, kind in typed]


def _built(value: Term, dialect: Dialect) -> list[Output]:
    """The fields of a struct that is written out. One with no name has an empty one."""
    if value.kind == terms.ANCHORED and value.text == "matched rows":
        return [o.valued(rows.null_extended(o.term, value.args[1])) for o in _built(value.args[0], dialect)]
    if value.kind == terms.FORM and value.text.startswith("tuple("):
        return [Output("", arg) for arg in value.args]
    # Snowflake's braces make JSON, whose members are not the values put in.
    if value.kind != terms.CALL or dialect.parser == "snowflake":
        return []
    if value.text == "NAMED_STRUCT" and all(key.text.startswith("'") for key in value.args[::2]):
        return [Output(_name(key, dialect), arg) for key, arg in zip(value.args[::2], value.args[1::2], strict=False)]
    if value.text not in (*BUILDERS, "ROW"):
        return []
    built = []
    for arg in value.args:
        if arg.kind == terms.FORM and arg.text in NAMING_FORMS:
            name, term = (arg.args[position] for position in NAMING_FORMS[arg.text])
            built.append(Output(_name(name, dialect), term))
        else:
            built.append(Output("", arg))
    # An unknown number of columns, or a star among the arguments, hides which field is which.
    return [] if any(output.name == STAR or output.term.text == "ROW" for output in built) else built


def _name(key: Term, dialect: Dialect) -> str:
    return dialect.fold(key.text.strip("'"), True)


def listed_fields(array: Term, dialect: Dialect) -> list[Output]:
    """For an array of structs that is written out, the array of each field, under the first struct's names."""
    is_list = (array.kind, array.text.partition("(")[0].upper()) in ((terms.FORM, "ARRAY"), (terms.CALL, "ARRAY"))
    elements = [_built(element, dialect) for element in array.args] if is_list else []
    if not elements or len({len(element) for element in elements}) > 1:
        return []
    columns = list(zip(*elements, strict=True))
    if any(cell.name not in ("", column[0].name) for column in columns for cell in column):
        return []
    return [Output(column[0].name, Term(terms.CALL, "ARRAY", tuple(o.term for o in column))) for column in columns]
