"""Tells a change to the business from one that only moves logic between models, or names what a star carried.

A metric that somebody defined is always news. The rest of a world is inferred from every model, the inner ones too.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from konstruct.core.sql.terms import STAR
from konstruct.semantics.world_facts.records import Facts, Holder, World, WorldChange

_INFERRED = ("key", "confidence", "cardinality", "tested")


@dataclass
class Refactors:
    a: World
    b: World

    def news_in(self, change: WorldChange) -> WorldChange | None:
        """The change, without what a refactor explains."""
        facts = change.facts
        if (change.kind == "metric" and not facts.get("proposed")) or not (self.a.relations and self.b.relations):
            return change
        if change.before is None or change.after is None:
            return None if self._only_shows_up(change.kind, facts, self.b if change.after else self.a) else change
        moved = set(change.before.get("relations", [])) ^ set(change.after.get("relations", []))
        is_reshaped = bool(moved) and moved <= self._absorbed
        explained = set(_INFERRED if is_reshaped else ())
        if change.holders and self._are_absorbed(change):
            explained |= {"formula", "rows"}
        fields = {fact: values for fact, values in change.fields.items() if fact not in explained}
        # Names follow an entity's, and a proposal's also follows its first column and its namesakes.
        is_in_place = any(
            set(change.before.get(key, [])) & set(change.after.get(key, [])) for key in ("columns", "via")
        )
        is_renamed = change.renamed_from and not is_in_place and not (is_reshaped and change.kind == "metric")
        return replace(change, fields=fields) if fields or is_renamed else None

    @cached_property
    def _kept(self) -> set[str]:
        """The relations that mean the same in both worlds."""
        pairs = ((label, own, self.b.relations.get(label)) for label, own in self.a.relations.items())
        return {label for label, was, now in pairs if now and (was.rows, was.columns) == (now.rows, now.columns)}

    @cached_property
    def _absorbed(self) -> set[str]:
        """The relations that differ or are in one world only, while all that reads them ends up meaning the same."""
        readers: dict[str, set[str]] = {}
        for world in (self.a, self.b):
            for label, relation in world.relations.items():
                readers.setdefault(label, set()).update(relation.readers)
        found = {label for label, own in readers.items() if own and label not in self._kept}
        while felt := {label for label in found if any(r not in found and r not in self._kept for r in readers[label])}:
            found -= felt
        return found

    def _is_absorbed(self, holder: Holder, world: World) -> bool:
        """A column that nothing reads is there for its own sake, so nothing downstream makes up for its change."""
        if holder.relation not in self._absorbed:
            return False
        is_in_both = holder.relation in self.a.relations and holder.relation in self.b.relations
        return not is_in_both or holder.column in world.relations[holder.relation].read

    def _are_absorbed(self, change: WorldChange) -> bool:
        old, new = self.a.held(change.before), self.b.held(change.after)
        same = {label for label in old.keys() & new.keys() if old[label].meaning == new[label].meaning}
        sides = [(self.a, holder, label) for label, holder in old.items()]
        sides += [(self.b, holder, label) for label, holder in new.items()]
        only_rows = "formula" not in change.fields
        return all(
            label in same or self._is_absorbed(holder, world) or (only_rows and holder.relation in self._absorbed)
            for world, holder, label in sides
        )

    def _only_shows_up(self, kind: str, facts: Facts, world: World) -> bool:
        """Whether a thing that only `world` has was there all along, or is only a step on the way to something."""
        other = self.a if world is self.b else self.b
        if kind in ("entity", "relationship"):
            passing = [label for label in facts.get("relations", []) if label not in other.relations]
            is_inside = bool(passing) and self._absorbed.issuperset(passing)
            return is_inside and facts.get("confidence") == "inferred"
        held = world.held(facts).values()
        return bool(held) and all(self._is_absorbed(h, world) or _was_there(h, kind, other) for h in held)


def _was_there(holder: Holder, kind: str, other: World) -> bool:
    columns = other.relations[holder.relation].columns if holder.relation in other.relations else {}
    # Whether a column is proposed as a metric also depends on its copies, and on what is defined.
    is_named = kind == "metric" and holder.column in columns
    return is_named or (holder.is_carried and STAR in columns)
