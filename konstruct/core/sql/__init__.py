"""Column lineage, canonical formulas and row conditions from SQL.

`analyse` is the public entry point. It is imported on first use, because sqlglot takes longer to load
than most questions about a built graph take to answer.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from konstruct.core.sql.records import ColumnSource

if TYPE_CHECKING:
    from konstruct.core.sql.lineage import StatementLineage, analyse

__all__ = ["ColumnSource", "StatementLineage", "analyse"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from konstruct.core.sql import lineage

    return getattr(lineage, name)
