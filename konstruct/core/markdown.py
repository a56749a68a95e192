"""Draws a document as GitHub's Markdown, in which a project's text stays text."""

from __future__ import annotations

import html
import re
from collections.abc import Sequence

from konstruct.core.document import Block, Code, Folded, Heading, Outline, Paragraph, Span, Table, Text, spans
from konstruct.core.terminal import printable

_SPECIAL = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d)\.")
# Outside code, GitHub turns these into mentions, references and links even when they are escaped.
_LINKED = re.compile(r"(\S*(?:[@#]\S|://|www\.)\S*)")
_DEEPEST_INDENT = 8


def draw(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def _fence(text: str, at_least: int) -> str:
    return "`" * max(at_least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    fence = _fence(text, 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _span(span: Span) -> str:
    text = printable(" ".join(span.text.split("\n")))
    if not text.strip():
        return text
    if span.tone == "name":
        return _code(text)
    pieces = _LINKED.split(text)
    pieces[::2] = [html.escape(_SPECIAL.sub(r"\\\g<0>", piece), quote=False) for piece in pieces[::2]]
    pieces[1::2] = map(_code, pieces[1::2])
    text = "".join(pieces)
    return text.replace(text.strip(), f"**{text.strip()}**") if span.tone in ("strong", "good", "bad") else text


def _inline(text: Text) -> str:
    return "".join(map(_span, spans(text)))


def _cell(text: Text) -> str:
    # A bar ends a cell even inside code.
    return re.sub(r"\\?\|", r"\\|", _inline(text))


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_inline(text)}"
        case Paragraph(text):
            return _inline(text).strip()
        case Code(text, language):
            return f"{_fence(text, 3)}{language}\n{printable(text)}\n{_fence(text, 3)}"
        case Table(headers, rows):
            lines = [list(map(_cell, headers)), ["---"] * len(headers), *(list(map(_cell, row)) for row in rows)]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
        case Outline(branches):
            items = []
            stack = [(branch, 0) for branch in reversed(branches)]
            while stack:
                branch, depth = stack.pop()
                items.append(f"{'  ' * min(depth, _DEEPEST_INDENT)}- {_inline(branch.text).strip()}")
                stack += [(child, depth + 1) for child in reversed(branch.children)]
            return "\n".join(items)
        case Folded(title, blocks):
            return f"<details>\n<summary>{html.escape(title)}</summary>\n\n{draw(blocks)}\n\n</details>"
