"""A small graph of what a change reaches, in Mermaid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from konstruct.analysis.diff.reach import Reached
from konstruct.core.document import Block, Code, Paragraph, dim
from konstruct.core.mermaid import escaped
from konstruct.core.names import cut
from konstruct.interfaces.comment.layout import Section

NOUN = "graph"
_MOST_NODES = 12
_MOST_OF_A_GROUP = 4
_LONGEST_LABEL = 40
_NOTES = {"modified": "changed", "added": "added", "removed": "removed", "broken": "breaks"}
# Only the outline is coloured, which suits light and dark pages alike.
_COLOURS = {"changed": "#d29922", "added": "#2da44e", "removed": "#cf222e", "breaks": "#cf222e"}


def graph(reached: list[Reached]) -> Section:
    """Nothing, unless it would have an arrow."""
    by_id = {found.id: found for found in reached}
    chosen = _choose(reached)
    numbers = {found.id: number for number, found in enumerate(chosen)}
    arrows = [f"n{numbers[f.id]} {arrow} n{numbers[to]}" for f in chosen for arrow, to in _arrows(f, by_id, numbers)]
    lines = [*(_node(number, found) for number, found in enumerate(chosen)), *arrows]
    for number, found in enumerate(chosen):
        if found.state in _NOTES:
            lines.append(f"style n{number} stroke:{_COLOURS[_NOTES[found.state]]},stroke-width:3px")

    def draw(texts: Sequence[str]) -> list[Block]:
        blocks: list[Block] = [Code(texts[0], "mermaid")]
        if len(chosen) < len(reached):
            dotted = " A dotted arrow passes through others." if any("-.->" in arrow for arrow in arrows) else ""
            blocks.append(Paragraph(dim(f"The graph shows {len(chosen)} of {len(reached):,} nodes.{dotted}")))
        return blocks

    return Section("Lineage", NOUN, ["\n  ".join(["flowchart LR", *lines])] if arrows else [], draw)


def _choose(reached: list[Reached]) -> list[Reached]:
    """Some each of what is edited, broken and looked at by people, and then whatever comes first."""
    edited = [found for found in reached if found.state not in ("broken", "downstream")]
    groups = (
        sorted(edited, key=lambda found: not found.feeds),
        [found for found in reached if found.state == "broken"],
        [found for found in reached if found.kind == "exposure"],
    )
    wanted = [*(found for group in groups for found in group[:_MOST_OF_A_GROUP]), *reached]
    ids = list(dict.fromkeys(found.id for found in wanted))[:_MOST_NODES]
    return [found for found in reached if found.id in ids]


def _arrows(start: Reached, by_id: dict[str, Reached], shown: dict[str, int]) -> Iterator[tuple[str, str]]:
    queue, seen = [start], {start.id}
    for found in queue:
        for reader in (reader for reader in found.feeds if reader not in seen):
            seen.add(reader)
            if reader in shown:
                yield "-->" if found is start else "-.->", reader
            else:
                queue.append(by_id[reader])


def _node(number: int, found: Reached) -> str:
    label = escaped(cut(found.label, _LONGEST_LABEL))
    label += f" ({_NOTES[found.state]})" if found.state in _NOTES else ""
    return f'n{number}(["{label}"])' if found.kind == "exposure" else f'n{number}["{label}"]'
