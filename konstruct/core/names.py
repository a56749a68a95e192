"""Small helpers for wording: close names, counts and lists."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import takewhile


def closest(name: str, candidates: Iterable[str], limit: int = 5) -> list[str]:
    """The candidates that someone who typed `name` may have meant, best first."""
    from rapidfuzz import fuzz, process  # slow to import, and needed only after a miss

    choices = list(dict.fromkeys(candidates))
    found = [
        hit[0]
        for hit in process.extract(name, choices, scorer=fuzz.ratio, processor=str.lower, score_cutoff=65, limit=limit)
    ]
    containing = sorted((choice for choice in choices if len(name) > 2 and name.lower() in choice.lower()), key=len)
    return list(dict.fromkeys([*found, *containing]))[:limit]


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def joined(words: Sequence[str], limit: int = 8, *, by: str = "and") -> str:
    """`a, b and c`, with a count in place of those past `limit`."""
    shown = [*words[:limit], f"{len(words) - limit:,} more"] if len(words) > limit + 1 else list(words)
    return f"{', '.join(shown[:-1])} {by} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def cut(text: str, longest: int = 600) -> str:
    return text if len(text) <= longest else f"{text[:longest]}..."


def where_they_differ(before: str | None, after: str | None, longest: int = 600) -> tuple[str | None, str | None]:
    """Two texts, cut to length. Of long ones, the part worth showing is where they first differ."""
    if before and after and max(len(before), len(after)) > longest:
        same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False)))
        if same > longest // 3:
            before, after = (f"...{text[same - longest // 6 :]}" for text in (before, after))
    return before and cut(before, longest), after and cut(after, longest)
