"""Runs one hook on each project that a change concerns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from konstruct.core.document import Block, Heading, Paragraph, Span, dim, name
from konstruct.core.errors import KonstructError
from konstruct.core.names import joined
from konstruct.core.result import Record, Result
from konstruct.core.tree import join
from konstruct.engine.git import GitError, find_repository
from konstruct.engine.workspace import OUT_DIR, Workspace
from konstruct.interfaces.hooks import checks
from konstruct.interfaces.hooks.change import Change, change_in_hand
from konstruct.interfaces.hooks.checks import Job
from konstruct.interfaces.hooks.relevance import touches
from konstruct.interfaces.roots import is_within, project_roots

if TYPE_CHECKING:
    from konstruct.inputs.dbt.reader import Progress

_LOCKFILE, _RECEIPTS = "konstruct.lock", f"{OUT_DIR}/receipts"


@dataclass
class Checked(Record):
    project: str  # its folder, from the top of the repository
    passed: bool
    result: Result
    shown: list[Block]

    _unlisted = ("shown",)


@dataclass
class HookRun(Result):
    hook: str
    base: str
    head: str
    projects: list[Checked] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was not judged, and why

    _derived = ("passed",)

    @property
    def passed(self) -> bool:
        return all(checked.passed for checked in self.projects)

    def view(self) -> list[Block]:
        blocks: list[Block] = []
        for checked in self.projects:
            blocks += [Heading(["In ", name(f"{checked.project}/")], 1)] if checked.project else []
            blocks += checked.shown
        return [*blocks, *(Paragraph(dim(note)) for note in self.notes)]


def run_hook(hook: str, folder: Path, target: str | None, strict: bool, progress: Progress) -> HookRun:
    """`target` is the branch that pull requests go to, when that is not the default one."""
    repository = find_repository(folder) if folder.is_dir() else None
    if repository is None:
        raise GitError(f"{folder} is not a folder of a git repository, so there is no commit to judge")
    change = change_in_hand(repository, target)
    run = HookRun(hook, change.old.name, change.new.name)
    roots = _roots(change, join("", folder.relative_to(repository.top).as_posix()))
    stored = {"lock-check": _has_lockfile, "receipts-check": _has_receipts}.get(hook)
    candidates = [root for root in roots if stored is None or stored(change, root)]
    for root in candidates:
        job = Job(change, Workspace(repository.top / root, repository), progress, strict)
        # A pin can go stale with no change here, so a run over the whole branch always checks it.
        if touches(change, job.workspace) or (change.is_branch and hook == "lock-check"):
            try:
                run.projects.append(Checked(root, *_CHECKS[hook](job)))
            except KonstructError as error:
                if root:
                    error.args = (f"in {root}/: {error}",)
                raise
    if not run.projects:
        run.notes.append(_why_nothing(hook, change, bool(candidates)))
    if change.is_branch and change.new.name == "HEAD" and candidates:
        run.notes += _unstaged(change)
    return run


def _roots(change: Change, folder: str) -> list[str]:
    """A folder that the user names stands for the projects in it, or else for the one that it is in."""
    roots = project_roots(change.new.tree) or project_roots(change.old.tree)
    inside = [root for root in roots if is_within(root, folder)]
    if inside or not folder:
        return inside
    if roots == [""] and join(folder, "dbt_project.yml") in change.new.tree.files:
        return [folder]
    return [root for root in roots if is_within(folder, root)][-1:]


def _has_lockfile(change: Change, root: str) -> bool:
    return join(root, _LOCKFILE) in change.new.tree.files


def _has_receipts(change: Change, root: str) -> bool:
    return any(side.tree.under(join(root, _RECEIPTS)) for side in (change.old, change.new))


def _why_nothing(hook: str, change: Change, has_candidates: bool) -> str:
    if has_candidates:
        return f"Nothing that Konstruct reads has changed since {change.old.name}."
    if hook == "lock-check":
        return f"There is no {_LOCKFILE} in {change.new.name}, so no pin to check. `konstruct lock` writes one."
    if hook == "receipts-check":
        return f"There are no receipts in {change.new.name} to check. `konstruct receipt` issues one."
    return f"There is no dbt project in {change.new.name}, so there is nothing to check."


def _unstaged(change: Change) -> list[str]:
    edited = change.repository.records("diff", "--name-only", "--no-renames")
    return [f"Edits that are not staged were not judged: {joined(edited, 3)}."] if edited else []


_Verdict = tuple[bool, Result, list[Block]]


def _gate(job: Job) -> _Verdict:
    from konstruct.analysis.diff.results import summarise

    gate = checks.gate(job)
    # The detail of what changed is the diff hook's, and would bury the findings.
    shown = replace(gate, relations=[]).view()
    shown[-1:-1] = [Paragraph(Span(summarise(gate.relations), "strong"))] if gate.relations else []
    return gate.passed, gate, shown


def _diff(job: Job) -> _Verdict:
    diff = checks.diff(job)
    return True, diff, diff.view()


def _lock_check(job: Job) -> _Verdict:
    check = checks.lock_check(job)
    if job.strict and check.passed and check.unchecked:
        return False, check, [*check.view(), Paragraph(Span("With --strict, an unchecked pin fails.", "bad"))]
    return check.passed, check, check.view()


def _receipts_check(job: Job) -> _Verdict:
    check = checks.receipts_check(job)
    return check.passed, check, check.view()


_CHECKS: dict[str, Callable[[Job], _Verdict]] = {
    "gate": _gate,
    "diff": _diff,
    "lock-check": _lock_check,
    "receipts-check": _receipts_check,
}
