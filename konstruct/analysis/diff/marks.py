"""The marks of sensitivity on the two sides of a change, and where the data goes on each."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from konstruct.analysis.diff.results import MarkChange
from konstruct.analysis.diff.sides import Sides
from konstruct.engine.config import ConfigError, SensitivitySettings
from konstruct.engine.edition import Edition
from konstruct.engine.sensitive.flow import Flow, flow_of
from konstruct.engine.sensitive.marks import Column, Marks
from konstruct.engine.sensitive.spread import Spread


@dataclass(eq=False)
class Spreads:
    sides: Sides
    old: Spread  # each under its own marks and settings
    new: Spread

    @classmethod
    def of(cls, sides: Sides, old: Edition, new: Edition) -> Spreads:
        workspace, settings, earlier = sides.reader.workspace, sides.reader.config.sensitivity, SensitivitySettings()
        with suppress(ConfigError):
            # Settings that git ignores are the same on both sides.
            is_ignored = workspace.config_in(new.tree).path is None
            config = workspace.config_in(old.tree)
            earlier = settings if is_ignored and config.path is None else config.sensitivity
        return cls(sides, Spread.of(old, earlier), Spread.of(new, settings))

    @property
    def has_marks(self) -> bool:
        return bool(self.old.marks.columns or self.old.marks.relations or self.new.marks.columns)

    @cached_property
    def strictest(self) -> SensitivitySettings:
        return self.old.settings.strictest(self.new.settings)

    @cached_property
    def _successors(self) -> dict[str, str]:
        """A model's file that is only renamed is the same relation too."""
        added = (pair.new for pair in self.sides.pairs if pair.new and not pair.old)
        moved = {old.node.id: new.node.id for new in added if (old := self.sides.moved_from(new))}
        return moved | {key: node.id for key, node in self.sides.successors.items()}

    @cached_property
    def _predecessors(self) -> dict[str, str]:
        return {new: old for old, new in self._successors.items() if self.old.relation(new) is None}

    def at_head(self, column: Column) -> Column:
        return self._successors.get(column[0], column[0]), column[1]

    def at_base(self, relation_id: str) -> str:
        return self._predecessors.get(relation_id, relation_id)

    @cached_property
    def _starts(self) -> dict[Column, list[tuple[Spread, Column]]]:
        """By its name at the head, each column that either side follows data from, and its name on that side."""
        found: dict[Column, list[tuple[Spread, Column]]] = {}
        for side in (self.new, self.old):
            for column in side.originals:
                found.setdefault(self.at_head(column) if side is self.old else column, []).append((side, column))
        return found

    def _flow(self, side: Spread, starts: Iterable[Column]) -> Flow:
        there = [(key, name) for key, name in starts if (found := side.relation(key)) is None or found.has(name)]
        return flow_of(side.edition, there, self.strictest)

    @cached_property
    def before(self) -> Flow:
        return self._flow(self.old, ((self.at_base(key), name) for key, name in self._starts))

    @cached_property
    def after(self) -> Flow:
        return self._flow(self.new, self._starts)

    @cached_property
    def own_flow(self) -> Flow:
        """At the head, from its own marks alone."""
        return self._flow(self.new, self.new.marks.columns)

    @cached_property
    def own_whole_flow(self) -> Flow:
        return self._flow(self.new, self.new.originals)

    def kinds(self, starts: Iterable[Column]) -> list[str]:
        return sorted({kind for start in starts for side, own in self._starts[start] for kind in side.kinds([own])})

    def is_marked(self, start: Column) -> bool:
        return any(own in side.marks.columns for side, own in self._starts[start])

    def was_start(self, start: Column) -> bool:
        return any(side is self.old for side, _ in self._starts[start])

    def marked_copy(self, start: Column) -> str:
        side, own = self._starts[start][0]
        return side.label(side.originals[own][0])

    def under_every_policy(self) -> tuple[Spread, Spread]:
        """The base with the head's masking policies too, since masking a column copies none."""
        added = {(self.at_base(key), name): policy for (key, name), policy in self.new.marks.policies.items()}

        def masked(side: Spread, policies: dict[Column, str]) -> Spread:
            marks = Marks({column: [] for column in policies}, policies=policies)
            return replace(side, settings=self.strictest, marks=marks)

        return masked(self.old, added | self.old.marks.policies), masked(self.new, self.new.marks.policies)

    def changes(self) -> list[MarkChange]:
        """The marks that are added and taken away, whatever says so."""

        def listed(side: Spread) -> dict[tuple[Column, str, str], str]:
            relations = {(key, ""): marks for key, marks in side.marks.relations.items()}
            return {
                (self.at_head(at) if side is self.old else at, mark.sensitivity, mark.by): side.label(
                    at if at[1] else at[0]
                )
                for at, marks in (side.marks.columns | relations).items()
                for mark in marks
            }

        had, has = listed(self.old), listed(self.new)
        added = [MarkChange("added", has[key], *key[1:]) for key in has if key not in had]
        return added + [MarkChange("removed", had[key], *key[1:]) for key in had if key not in has]
