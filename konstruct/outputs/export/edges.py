"""Column lineage as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable

from konstruct.core.graph import Graph, Node
from konstruct.outputs.export.selection import column_edges
from konstruct.outputs.exporting import ExportRequest

_HEADER = ("source_relation", "source_column", "target_relation", "target_column", "transform", "expression")
# A spreadsheet runs a cell that starts with one of these, or with its full-width form.
_STARTS_A_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def as_csv(graph: Graph, request: ExportRequest) -> str:
    def named(column: Node) -> tuple[str, str]:
        return graph.label(graph.nodes[str(column.parent)]), column.name

    lines = [_line(_HEADER)]
    for edge in column_edges(graph, request):
        made, read = graph.nodes[edge.source], graph.nodes[edge.target]
        row = (*named(read), *named(made), edge.attrs.get("transform", ""), made.attrs.get("expression", ""))
        lines.append(_line(row))
    return "".join(lines)


def _line(row: Iterable[str]) -> str:
    """The writer quotes a carriage return only while its own lines end in one."""
    text = io.StringIO()
    csv.writer(text).writerow(map(_cell, row))
    return text.getvalue().removesuffix("\r\n") + "\n"


def _cell(text: str) -> str:
    return f"'{text}" if text.startswith(("\t", "\r")) or text.lstrip().startswith(_STARTS_A_FORMULA) else text
