"""Lineage as a Mermaid flowchart or a Graphviz graph."""

from __future__ import annotations

from dataclasses import dataclass

from konstruct.core import mermaid
from konstruct.core.graph import RELATION_KINDS, Graph, Node
from konstruct.core.terminal import printable
from konstruct.outputs.export import selection
from konstruct.outputs.exporting import ExportRequest

_STORED = ("source", "seed", "table")
_MERMAID_SHAPES = dict.fromkeys(_STORED, "[({})]") | {"exposure": "([{}])", "task": "[[{}]]"}
_DOT_SHAPES = dict.fromkeys(_STORED, "cylinder") | {"exposure": "ellipse", "task": "component"}


@dataclass
class _Box:
    node: Node
    label: str
    columns: list[Node]


@dataclass
class _Diagram:
    boxes: list[_Box]
    # Users' names are only ever labels, so none can be read as a keyword.
    names: dict[str, str]
    arrows: list[tuple[str, str, bool]]  # the ids at both ends, and whether it is dotted


def _diagram(graph: Graph, request: ExportRequest) -> _Diagram:
    columns = selection.columns_kept(graph, request) if request.columns else set()
    boxes = [
        _Box(node, _label(graph, node), [column for column in graph.columns_of(node.id) if column.id in columns])
        for node in selection.kept(graph, request, *RELATION_KINDS, "exposure", "task")
    ]
    order = {node.id: n for n, node in enumerate(node for box in boxes for node in (box.node, *box.columns))}
    values = [(edge.target, edge.source) for edge in selection.column_edges(graph, request)] if columns else []
    drawn = {tuple(graph.nodes[end].parent for end in ends) for ends in values}
    arrows = {(*ends, False) for ends in values}
    for edge in graph.edges:
        if edge.kind in ("feeds", "runs", "precedes"):
            start = graph.nodes[edge.source].parent or edge.source
            # Between columns, an arrow from a whole relation is for one that only decides the rows.
            is_dotted = edge.kind != "feeds" or (request.columns and graph.nodes[edge.target].kind in RELATION_KINDS)
            arrows |= set() if (start, edge.target) in drawn else {(start, edge.target, is_dotted)}
    shown = [arrow for arrow in arrows if arrow[0] in order and arrow[1] in order]
    names = {key: f"n{number}" for key, number in order.items()}
    return _Diagram(boxes, names, sorted(shown, key=lambda arrow: (order[arrow[0]], order[arrow[1]], arrow[2])))


def _label(graph: Graph, node: Node) -> str:
    return graph.label(node) + (" (not read)" if node.attrs.get("status") == "opaque" else "")


def as_mermaid(graph: Graph, request: ExportRequest) -> str:
    diagram = _diagram(graph, request)
    names, lines = diagram.names, []
    for box in diagram.boxes:
        name, label = names[box.node.id], f'"{mermaid.escaped(box.label)}"'
        if box.columns:
            inside = [f'  {names[column.id]}["{mermaid.escaped(column.name)}"]' for column in box.columns]
            lines += [f"subgraph {name}[{label}]", *inside, "end"]
        else:
            lines.append(name + _MERMAID_SHAPES.get(box.node.kind, "[{}]").format(label))
    lines += [f"{names[start]} {'-.->' if dotted else '-->'} {names[end]}" for start, end, dotted in diagram.arrows]
    if request.select and request.select.id in names:
        lines.append(f"style {names[request.select.id]} stroke-width:3px")
    return "\n  ".join(["flowchart LR", *lines]) + "\n"


def as_dot(graph: Graph, request: ExportRequest) -> str:
    diagram = _diagram(graph, request)
    names, lines = diagram.names, ["rankdir=LR;", "node [shape=box];"]

    def node(drawn: Node, label: str, shape: str | None) -> str:
        marks = (f", shape={shape}" if shape else "") + (", penwidth=3" if drawn is request.select else "")
        return f"{names[drawn.id]} [label={_dot_text(label)}{marks}];"

    for box in diagram.boxes:
        if box.columns:
            # An arrow cannot end at a cluster, so its title is a node.
            inside = [node(box.node, box.label, "plaintext"), *(node(each, each.name, None) for each in box.columns)]
            lines += [f"subgraph cluster_{names[box.node.id]} {{", *(f"  {line}" for line in inside), "}"]
        else:
            lines.append(node(box.node, box.label, _DOT_SHAPES.get(box.node.kind)))
    for start, end, dotted in diagram.arrows:
        lines.append(f"{names[start]} -> {names[end]}{' [style=dotted]' if dotted else ''};")
    return "\n  ".join(["digraph lineage {", *lines]) + "\n}\n"


def _dot_text(text: str) -> str:
    r"""Graphviz reads `\N` and `&lt;` inside a label's quotes."""
    escapes = {"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"}
    return '"' + "".join(escapes.get(letter, letter) for letter in printable(text)) + '"'
