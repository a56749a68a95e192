"""Draws a document as text, for a terminal or a pipe."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence

from konstruct.core.document import Block, Code, Folded, Heading, Outline, Paragraph, Span, Style, Table, Text, spans

_COLOURS = {"name": "36", "strong": "1", "dim": "2", "good": "1;32", "bad": "1;31", "warning": "33"}
# A project's text must not move the cursor, recolour the screen or reverse the line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_DEEPEST_INDENT = 24


def draw(blocks: Sequence[Block], style: Style) -> str:
    lines: list[str] = []
    previous: Block | None = None
    for block in blocks:
        if previous is not None and not isinstance(previous, Heading):
            lines.append("")
        lines += _block(block, style)
        previous = block
    return "\n".join(line.rstrip() for line in lines)


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def _paint(text: Text, style: Style) -> str:
    def paint(span: Span) -> str:
        safe = printable(span.text)
        return f"\x1b[{_COLOURS[span.tone]}m{safe}\x1b[0m" if style.colour and span.tone in _COLOURS and safe else safe

    return "".join(map(paint, spans(text)))


def _block(block: Block, style: Style) -> Iterator[str]:
    match block:
        case Heading(text):
            yield _paint([Span(s.text, "strong" if s.tone == "plain" else s.tone) for s in spans(text)], style)
        case Paragraph(str(text)) if style.width:
            yield from textwrap.wrap(printable(text), style.width, break_long_words=False, break_on_hyphens=False)
        case Paragraph(text):
            yield _paint(text, style)
        case Code(text):
            yield from (f"  {line}" for line in printable(text).split("\n"))
        case Table():
            yield from _table(block, style)
        case Outline():
            yield from _outline(block, style)
        case Folded(title, blocks):
            yield draw([Heading(title), *blocks], style)


def _table(table: Table, style: Style) -> Iterator[str]:
    header: list[Text] = [Span(header, "dim") for header in table.headers]
    rows = [
        [[Span(" ".join(s.text.splitlines()), s.tone) for s in spans(cell)] for cell in row]
        for row in [header, *table.rows]
    ]
    lengths = [[len(_paint(cell, Style())) for cell in row] for row in rows]
    widths = [max(column) for column in zip(*lengths, strict=True)]
    for row, row_lengths in zip(rows, lengths, strict=True):
        cells = zip(row, row_lengths, widths, strict=True)
        yield "  " + "  ".join(_paint(cell, style) + " " * (width - length) for cell, length, width in cells)


def _outline(outline: Outline, style: Style) -> Iterator[str]:
    fork, corner, pipe = ("├─ ", "└─ ", "│  ") if style.unicode else ("|- ", "`- ", "|  ")
    stack = [(branch, "  ", "  ", 0) for branch in reversed(outline.branches)]
    while stack:
        branch, first, rest, depth = stack.pop()
        yield _paint(Span(first, "dim"), style) + _paint(branch.text, style).replace("\n", f"\n{rest}  ")
        for position, child in enumerate(reversed(branch.children)):
            if depth >= _DEEPEST_INDENT:
                stack.append((child, first, rest, depth))
            elif outline.tree:
                stack.append(
                    (child, rest + (fork if position else corner), rest + (pipe if position else "   "), depth + 1)
                )
            else:
                stack.append((child, f"{rest}  ", f"{rest}  ", depth + 1))
