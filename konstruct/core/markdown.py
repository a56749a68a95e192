"""Draws a document as GitHub's Markdown, in which a project's text stays text."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from urllib.parse import quote

from konstruct.core.document import Block, Code, Folded, Heading, Outline, Paragraph, Span, Table, Text, spans
from konstruct.core.terminal import printable

_SPECIAL = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|!$")
# The last character of what would start a list or a rule.
_BLOCK_START = re.compile(r"^(\d*)((?<=\d)[.)](?=\s|$)|(?<!\d)[-+=])")
# Outside code, GitHub turns these into mentions, references, links and emoji even when they are escaped.
_LINKED = re.compile(r"[@#]\S|://|www\.|\bgh-\d|(?<![^\W_]):[\w+-]+:", re.IGNORECASE)
_BOLD = ("strong", "good", "bad")
_DEEPEST_INDENT = 8


def draw(blocks: Sequence[Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def _fence(text: str, at_least: int) -> str:
    return "`" * max(at_least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    fence = _fence(text, 1)
    # One space is dropped from each end of code that has both.
    padding = " " if "`" in text or text[0] == text[-1] == " " else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _one_line(text: str) -> str:
    return printable(text.replace("\r\n", " ").replace("\n", " "))


def _words(text: str) -> Iterator[tuple[bool, str]]:
    """Pieces of the text, and whether each has to be code."""
    if not _LINKED.search(text):
        yield False, text
    else:
        yield from ((bool(_LINKED.search(word)), word) for word in re.split(r"([ \t]+)", text))


def _run(parts: Sequence[Span], in_table: bool) -> str:
    """Neighbours are joined first: two halves can make a mention, and two code spans that touch undo each other."""
    pieces: list[tuple[bool, str]] = []
    for is_name, same in groupby(parts, lambda span: span.tone == "name" and bool(span.text.strip())):
        text = "".join(_one_line(span.text) for span in same)
        pieces += [(True, text)] if is_name else _words(text)
    drawn = []
    for is_code, touching in groupby((piece for piece in pieces if piece[1]), lambda piece: piece[0]):
        text = "".join(text for _, text in touching)
        if is_code:
            # A bar ends a cell even inside code.
            drawn.append(_code(text.replace("|", "\\|") if in_table else text))
        else:
            drawn.append(html.escape(_SPECIAL.sub(r"\\\g<0>", text), quote=False))
    return "".join(drawn)


def _inline(text: Text, *, in_table: bool = False) -> str:
    parts = [span for span in spans(text) if span.text]
    # Bold that touches a word would be left as asterisks, so such a span is drawn plain.
    before = [" ", *(span.text[-1] for span in parts)]
    after = [*(span.text[0] for span in parts[1:]), " "]
    looks = [
        (span.tone in _BOLD and " " in (left, span.text[0]) and (right in " .,:;" or span.text[-1] == " "), span.url)
        for span, left, right in zip(parts, before, after, strict=False)
    ]
    drawn = []
    for (is_bold, url), same in groupby(zip(looks, parts, strict=True), lambda pair: pair[0]):
        run = _run([span for _, span in same], in_table)
        if is_bold and (inner := run.strip()):
            run = run.replace(inner, f"**{inner}**", 1)
        if url and url.startswith(("https://", "http://")):
            run = f"[{run}]({quote(url, safe=':/?#&=%+@,;', errors='replace')})"
        drawn.append(run)
    return "".join(drawn).strip()


def _line(text: Text) -> str:
    return _BLOCK_START.sub(r"\1\\\2", _inline(text))


def _cell(text: Text) -> str:
    return _inline(text, in_table=True)


def _summary(title: str) -> str:
    """Markdown is not read here, so this is HTML."""
    pieces = _words(_one_line(title))
    return "".join(f"<code>{html.escape(text)}</code>" if is_code else html.escape(text) for is_code, text in pieces)


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_inline(text)}"
        case Paragraph(text):
            return _line(text)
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
                # A dash alone would make a heading of the line above.
                items.append(f"{'  ' * min(depth, _DEEPEST_INDENT)}- {_line(branch.text) or '&nbsp;'}")
                stack += [(child, depth + 1) for child in reversed(branch.children)]
            return "\n".join(items)
        case Folded(title, blocks):
            return f"<details>\n<summary>{_summary(title)}</summary>\n\n{draw(blocks)}\n\n</details>"
