"""What checking a key or a relationship found. It is counts alone, and never a value."""

from __future__ import annotations

from dataclasses import dataclass

from konstruct.core.names import counted
from konstruct.core.result import Record


@dataclass
class KeyCheck(Record):
    """One relation's key, checked for repeats and NULLs."""

    entity: str
    column: str  # by label
    state: str  # confirmed, failed or skipped
    rows: int = 0
    nulls: int = 0
    duplicates: int = 0  # the values that more than one row has
    reason: str | None = None  # why it was skipped
    id: str = ""  # of its first column
    broken: bool = False  # whether it failed in a way that the project promised it would not

    _unlisted = ("id",)
    _derived = ("detail",)

    @property
    def detail(self) -> str:
        if self.state == "skipped":
            return f"not checked: {self.reason}"
        rows = counted(self.rows, "row")
        if self.state == "confirmed":
            return f"unique and never null in {rows}"
        found = [counted(self.duplicates, "repeated value")] if self.duplicates else []
        found += [counted(self.nulls, "null")] if self.nulls else []
        return f"{' and '.join(found)} in {rows}" + ("" if self.broken else _NO_PROMISE)


@dataclass
class LinkCheck(Record):
    """One relationship, checked for values that its key lacks."""

    source: str
    target: str
    via: str
    state: str  # confirmed, failed or skipped
    values: int = 0  # the rows in which the referring column is not NULL
    orphans: int = 0  # those of them whose value the key lacks
    reason: str | None = None  # why it was skipped, or failed with no orphan
    one_to_one: str | None = None  # confirmed, failed or skipped, if it is claimed to be
    columns: tuple[str, str] = ("", "")
    broken: bool = False  # whether it has orphans, and the project promised none

    _unlisted = ("columns",)
    _derived = ("detail",)

    @property
    def detail(self) -> str:
        if self.state == "skipped":
            return f"not checked: {self.reason}"
        values = counted(self.values, "value")
        text = f"{self.orphans:,} of {values} not found" if self.orphans else f"{values}, all found"
        text += f", but {self.reason}" if self.reason else ""
        text += _NO_PROMISE if self.orphans and not self.broken else ""
        return text + ("; not one-to-one, as a value repeats or is null" if self.one_to_one == "failed" else "")

    def to_dict(self) -> dict[str, object]:
        return {key: value for key, value in super().to_dict().items() if key != "one_to_one" or value}


_NO_PROMISE = ", which nothing in the project rules out"
