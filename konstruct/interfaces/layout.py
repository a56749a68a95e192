"""How results are drawn on the terminal at hand."""

from __future__ import annotations

import os
import shutil
from typing import TextIO

from konstruct.core.document import Style

__all__ = ["Style", "style_for"]


def style_for(stream: TextIO) -> Style:
    if not stream.isatty():
        return Style()
    colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Style(colour, "utf" in (stream.encoding or "").lower(), shutil.get_terminal_size().columns)
