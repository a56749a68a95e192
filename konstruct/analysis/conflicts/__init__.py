"""Columns that appear to be one business idea, computed in different ways.

Each name is imported on first use, because the gate mostly needs `ideas` alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from konstruct.analysis.conflicts.finding import find_conflicts as find_conflicts
    from konstruct.analysis.conflicts.ideas import core as core
    from konstruct.analysis.conflicts.results import Conflict as Conflict
    from konstruct.analysis.conflicts.results import Conflicts as Conflicts
    from konstruct.analysis.conflicts.results import Difference as Difference
    from konstruct.analysis.conflicts.results import Side as Side
    from konstruct.analysis.conflicts.results import Witness as Witness

_HOMES = {"find_conflicts": "finding", "core": "ideas"}
_HOMES |= dict.fromkeys(("Conflict", "Conflicts", "Difference", "Side", "Witness"), "results")
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
