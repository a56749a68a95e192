"""Text of a bounded length, so that no one entry can fill a comment."""

from __future__ import annotations

import re

from konstruct.core.document import Branch, Span, name, spans
from konstruct.core.names import cut

LONGEST_SENTENCE = 1500
_LONGEST_NAME = 200


def short(text: str) -> str:
    return cut(text, _LONGEST_NAME)


def named(text: str) -> Span:
    return name(short(text))


def prose(text: str) -> list[Span]:
    """A message, with what it quotes in backticks as code."""
    pieces = re.split(r"`([^`]+)`", cut(text, LONGEST_SENTENCE))
    return [name(piece) if position % 2 else Span(piece) for position, piece in enumerate(pieces)]


def clipped(line: Branch) -> Branch:
    parts = [Span(cut(span.text, LONGEST_SENTENCE), span.tone) for span in spans(line.text)]
    return Branch(parts, list(map(clipped, line.children)))


def sentence(text: str) -> str:
    return text if text.endswith((".", "?", "!")) else f"{text}."
