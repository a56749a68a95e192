"""A report as sections of entries, and how it is cut to a size. Entries are dropped whole, before anything is drawn."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from konstruct.core import markdown
from konstruct.core.document import Block, Branch, Folded, Heading, Outline, Paragraph, Span, dim
from konstruct.core.names import counted, joined

_GAP = len("\n\n")


def _as_list(entries: Sequence[Branch]) -> list[Block]:
    return [Outline(entries)]


@dataclass(eq=False)
class Section:
    title: str
    noun: str  # for one entry, to count those that are folded or left out
    entries: Sequence[Any]  # most important first
    draw: Callable[[Sequence[Any]], list[Block]] = _as_list
    unfolded: int = 5  # with 0, the title is that of the fold
    essential: bool = False  # it takes the room it needs before the others share the rest

    def blocks(self, kept: int | None = None) -> list[Block]:
        entries = self.entries[:kept]
        if not entries:
            return []
        shown, folded = entries[: self.unfolded], entries[self.unfolded :]
        blocks: list[Block] = [Heading(self.title, 4)] if shown else []
        blocks += self.draw(shown) if shown else []
        if folded:
            title = counted(len(folded), f"more {self.noun}") if shown else f"{self.title} ({len(self.entries):,})"
            blocks.append(Folded(title, self.draw(folded)))
        if missing := len(self.entries) - len(entries):
            blocks.append(Paragraph(dim(f"{counted(missing, f'more {self.noun}')} did not fit.")))
        return blocks

    def size(self, kept: int | None = None) -> int:
        return _size(self.blocks(kept))

    def size_up_to(self, limit: int) -> int:
        """Its size, or any number past `limit` as soon as a part of it is that large."""
        kept = 64
        while 2 * kept < len(self.entries):
            if (size := self.size(kept)) > limit + _GAP:
                return size
            kept *= 4
        return self.size()

    def most_within(self, room: int) -> int:
        """Doubles before it bisects, so that it never draws much more than fits."""
        too_many = 1
        while too_many < len(self.entries) and self.size(too_many) <= room:
            too_many *= 2
        return bisect_right(range(1, min(too_many, len(self.entries))), room, key=self.size)


@dataclass
class Page:
    verdict: Block
    summary: list[Block]
    sections: list[Section]
    footer: list[Block]

    def blocks(self, kept: dict[Section, int] | None = None) -> list[Block]:
        body = (block for section in self.sections for block in section.blocks((kept or {}).get(section)))
        return [self.verdict, *self.summary, *body, *self.footer]

    def within(self, limit: int, link: str | None) -> str:
        """Markdown of at most `limit` bytes."""
        report = Span("The whole report", url=link)
        sizes = {section: section.size_up_to(limit) for section in self.sections if section.entries}
        nothing = dict.fromkeys(sizes, 0)
        room = limit + _GAP - _size(self.blocks(nothing))
        if sum(sizes.values()) <= room:
            return markdown.draw(self.blocks())

        def left_out(kept: dict[Section, int]) -> Block:
            counts = [counted(n, section.noun) for section in sizes if (n := len(section.entries) - kept[section])]
            where = [Span(" "), report, Span(" has everything.")] if link else []
            return Paragraph([Span("Left out to fit:", "strong"), f" {joined(counts, len(counts))}.", *where])

        room -= _size([left_out(nothing)])
        if room >= 0:
            kept = _share(sizes, room)
            return markdown.draw([*self.blocks(kept), left_out(kept)])
        shorter = [[self.verdict, left_out(nothing)]] if sizes else []
        return next(markdown.draw(b) for b in [*shorter, [self.verdict], []] if not b or _size(b) <= limit + _GAP)


def _share(sizes: dict[Section, int], room: int) -> dict[Section, int]:
    """After the essential ones, equal shares. The small go first, and leave what they do not need to the large."""
    kept = {}
    order = sorted(sizes, key=lambda section: 0 if section.essential else sizes[section])
    for position, section in enumerate(order):
        share = room if section.essential else room // (len(order) - position)
        kept[section] = len(section.entries) if sizes[section] <= share else section.most_within(share)
        room -= section.size(kept[section])
    return kept


def _size(blocks: Sequence[Block]) -> int:
    return len(markdown.draw(blocks).encode()) + _GAP if blocks else 0
