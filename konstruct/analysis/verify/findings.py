"""What the trials of one model have shown so far."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from konstruct.analysis.verify.claims import Input, Output
from konstruct.analysis.verify.trials import Digest, Group


@dataclass
class Findings:
    steady: list[Output]  # the outputs that do not vary by themselves
    rows: int = 0  # that the model returns from the samples
    confirmed: set[tuple[Output, Input]] = field(default_factory=set)
    unexplained: set[tuple[Output | None, Input]] = field(default_factory=set)  # None stands for the rows
    moved: dict[Input, set[Output]] = field(default_factory=dict)  # by any perturbation, in any way
    untried: set[Input] = field(default_factory=set)  # the model failed on every perturbation of them
    recounting: set[Input] = field(default_factory=set)  # those that changed the number of rows

    def claimed(self, sources: Collection[Input]) -> list[Output]:
        claimed = {output for source in sources for output in source.outputs}
        return [output for output in self.steady if output in claimed]

    def witnesses(self, sources: Collection[Input]) -> Group:
        """The outputs that should stay as they are. While they do, they also tell which row is which."""
        return frozenset(self.steady).difference(self.claimed(sources))

    def groups(self, sources: Collection[Input]) -> list[Group]:
        witnesses = self.witnesses(sources)
        return [witnesses, *(witnesses | {output} for output in self.claimed(sources))]

    def open_claims(self, source: Input) -> list[Output]:
        return [output for output in self.claimed([source]) if (output, source) not in self.confirmed]

    def changed_in_same_rows(self, sources: Collection[Input], one: Digest, other: Digest) -> list[Output]:
        """The claimed outputs that differ, provided that nothing else does."""
        witnesses = self.witnesses(sources)
        if one.rows != other.rows or one.differs_in(other, witnesses):
            return []
        return [output for output in self.claimed(sources) if one.differs_in(other, witnesses | {output})]
