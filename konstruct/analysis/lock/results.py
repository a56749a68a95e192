"""The results of `lock` and `lock --check`, and how they read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from konstruct.analysis.lock.changes import PinChange
from konstruct.analysis.lock.file import CANONICAL, Lockfile
from konstruct.core.document import Block, Branch, Heading, Outline, Paragraph, Span, dim, name, section
from konstruct.core.names import counted, joined
from konstruct.core.result import Result

_MOST_CHANGES_SHOWN = 25


@dataclass
class LockResult(Result):
    path: str
    lockfile: Lockfile
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)  # their change was accepted
    kept: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)  # kept, although they fail a check
    missing: list[str] = field(default_factory=list)  # read here, and not built by the repository that has the table
    written: bool = True
    notes: list[str] = field(default_factory=list)

    def summary(self) -> str:
        groups = {"added": self.added, "accepted": self.updated, "removed": self.removed, "kept": self.kept}
        how = ", ".join(f"{len(columns):,} {what}" for what, columns in groups.items() if columns)
        verb = "Wrote" if self.written else "Would write"
        return f"{verb} {self.path} with {counted(len(self.lockfile.pins), 'pin')}: {how}."

    def stale_advice(self) -> str:
        if not self.stale:
            return ""
        return (
            f"{joined(self.stale)} changed since being locked, and kept the old pin."
            " `konstruct lock --check` shows how, and `konstruct lock --update` accepts it."
        )

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary()} | super().to_dict()

    def view(self) -> list[Block]:
        blocks: list[Block] = [Paragraph(self.summary())]
        groups = {"Added": self.added, "Accepted": self.updated, "Removed": self.removed}
        blocks += [Paragraph([dim(f"{what}: "), joined(columns, 12)]) for what, columns in groups.items() if columns]
        blocks += section("Read here, but not built upstream", list(map(name, self.missing)))
        blocks += [Paragraph(Span(self.stale_advice(), "warning"))] if self.stale else []
        return blocks + section("Notes", self.notes)


@dataclass
class LockCheck(Result):
    path: str
    pinned: int
    changes: list[PinChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    consumer: str | None = None  # the repository whose lockfile it is, when that is not this one
    canonical: str = CANONICAL
    relock: int = 0  # the pins that differ, under a canonical form that this release does not write
    unchecked: list[str] = field(default_factory=list)  # the pins that could not be judged; `notes` says why

    _derived = ("passed",)

    @property
    def passed(self) -> bool:
        return not self.changes and not self.relock

    def summary(self) -> str:
        holding = self.pinned - len(self.changes) - self.relock - len(self.unchecked)
        counts = {"changed": len(self.changes), "to lock again": self.relock, "unchecked": len(self.unchecked)}
        parts = [f"{count:,} {what}" for what, count in counts.items() if count]
        return f"{', '.join([f'{holding:,} of ' + counted(self.pinned, 'pin') + ' hold', *parts])}."

    def relock_lines(self) -> list[str]:
        if self.canonical == CANONICAL:
            return []
        written = (
            f"{self.path} was written in the canonical form {self.canonical}, and this release writes {CANONICAL}."
        )
        if not self.relock:
            return [written, "Run `konstruct lock` to bring it up to date."]
        return [written, "Run `konstruct lock --update` once, and review what `git diff` then shows."]

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary()} | super().to_dict()

    def view(self) -> list[Block]:
        verdict = Span("Lock check passed", "good") if self.passed else Span("Lock check failed", "bad")
        blocks: list[Block] = [Heading([verdict, f": {self.summary()}"])]
        branches = []
        for change in self.changes[:_MOST_CHANGES_SHOWN]:
            advice = [Branch([dim("to accept: "), name(change.accept)])]
            advice += [Branch([dim("to keep the locked meaning: "), change.keep])] if change.keep else []
            branches.append(
                Branch([name(change.column), dim(f"  {', '.join(change.reasons)}")], change.details() + advice)
            )
        if rest := [change.column for change in self.changes[_MOST_CHANGES_SHOWN:]]:
            branches.append(Branch(dim(f"and {joined(rest, 3)}, which --json describes")))
        blocks += [Outline(branches)] if branches else []
        blocks += [Paragraph(" ".join(self.relock_lines()))] if self.relock_lines() else []
        return blocks + section("Notes", self.notes)
