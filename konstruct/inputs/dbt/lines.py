"""Finds the line of a source file that a line of its rendered SQL came from."""

from __future__ import annotations

import re
from bisect import bisect_right
from difflib import SequenceMatcher

# Lining two texts up takes quadratic time at worst.
_MOST_LINES = 5000


def source_line(source: str, rendered: str, line: int | None, word: str = "") -> int:
    """The best guess: the same line where it survived rendering, else the nearest that holds `word`."""
    written = [text.strip() for text in source.split("\n")]
    made = [text.strip() for text in rendered.split("\n")]
    guess = min(line or 1, len(written))
    if line is not None and written != made and len(written) + len(made) <= _MOST_LINES:
        changes = SequenceMatcher(None, made, written, autojunk=False).get_opcodes()
        _, made_from, _, start, end = changes[max(bisect_right([change[1] for change in changes], line - 1) - 1, 0)]
        guess = min(start + line - made_from, max(end, start + 1), len(written))
    pattern = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)", re.I)
    holding = [number for number, text in enumerate(written, 1) if word and pattern.search(text)]
    return min(holding, key=lambda number: abs(number - guess), default=guess)
