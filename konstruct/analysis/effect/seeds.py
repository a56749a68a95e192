"""A seed's file as a query, since the warehouse holds only one version of it."""

from __future__ import annotations

import csv
import io
import re

from konstruct.core.errors import FileError
from konstruct.core.files import decode
from konstruct.engine.naming import Target
from konstruct.inputs.dbt.packages import as_dict
from konstruct.inputs.dbt.values import truthy
from konstruct.sandbox import StatementError, literal, quote

MOST_ROWS = 10_000
_DATE = r"\d{4}-\d\d-\d\d"
# What dbt infers, in the order that it tries them.
_TYPES = {
    "integer": r"[-+]?0*\d{1,9}",
    "bigint": r"[-+]?\d+",
    "float8": r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?",
    "date": _DATE,
    "timestamp": rf"{_DATE}[ t]\d\d:\d\d\S*",
    "boolean": "true|false",
}


def seed_query(seed: Target) -> str:
    node = seed.node
    try:
        text = decode(seed.project.packages[node.package].tree.read(node.path))
        lines = csv.reader(io.StringIO(text), delimiter=str(node.config.get("delimiter") or ","))
        header, *rows = [row for row, _ in zip(filter(None, lines), range(MOST_ROWS + 2), strict=False)]
    except (FileError, csv.Error, TypeError, ValueError) as error:
        raise StatementError(f"its file cannot be read: {error}") from None
    if len(rows) > MOST_ROWS:
        raise StatementError(f"a seed is read from its file only up to {MOST_ROWS:,} rows")
    if any(len(row) > len(header) for row in rows):
        raise StatementError("its file has a row with more values than the header")
    cells = [
        [None if c.strip().lower() in ("", "null") else c for c in row] + [None] * (len(header) - len(row))
        for row in rows
    ]
    stated = {str(name).lower(): str(kind) for name, kind in as_dict(node.config.get("column_types")).items()}
    is_quoted = truthy(node.config.get("quote_columns", True))
    outputs = []
    for place, name in enumerate(name.strip() for name in header):
        kind = stated.get(name.lower()) or _inferred([cell for row in cells if (cell := row[place]) is not None])
        outputs.append(f"cast(c{place} as {kind}) as {quote(name if is_quoted else name.lower())}")
    values = ",\n".join(f"({', '.join(map(literal, row))})" for row in cells or [[None] * len(header)])
    places = ", ".join(f"c{place}" for place in range(len(header)))
    return f"select {', '.join(outputs)} from (values {values}) as seed({places}) where {literal(bool(rows))}"


def _inferred(cells: list[str]) -> str:
    distinct = {cell.strip().lower() for cell in cells}
    return next((kind for kind, form in _TYPES.items() if all(re.fullmatch(form, c) for c in distinct)), "text")
