"""The one way by which anything read from the warehouse enters a result or an error."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple


class Origin(NamedTuple):
    relation: str  # its id
    column: str  # as the warehouse spells it


class Disclosure:
    """Shows everything. A subclass may hide some of it."""

    def value(self, value: Any, origins: Sequence[Origin]) -> Any:
        """A source's cell has one origin. A computed value has its column, and each source column that it reads."""
        return value

    def error(self, message: str, relations: Sequence[str]) -> str:
        """What the engine said, which may quote a value from any of these relations."""
        return message
