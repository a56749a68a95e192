"""The business's model as plain facts, and what differs between two versions of it."""

from konstruct.semantics.world_facts.comparing import world_diff
from konstruct.semantics.world_facts.records import World, WorldChange

__all__ = ["World", "WorldChange", "world_diff"]
