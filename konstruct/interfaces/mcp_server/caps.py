"""Cuts an answer to a size that an agent can read, and counts what was left out.

It cuts the finished JSON, so a verdict, count or summary is always that of the whole answer.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec

LARGEST_JSON = 24_000  # bytes, without spaces
LONGEST_TEXT = 12_000  # characters
_TEXT_TAIL = 2_000  # warnings and coverage come last
_SHORT_STRING = 400
_ROOM_FOR_AN_ITEM = 2_000
# An object with more keys than this is a collection, such as a diff's files, and not a record.
_MOST_FIELDS = 60


@dataclass
class Cut:
    part: str
    offset: int  # where to read on from
    count: int  # how much was left out
    total: int
    unit: str


def _size(value: Any) -> int:
    return len(msgspec.json.encode(value))


def _below(part: str, key: object) -> str:
    return f"{part}/{str(key).replace('~', '~0').replace('/', '~1')}"


def is_collection(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and len(value) > _MOST_FIELDS)


@dataclass
class _Cutter:
    cuts: list[Cut] = field(default_factory=list)

    def fit(self, value: Any, room: int, part: str, offset: int = 0) -> Any:
        if not offset and _size(value) <= room:
            return value
        if is_collection(value):
            return self._items(value, room, part, offset)
        if isinstance(value, dict):
            return self._record(value, room, part)
        if isinstance(value, str):
            kept = value[offset : offset + max(room, _SHORT_STRING)]
            end = offset + len(kept)
            if end < len(value):
                self.cuts.append(Cut(part, end, len(value) - end, len(value), "characters"))
            return _marked(kept, len(value) - end)
        return value

    def _record(self, record: dict[str, Any], room: int, part: str) -> dict[str, Any]:
        """Every field stays. Small ones are whole, and the large ones share the room that is left."""
        kept = {}
        for position, key in enumerate(sorted(record, key=lambda key: _size(record[key]))):
            kept[key] = self.fit(record[key], room // (len(record) - position), _below(part, key))
            room -= _size({key: kept[key]})
        return {key: kept[key] for key in record}

    def _items(self, value: Any, room: int, part: str, offset: int) -> Any:
        """The first items, and at least one, since an empty list would say that there are none."""
        kept: dict[Any, Any] = {}
        share = min(room, max(room // 3, _ROOM_FOR_AN_ITEM))
        for key, item in islice(value.items() if isinstance(value, dict) else enumerate(value), offset, None):
            inner = _Cutter()
            item = inner.fit(item, share, _below(part, key))
            room -= _size({key: item} if isinstance(value, dict) else item) + 1
            if room < 0 and kept:
                break
            kept[key] = item
            self.cuts += inner.cuts
        if (end := offset + len(kept)) < len(value):
            self.cuts.append(Cut(part, end, len(value) - end, len(value), "items"))
        return kept if isinstance(value, dict) else list(kept.values())


def cut_json(value: Any, part: str = "", offset: int = 0) -> tuple[Any, list[Cut]]:
    """As much of `value` as fits together with the account of its cuts, which lists the outermost first."""
    room = LARGEST_JSON - 500  # the fields that go round it
    limit = room
    while True:
        cutter = _Cutter()
        kept = cutter.fit(value, room, part, offset)
        if _size([kept, cutter.cuts]) <= limit or room < _SHORT_STRING:
            return kept, sorted(cutter.cuts, key=lambda cut: cut.part.count("/"))
        room = room * 3 // 4


def _marked(kept: str, rest: int) -> str:
    """Unmarked, half a formula or half a selector would pass for a whole one."""
    return f"{kept} [cut: {rest:,} more characters]" if rest else kept


def cut_text(text: str) -> tuple[str, list[Cut]]:
    """Its start and its last lines. Reading on from the start leads through those lines too, in full."""
    if len(text) <= LONGEST_TEXT:
        return text, []
    head = text[: LONGEST_TEXT - _TEXT_TAIL - 100]
    head = head[: head.rfind("\n") + 1] or head
    tail, count = "", len(text) - len(head)
    for line in reversed(text[len(head) :].split("\n")[1:]):
        kept = line[:_SHORT_STRING]
        if len(longer := f"\n{_marked(kept, len(line) - len(kept))}{tail}") > _TEXT_TAIL:
            break
        tail, count = longer, count - len(kept) - 1
    return f"{head}[cut: {count:,} characters]{tail}", [Cut("text", len(head), count, len(text), "characters")]
