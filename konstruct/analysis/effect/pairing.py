"""The columns of two versions side by side, and the form in which each pair can be compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from konstruct.sandbox import Column


class Output(NamedTuple):
    place: int
    column: Column


@dataclass(frozen=True)
class Pairing:
    before: Output | None
    after: Output | None

    @property
    def columns(self) -> list[Column]:
        return [output.column for output in (self.before, self.after) if output]

    @property
    def name(self) -> str:
        return self.columns[-1].name

    @property
    def is_shared(self) -> bool:
        return len(self.columns) == 2

    @property
    def is_number(self) -> bool:
        return all(column.is_number for column in self.columns)

    @property
    def changes_kind(self) -> bool:
        was, now = self.columns[0], self.columns[-1]
        return was.kind != now.kind or (was.kind == "other" and was.type != now.type)

    @property
    def digits(self) -> int | None:
        """How many significant digits count, where the last ones depend on the order of the arithmetic."""
        # A `numeric` with no scale is Postgres's, which rounds each division to a scale of its own choice.
        known = {"float": 6, "real": 6, "double": 12, "double precision": 12, "numeric": 14}
        found = [known[column.type.lower()] for column in self.columns if column.type.lower() in known]
        return min(found) if found and self.is_number else None

    def value(self, output: Output, engine: str) -> str:
        """In a type that both sides have, and that can be grouped and ordered. Text serves for any that cannot."""
        sql, types = f"c{output.place}", {column.type.lower() for column in self.columns}
        kinds = {column.kind for column in self.columns}
        if self.is_number:
            return f"cast({sql} as float8)" if self.digits else sql
        if len(types) == 1 and (kinds <= {"date", "timestamp"} or types == {"interval"}):
            return sql
        if kinds <= {"date", "timestamp"}:
            return f"cast({sql} as timestamp)"
        if engine == "postgres" and types <= {"json", "jsonb"}:
            sql = f"cast({sql} as jsonb)"
        return f"cast({sql} as text)"


def paired(before: Sequence[Column], after: Sequence[Column], renamed: Mapping[str, str]) -> list[Pairing]:
    """In the order of `after`, then those that it lacks. `renamed` has the old name of each new one."""
    left = [Output(*each) for each in enumerate(before)]
    old_names = {_folded(new): _folded(old) for new, old in renamed.items()}
    partners: dict[int, Output] = {}
    for is_same in (
        lambda old, new: old == new,
        lambda old, new: _folded(old) == _folded(new),
        lambda old, new: _folded(old) == old_names.get(_folded(new)),
    ):
        for place, column in enumerate(after):
            found = (output for output in left if is_same(output.column.name, column.name))
            if place not in partners and (partner := next(found, None)):
                partners[place] = partner
                left.remove(partner)
    pairs = [Pairing(partners.get(place), Output(place, column)) for place, column in enumerate(after)]
    return pairs + [Pairing(output, None) for output in left]


def named(pairs: Sequence[Pairing], name: str) -> Pairing | None:
    """The pair that either side calls `name`."""
    exact = (pair for pair in pairs if any(column.name == name.strip('"') for column in pair.columns))
    loose = (pair for pair in pairs if any(_folded(column.name) == _folded(name) for column in pair.columns))
    return next(exact, None) or next(loose, None)


def _folded(name: str) -> str:
    return name.strip('"').lower()
