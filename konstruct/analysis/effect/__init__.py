"""What a change to a definition does on today's data: both versions, run on the same rows."""

from konstruct.analysis.effect.results import ColumnEffect, DiffEffect, Effect, RelationEffect

__all__ = ["ColumnEffect", "DiffEffect", "Effect", "RelationEffect"]
