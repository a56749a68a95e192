"""What a result looks like, said once. `terminal` and `markdown` draw it, and do all the escaping."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Tone = Literal["plain", "name", "strong", "dim", "good", "bad", "warning"]


@dataclass(frozen=True)
class Style:
    """How a terminal is drawn on. The default is the plain text that a pipe gets."""

    colour: bool = False
    unicode: bool = False
    width: int | None = None


@dataclass(frozen=True)
class Span:
    text: str
    tone: Tone = "plain"
    url: str | None = None  # where Markdown links it to


Text = str | Span | Sequence[str | Span]


@dataclass(frozen=True)
class Heading:
    text: Text
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: Text


@dataclass(frozen=True)
class Code:
    text: str
    language: str = "sql"


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Text]]


@dataclass
class Branch:
    text: Text
    children: list[Branch] = field(default_factory=list)


@dataclass(frozen=True)
class Outline:
    """A list whose items may have lists of their own. As a `tree`, a terminal joins them with lines."""

    branches: Sequence[Branch]
    tree: bool = False


@dataclass(frozen=True)
class Folded:
    """Detail that a pull request shows only when asked."""

    title: str
    blocks: Sequence[Block]


Block = Heading | Paragraph | Code | Table | Outline | Folded


def name(text: str) -> Span:
    """A name or a formula from the user's project."""
    return Span(text, "name")


def dim(text: str) -> Span:
    return Span(text, "dim")


def spans(text: Text) -> list[Span]:
    parts = [text] if isinstance(text, str | Span) else text
    return [Span(part) if isinstance(part, str) else part for part in parts]


def section(title: str, lines: Sequence[Text]) -> list[Block]:
    """A heading over a plain list, or nothing when the list is empty."""
    return [Heading(title, 3), Outline([Branch(line) for line in lines])] if lines else []
