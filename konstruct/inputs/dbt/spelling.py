"""Tells a slip of the keyboard from another name."""

from __future__ import annotations

from collections.abc import Iterable


def misspelt(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that is one keystroke from `name`, or two if it is long. Strict enough to fail a gate on."""
    from rapidfuzz.distance import OSA  # slow to import, and needed only after a miss

    distances = ((OSA.distance(name.lower(), other.lower()), other) for other in candidates if other != name)
    distance, nearest = min(distances, default=(0, None))
    return nearest if len(name) > 3 and distance <= 1 + (len(name) > 11) else None
