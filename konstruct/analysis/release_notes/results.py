"""Release notes, and how they read."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from konstruct.analysis.effect.results import Effect
from konstruct.analysis.history.results import TermChange, commit_line
from konstruct.core.document import Block, Branch, Heading, Outline, Paragraph, Text, dim, name, section
from konstruct.core.names import counted, cut, joined, where_they_differ
from konstruct.core.result import Record, Result
from konstruct.engine.commits import Commit


@dataclass
class Affected(Record):
    columns: int = 0
    relations: int = 0
    exposures: list[str] = field(default_factory=list)  # each with its owner
    terms: list[str] = field(default_factory=list)

    def text(self) -> str:
        counts = [counted(n, noun) for n, noun in ((self.columns, "column"), (self.relations, "relation")) if n]
        if not counts and not self.exposures:
            return "affects nothing downstream"
        reached = [f"{', '.join(counts)} downstream"] if counts else []
        return f"affects {', and '.join([*reached, *filter(None, [joined(self.exposures)])])}"


@dataclass
class Approval(Record):
    """A term that a change reaches, and the first commit since that approved it."""

    term: str
    status: str | None
    owner: str | None
    approved: Commit | None = None
    bound: bool = True  # to what changed, and not only downstream of it

    def text(self) -> str:
        term = f"'{self.term}' ({'bound to it' if self.bound else 'downstream'})"
        if self.approved:
            return f"{term} was approved after this change, by {self.approved.by} on {self.approved.date[:10]}"
        if self.status == "approved":
            return f"{term} is approved, but not since this change"
        return f"{term} is {self.status}, and has not been approved since this change"


@dataclass
class Origin:
    """The ids of a changed relation before its commit, after it and today, where it has one."""

    before: str | None
    after: str | None
    today: str | None
    renamed: dict[str, str]  # each renamed column's old name


@dataclass
class Change(Record):
    commit: Commit
    path: str
    kind: str  # formula, rows or term
    status: str  # added, removed or changed
    relation: str | None = None
    column: str | None = None
    term: str | None = None
    node_id: str | None = None
    previous_path: str | None = None
    before: str | None = None
    after: str | None = None
    before_english: str | None = None
    after_english: str | None = None
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    added_english: list[str] = field(default_factory=list)
    removed_english: list[str] = field(default_factory=list)
    fields: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    affected: Affected = field(default_factory=Affected)
    approvals: list[Approval] = field(default_factory=list)
    effect: Effect | None = None
    with_its_relation: bool = False  # the column came or went with the whole model
    origin: Origin | None = field(default=None, repr=False)

    _unlisted = ("origin",)
    _derived = ("subject",)

    @property
    def subject(self) -> str:
        return self.column or self.relation or f"'{self.term}'"

    def headline(self) -> str:
        what = {"formula": "formula" if self.status == "changed" else "column", "rows": "rows", "term": "term"}
        return f"{self.subject}: {what[self.kind]} {self.status}"

    def lines(self) -> list[str]:
        if self.kind == "term":
            status = self.fields["status"][1] if "status" in self.fields else ""
            return TermChange(self.commit, self.subject, self.path, self.fields, status).lines()
        was, now = where_they_differ(self.before_english, self.after_english)
        said = "; ".join(filter(None, (was and f"it was {was}", now and f"it is {'now ' if was else ''}{now}")))
        rows = [f"no longer: {cut(text)}" for text in self.removed_english] + [
            f"now: {cut(t)}" for t in self.added_english
        ]
        moved = [f"the file moved from {self.previous_path}"] if self.previous_path else []
        reach = [self.affected.text(), *(approval.text() for approval in self.approvals)]
        return [*filter(None, [said]), *rows, *moved, *_on_the_data(self.effect), *reach]

    def branch(self) -> Branch:
        sides = zip(("was  ", "now  "), where_they_differ(self.before, self.after), strict=True)
        sql = [Branch([dim(word), name(text)]) for word, text in sides if text]
        return Branch(
            [name(self.subject), self.headline().removeprefix(self.subject)], [*sql, *map(Branch, self.lines())]
        )


@dataclass
class ReleaseNotes(Result):
    since: str | None
    until: str
    changes: list[Change] = field(default_factory=list)  # newest commit first
    commits: int = 0
    notes: list[str] = field(default_factory=list)
    warehouse: str | None = None

    def by_commit(self) -> list[tuple[Commit, list[Change]]]:
        groups = (list(group) for _, group in groupby(self.changes, lambda change: change.commit.sha))
        return [(group[0].commit, group) for group in groups]

    def summary(self) -> str:
        scope = counted(self.commits, "commit") + (f" since {self.since}" if self.since else "")
        if not self.changes:
            return f"No formula, row condition or term changed in {scope}."
        return f"{counted(len(self.changes), 'change')} in {len(self.by_commit()):,} of {scope}."

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary()} | super().to_dict()

    def view(self) -> list[Block]:
        title = (
            f"Release notes since {self.since} ({self.until})" if self.since else f"Release notes up to {self.until}"
        )
        measured = f" Today's data is from {self.warehouse}." if self.warehouse else ""
        blocks: list[Block] = [Heading(title), Paragraph(self.summary() + measured)]
        for commit, changes in self.by_commit():
            branches = []
            for key, group in groupby(changes, lambda c: (c.relation, c.status) if c.with_its_relation else None):
                same = list(group)
                branches += [_whole_model(same)] if key else [change.branch() for change in same]
            blocks += [Heading(commit_line(commit), 3), Outline(branches)]
        return blocks + section("Notes", self.notes)


def _whole_model(columns: list[Change]) -> Branch:
    names = [str(change.column).removeprefix(f"{change.relation}.") for change in columns]
    reached = sorted((approval for change in columns for approval in change.approvals), key=lambda each: each.bound)
    approvals = {approval.term: approval.text() for approval in reached}.values()
    title: Text = [name(columns[0].relation or ""), f": model {columns[0].status}, with {joined(names, 6)}"]
    effect = columns[0].effect and replace(columns[0].effect, columns=[])
    return Branch(title, list(map(Branch, [*_on_the_data(effect), *approvals])))


def _on_the_data(effect: Effect | None) -> list[str]:
    return [f"on today's data: {effect.summary()}"] if effect else []
