"""What one commit changed: in the relations, as `diff` compares them, and in the terms."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from konstruct.analysis.diff.definitions import paired_terms
from konstruct.analysis.diff.relations import Edit, edits_of
from konstruct.analysis.diff.sides import Revision, Sides
from konstruct.analysis.history.results import TermChange
from konstruct.core.errors import QueryError
from konstruct.core.tree import join
from konstruct.engine import commits
from konstruct.engine.commits import Commit
from konstruct.engine.edition import Edition
from konstruct.engine.git import Repository
from konstruct.inputs.dbt.nodes import DbtNode
from konstruct.semantics.term import Term

SHALLOW = "This is a shallow clone, so {} cannot be compared with its parent. Run `git fetch --unshallow`."
_KEPT_EDITIONS = 6


@dataclass
class Past:
    """The project at any commit. The few that were read last are kept, since each is the next one's parent."""

    now: Edition
    _editions: dict[str | None, Edition] = field(default_factory=dict)

    @cached_property
    def repository(self) -> Repository:
        if self.now.workspace.repository is None:
            raise QueryError(f"{self.now.workspace.root} is not in a git repository, so it has no history.")
        return self.now.workspace.repository

    @cached_property
    def shallow_ends(self) -> set[str]:
        return commits.shallow_ends(self.repository)

    def at(self, sha: str | None) -> Edition:
        """An empty `sha` is the working tree, and None is what came before the first commit."""
        if sha == "":
            return self.now
        edition = self._editions.pop(sha) if sha in self._editions else self.now.at(sha)
        self._editions[sha] = edition
        if len(self._editions) > _KEPT_EDITIONS:
            del self._editions[next(iter(self._editions))]
        return edition

    def project_paths(self) -> list[str]:
        """Pathspecs for all that the project reads."""
        folders = {self.now.workspace.folder, *(f for project in self.now.reading.projects for f in project.folders())}
        return [commits.literal(folder) for folder in sorted(folders)]

    def definition_paths(self) -> list[str]:
        folder, listed = self.now.workspace.folder, self.now.reader.config.definitions.paths
        anywhere = ["**/definitions.yml", "**/definitions.yaml", *listed]
        return [*(f":(top,glob){join(folder, p)}" for p in anywhere), *map(commits.literal, self.now.glossary.files)]

    def edits(self, commit: Commit) -> list[Edit]:
        """Of a merge, only what differs from every parent: the rest is in the commits that it brings."""
        parents = _parents(commit)
        trees = [self.at(sha).tree.files for sha in (commit.sha, *parents)]
        if not set.intersection(*({path for path, _ in trees[0].items() ^ other.items()} for other in trees[1:])):
            return []
        found = self._edits(parents[0], commit.sha)
        for parent in parents[1:]:
            others = {edit.change.node_id: edit.change for edit in self._edits(parent, commit.sha)}
            found = [edit for edit in found if edit.change.node_id in others]
            for change in (edit.change for edit in found):
                other = others[change.node_id]
                change.columns = [c for c in change.columns if any(c.column == o.column for o in other.columns)]
                change.conditions_added = [text for text in change.conditions_added if text in other.conditions_added]
                change.conditions_removed = [t for t in change.conditions_removed if t in other.conditions_removed]
        return found

    def _edits(self, parent: str | None, sha: str) -> list[Edit]:
        old, new = self.at(parent), self.at(sha)
        sides = Sides(self.now.reader, Revision("", old.tree), Revision("", new.tree), old.reading, new.reading)
        gone, come = ([*_models_only_in(*both)] for both in ((old, new), (new, old)))
        if parent and gone and come:
            sides.successors = _moves(gone, come, commits.moved_files(self.repository, parent, sha)) | sides.successors
        return edits_of(sides)

    def term_changes(self, commit: Commit) -> list[TermChange]:
        new = self.at(commit.sha)
        each_parent = []
        for parent in _parents(commit):
            pairs = paired_terms(self.at(parent).glossary, new.glossary)
            each_parent.append([change for pair in pairs if (change := _term_change(commit, new, *pair))])
        for others in each_parent[1:]:
            for change in each_parent[0]:
                fields = [key for other in others if other.term == change.term for key in other.changes]
                change.changes = {key: values for key, values in change.changes.items() if key in fields}
        return [change for change in each_parent[0] if change.changes]


def _parents(commit: Commit) -> list[str | None]:
    return [*commit.parents] or [None]


def _models_only_in(edition: Edition, other: Edition) -> Iterator[DbtNode]:
    others = {node_id for project in other.reading.projects for node_id in project.nodes}
    return (n for _, n in edition.reading.nodes() if n.id not in others and n.kind in ("model", "snapshot"))


def _moves(gone: list[DbtNode], come: list[DbtNode], moved: dict[str, str]) -> dict[str, DbtNode]:
    """By the id of a model that went, one that came: git calls it a move, or both build the same table."""
    by_trace: dict[object, DbtNode] = {
        trace: node for node in gone for trace in (node.path, node.relation, node.content)
    }
    found: dict[str, DbtNode] = {}
    for node in come:
        traces = (by_trace.get(trace) for trace in (moved.get(node.path), node.relation, node.content))
        if earlier := next((other for other in traces if other and other.id not in found), None):
            found[earlier.id] = node
    return found


def _term_change(commit: Commit, edition: Edition, before: Term | None, after: Term | None) -> TermChange | None:
    def facts(term: Term | None) -> dict[str, Any]:
        if term is None:
            return {}
        owner = str(term.owner) if term.owner else None
        return {"status": term.status, "approved": term.approved, "owner": owner, "name": term.name} | term.meaning()

    was, now, term = facts(before), facts(after), after or before
    changes = {key: (was.get(key) or None, now.get(key) or None) for key in was | now}
    changes = {key: pair for key, pair in changes.items() if pair[0] != pair[1] and (key != "name" or all(pair))}
    if term is None or not changes:
        return None
    path = join(edition.workspace.folder, term.path)
    return TermChange(commit, term.name, path, changes, after.status if after else None)
