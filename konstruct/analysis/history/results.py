"""A column's history, and how it reads."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from konstruct.core.document import Block, Branch, Heading, Outline, Paragraph, Text, dim, name, section
from konstruct.core.names import counted
from konstruct.core.result import Record, Result
from konstruct.engine.commits import Commit


@dataclass
class FormulaChange(Record):
    commit: Commit
    path: str  # at that commit, from the top of the repository
    before: str | None  # None where the column was added
    after: str | None  # None where it was removed


@dataclass
class TermChange(Record):
    commit: Commit
    term: str
    path: str
    changes: dict[str, tuple[Any, Any]]  # each field, before and after
    status: str | None = None  # afterwards; None where the term is gone

    _derived = ("approved",)

    @property
    def leaves_approved(self) -> bool:
        return self.status == "approved"

    @property
    def approved(self) -> bool:
        """Whether this commit approved the term. One that first appears as approved may only have been renamed."""
        if not self.leaves_approved:
            return False
        if "status" in self.changes:
            return self.changes["status"][0] is not None
        was, now = self.changes.get("approved", (None, None))
        return bool((now or "") > (was or ""))

    def binds(self, label: str) -> bool:
        """Whether this commit added a column to the term's others. No earlier approval was of that column."""
        was, now = (set(columns or ()) for columns in self.changes.get("columns", (None, None)))
        return bool(was) and was < now and label.lower() in now - was

    def lines(self) -> list[str]:
        if self.status is None:
            return ["removed"]
        if self.changes.get("status", ("",))[0] is None:
            return [f"added as {self.status}"]
        return [f"{key}: {_shown(was)} -> {_shown(now)}" for key, (was, now) in self.changes.items()]


def _shown(value: Any) -> str:
    return ", ".join(value) if isinstance(value, list) and value else str(value or "none")


def commit_line(commit: Commit) -> Text:
    return [commit.date[:10], "  ", name(commit.short), f"  {commit.by}  {commit.subject}"]


@dataclass
class History(Result):
    column: str
    label: str
    formula: str | None
    path: str | None
    formulas: list[FormulaChange] = field(default_factory=list)  # oldest first, as `terms` is
    terms: list[TermChange] = field(default_factory=list)
    read_formulas: bool = False
    unknown: list[Commit] = field(default_factory=list)  # at these, the formula could not be worked out
    window: Commit | None = None  # the oldest commit read, when there is history before it
    notes: list[str] = field(default_factory=list)

    _derived = ("last_approval", "approved_since_last_change")

    @property
    def last_approval(self) -> TermChange | None:
        return next((change for change in reversed(self.terms) if change.approved), None)

    @property
    def approved_since_last_change(self) -> bool | None:
        """By ancestry. An approval in the commit that makes the change counts, as it does for the gate."""
        approvals = [change.commit for change in self.terms if change.approved]
        if not self.read_formulas:
            return None
        changes = [change.commit for change in self.formulas] + [c.commit for c in self.terms if c.binds(self.label)]
        for approval in reversed(approvals):
            if all(approval.at_or_after(commit) for commit in changes):
                doubts = [*self.unknown, *filter(None, [self.window])]
                return True if all(approval.at_or_after(commit) for commit in doubts) else None
        held = [change.commit for change in self.terms if change.leaves_approved]
        unapproved = (c for c in changes if not any(approval.at_or_after(c) for approval in approvals))
        return False if any(not earlier.at_or_after(commit) for commit in unapproved for earlier in held) else None

    def findings(self) -> str:
        edits = sum(None not in (change.before, change.after) for change in self.formulas)
        since = f" since {self.window.date[:10]}" if self.window else ""
        said = (
            f"the formula changed {counted(edits, 'time')}{since}" if edits else f"the formula has not changed{since}"
        )
        said = said if self.read_formulas else "there is no formula to follow"
        verdict = {True: ", after the last change", False: ", and not since the last change", None: ""}
        if approval := self.last_approval:
            who = f"by {approval.commit.by} on {approval.commit.date[:10]}"
            return f"{said}; '{approval.term}' was last approved {who}{verdict[self.approved_since_last_change]}"
        if self.approved_since_last_change is False:
            return f"{said}; no commit has approved its term since the last change"
        if any(change.leaves_approved for change in self.terms):
            return f"{said}; its term was already approved when it was added"
        return f"{said}; no commit has approved its term" if self.terms else said

    def summary(self) -> str:
        return f"{self.label}: {self.findings()}."

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary()} | super().to_dict()

    def view(self) -> list[Block]:
        entries: dict[str, tuple[Commit, list[Branch]]] = {}
        for change in self.formulas:
            lines = entries.setdefault(change.commit.sha, (change.commit, []))[1]
            lines += (
                [Branch([dim("was " if change.after else "removed; it was "), name(change.before)])]
                if change.before
                else []
            )
            lines += (
                [Branch([dim("now " if change.before else "added as "), name(change.after)])] if change.after else []
            )
        for edit in self.terms:
            lines = entries.setdefault(edit.commit.sha, (edit.commit, []))[1]
            lines += [Branch(f"'{edit.term}' {line}") for line in edit.lines()]
        for commit in self.unknown:
            entries.setdefault(commit.sha, (commit, []))[1].append(Branch(dim("the formula could not be worked out")))
        ordered = sorted(entries.values(), key=lambda entry: entry[0].order)
        findings = self.findings()
        return [
            Heading(["History of ", name(self.label), dim(f"  {self.path or ''}")]),
            Paragraph(f"{findings[0].upper()}{findings[1:]}."),
            *([Outline([Branch(commit_line(commit), lines) for commit, lines in ordered])] if ordered else []),
            *section("Notes", self.notes),
        ]
