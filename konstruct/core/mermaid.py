"""Text inside a Mermaid diagram."""

from __future__ import annotations

import re

from konstruct.core.terminal import printable

# Mermaid reads keywords, Markdown and HTML even between quotes, so only letters, digits and inner `_` stay as they are.
_UNSAFE = re.compile(r"\W|(?<![^\W_])_|_(?![^\W_])")


def escaped(text: str) -> str:
    """`text` as it must be written between a label's quotes."""
    return _UNSAFE.sub(lambda match: f"#{ord(match[0])};", printable(text).replace("\n", " ") or " ")
