"""A timeline, and how it reads."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from konstruct.analysis.history.results import commit_line
from konstruct.core.document import Block, Branch, Heading, Outline, Paragraph, Span, dim, name, section
from konstruct.core.errors import QueryError
from konstruct.core.names import counted, joined
from konstruct.core.result import Record, Result
from konstruct.engine.commits import Commit
from konstruct.semantics.world_facts import WorldChange
from konstruct.semantics.world_facts.records import KINDS, is_defined
from konstruct.semantics.world_facts.wording import as_sentence, in_brief

_PLURALS = {"entity": "entities", "relationship": "relationships", "property": "properties", "metric": "metrics"}
_MOST_NAMED = 6
_MOST_WORDED = 4


@dataclass
class Entry(Record):
    commit: Commit
    changes: list[WorldChange] = field(default_factory=list)  # by kind and then by name
    compared_with: Commit | None = None  # when that is not its parent, which could not be read
    against: list[str | None] = field(default_factory=list, repr=False)  # for each change, the commit that it is from

    _unlisted = ("against",)

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Heading(commit_line(self.commit), 3)]
        if self.compared_with:
            blocks.append(Paragraph(dim(f"Compared with {self.compared_with.short} where its parent cannot be read.")))
        metrics = (change for change in self.changes if change.kind == "metric" and "formula" in change.fields)
        told = {column for change in metrics if "name" not in change.facts for column in change.facts["columns"]}
        # A property that holds a metric would only repeat it.
        shown = [
            c for c in self.changes if c.kind != "property" or c.status != "changed" or told.isdisjoint(c.holders or ())
        ]
        branches = [_branch([change]) for change in shown if is_defined(change.kind, change.facts)]
        for kind in ("entity", "metric", "relationship", "property"):
            branches += _together([c for c in shown if c.kind == kind and not is_defined(kind, c.facts)])
        return [*blocks, Outline(branches)]


def _together(changes: list[WorldChange]) -> list[Branch]:
    """Inferred things of one kind. Those that changed alike are told as one, and the rest past a few only named."""
    groups: dict[object, list[WorldChange]] = {}
    for change in changes:
        wording = [*change.english, *change.through, change.effect and change.effect.summary()] if change.fields else []
        groups.setdefault((change.status, *wording), []).append(change)
    worded = [group for group in groups.values() if group[0].fields]
    # What was measured is never left out.
    rest = [group for group in worded[_MOST_WORDED:] if not group[0].effect]
    branches = [_branch(group) for group in groups.values() if all(group is not other for other in rest)]
    if names := [change.name for group in rest for change in group]:
        more = counted(len(names), f"more {changes[0].kind}", f"more {_PLURALS[changes[0].kind]}")
        branches.append(Branch([dim(f"{more} changed: "), name(joined(names, _MOST_NAMED))]))
    return branches


def _branch(group: list[WorldChange]) -> Branch:
    first, is_bare = group[0], not group[0].fields
    noun = first.kind if len(group) == 1 else f"{len(group):,} {_PLURALS[first.kind]}"
    if first.facts.get("proposed"):
        noun = noun.replace("metric", "proposed metric")
    if len(group) > 1:
        names = [f"{c.renamed_from} to {c.name}" if c.renamed_from else c.name for c in group]
        what = f"{noun} {first.status}" if is_bare else f"{noun}, {in_brief(first)}"
        title = [Span(f"{what}: "), name(joined(names, _MOST_NAMED))]
    else:
        title = [Span(f"{noun} "), name(first.name), Span(f": {in_brief(first)}")]
    lines = [] if is_bare else [line for fact in first.fields for line in first.worded.get(fact, [])]
    if first.status == "added" and first.facts.get("status"):
        lines += first.english
    lines += [f"Edited in {joined(first.through, 4)}."] if first.through else []
    lines += map(as_sentence, _afterwards(first))
    return Branch(title, list(map(Branch, lines)))


def _afterwards(change: WorldChange) -> list[str]:
    said = []
    if change.approval:
        approval = change.approval
        said.append(f"approved by {approval.by} in {approval.short} on {approval.date[:10]}")
    elif change.after and change.after.get("status") and {"formula", "rows", "filters"} & change.fields.keys():
        said.append("not approved since this change")
    if change.effect:
        said.append(f"on today's data ({change.effect_column}): {change.effect.summary()}")
    return said


@dataclass
class Timeline(Result):
    since: str | None
    until: str
    paths: list[str] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)  # the commits that changed something, oldest first
    commits: int = 0  # read
    start: Commit | None = None  # what the first commit read is compared with
    unknown: list[Commit] = field(default_factory=list)  # their worlds could not be built
    notes: list[str] = field(default_factory=list)
    warehouse: str | None = None

    def changes(self, kind: str | None = None) -> list[tuple[Commit, WorldChange]]:
        """Every change with its commit, oldest first, or those of one kind."""
        if kind not in (None, *KINDS):
            raise QueryError(f"'{kind}' is not {joined(KINDS, by='or')}.", suggestions=list(KINDS))
        return [(e.commit, change) for e in self.entries for change in e.changes if kind in (None, change.kind)]

    def summary(self) -> str:
        scope = counted(self.commits, "commit") + (f" since {self.since}" if self.since else "")
        scope += f" to {joined(self.paths)}" if self.paths else ""
        unknown = f" {counted(len(self.unknown), 'commit')} could not be read." if self.unknown else ""
        if not self.entries:
            return f"No change to an entity, relationship, property or metric was found in {scope}.{unknown}"
        counts = Counter(change.kind for _, change in self.changes())
        kinds = joined([f"{counts[kind]:,} to {_PLURALS[kind]}" for kind in KINDS if counts[kind]])
        return f"{counted(counts.total(), 'change')} in {len(self.entries):,} of {scope}: {kinds}.{unknown}"

    def release_notes(self) -> list[str]:
        """One sentence for each change to a metric, newest first."""
        changes = ((entry.commit, change) for entry in reversed(self.entries) for change in entry.changes)
        return [_release_note(commit, change) for commit, change in changes if change.kind == "metric"]

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary()} | super().to_dict() | {"release_notes": self.release_notes()}

    def view(self) -> list[Block]:
        title = f"Timeline since {self.since} ({self.until})" if self.since else f"Timeline up to {self.until}"
        measured = f" Today's data is from {self.warehouse}." if self.warehouse else ""
        entries = [block for entry in self.entries for block in entry.blocks()]
        return [Heading(title), Paragraph(self.summary() + measured), *entries, *section("Notes", self.notes)]


@dataclass
class MetricNotes(Result):
    """A timeline as its release notes alone."""

    release_notes: list[str]
    notes: list[str]

    def view(self) -> list[Block]:
        nothing: list[Block] = [Paragraph("No change to a metric was found.")]
        return [*(section("Release notes", self.release_notes) or nothing), *section("Notes", self.notes)]


def _release_note(commit: Commit, change: WorldChange) -> str:
    subject = f"{change.name} (proposed)" if change.facts.get("proposed") else change.name
    verb = {"changed": "changed", "renamed": f"was renamed from {change.renamed_from}"}.get(change.status)
    told = [line for fact in change.fields for line in change.worded.get(fact, [])]
    clauses = [*(line[0].lower() + line[1:].removesuffix(".") for line in told), *_afterwards(change)]
    opening = f"{subject} {verb or f'was {change.status}'} in {commit.short} by {commit.by} on {commit.date[:10]}"
    return f"{opening}: {'; '.join(clauses)}." if clauses else f"{opening}."
