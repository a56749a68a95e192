"""konstruct.lock: what the columns that a project reads meant when it last accepted them."""

from konstruct.analysis.lock.changes import Attribution, PinChange
from konstruct.analysis.lock.file import CANONICAL, FORMAT, LockError, Lockfile
from konstruct.analysis.lock.pins import Pin, PinnedTerm, Rows
from konstruct.analysis.lock.results import LockCheck, LockResult

__all__ = [
    "CANONICAL",
    "FORMAT",
    "Attribution",
    "LockCheck",
    "LockError",
    "LockResult",
    "Lockfile",
    "Pin",
    "PinChange",
    "PinnedTerm",
    "Rows",
]
