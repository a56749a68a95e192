"""A value that only the warehouse knows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from konstruct.core.sql.records import UNKNOWN_VALUE


class Unknown:
    """Stands for a query's result, and for any row, column or cell of it.

    It acts like a table of one row, so a template that loops over it still shows the shape of its SQL.
    `used` is called once the template's output or course depends on it.
    """

    def __init__(self, used: Callable[[], None]) -> None:
        self._used = used

    def __getattr__(self, name: str) -> Unknown:
        # Jinja probes objects for these.
        if name.startswith(("_", "jinja_")) or name in ("unsafe_callable", "alters_data"):
            raise AttributeError(name)
        return self

    def _same(self, *args: Any, **kwargs: Any) -> Unknown:
        return self

    def _no(self, other: object) -> bool:
        self._used()
        return False

    # As a number it is 1.
    def __lt__(self, other: object) -> bool:
        return len(self) < (other if isinstance(other, int | float) else 0)

    def __le__(self, other: object) -> bool:
        return len(self) <= (other if isinstance(other, int | float) else 0)

    def __gt__(self, other: object) -> bool:
        return not self <= other

    def __ge__(self, other: object) -> bool:
        return not self < other

    def __iter__(self) -> Iterator[Unknown]:
        self._used()
        return iter([self])

    def __len__(self) -> int:
        self._used()
        return 1

    def __float__(self) -> float:
        return float(len(self))

    def __hash__(self) -> int:
        return 0

    def __str__(self) -> str:
        self._used()
        return UNKNOWN_VALUE

    __call__ = __getitem__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _same
    __truediv__ = __rtruediv__ = __floordiv__ = __mod__ = __neg__ = _same
    __eq__ = __contains__ = _no
    __int__ = __index__ = __len__
    __repr__ = __str__
