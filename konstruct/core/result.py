"""What every result shares: one `view()`, from which its text and Markdown follow, and one way to JSON."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from pathlib import PurePath
from typing import Any, ClassVar

from konstruct.core import markdown, terminal
from konstruct.core.document import Block, Style


class Record:
    """A dataclass with a JSON form."""

    _unlisted: ClassVar[tuple[str, ...]] = ()  # fields that only drawing needs
    _derived: ClassVar[tuple[str, ...]] = ()  # properties that JSON has beside the fields

    def to_dict(self) -> dict[str, Any]:
        assert is_dataclass(self)
        listed = [field.name for field in fields(self) if field.name not in self._unlisted]
        return {name: _plain(getattr(self, name)) for name in (*self._derived, *listed)}


def _plain(value: Any) -> Any:
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, PurePath) else value


def filled_in(data: dict[str, Any]) -> dict[str, Any]:
    """Without None and empty lists, for a stored file: TOML has no null, and they only make any file longer."""
    return {key: value for key, value in data.items() if value is not None and value != []}


class Result(Record):
    def view(self) -> list[Block]:
        raise NotImplementedError

    def text(self, style: Style | None = None) -> str:
        """As the command line prints it: plain, or drawn for a terminal with `style`."""
        return terminal.draw(self.view(), style or Style())

    def markdown(self) -> str:
        return markdown.draw(self.view())

    def __str__(self) -> str:
        return self.text()
