"""Runs one hook on each project that a change concerns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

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
from konstruct.interfaces.roots import drop_repeats, is_within, roots_of_change

if TYPE_CHECKING:
    from konstruct.analysis.diff import Diff
    from konstruct.analysis.gate import Gate
    from konstruct.analysis.lock import LockCheck
    from konstruct.analysis.receipts import ReceiptCheck
    from konstruct.inputs.dbt.reader import Progress

_LOCKFILE, _RECEIPTS = "konstruct.lock", f"{OUT_DIR}/receipts"
_CHECKS: dict[str, Callable[[Job], Gate | Diff | LockCheck | ReceiptCheck]] = {
    "gate": checks.gate,
    "diff": checks.diff,
    "lock-check": checks.lock_check,
    "receipts-check": checks.receipts_check,
}


@dataclass
class Checked(Record):
    project: str  # its folder, from the top of the repository
    result: Gate | Diff | LockCheck | ReceiptCheck
    strict: bool

    _derived = ("passed",)
    _unlisted = ("strict",)

    @property
    def fails_as_unchecked(self) -> bool:
        return self.strict and bool(getattr(self.result, "unchecked", None))

    @property
    def passed(self) -> bool:
        return getattr(self.result, "passed", True) and not self.fails_as_unchecked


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
            if checked.project or len(self.projects) > 1:
                blocks.append(Heading(["In ", name(f"{checked.project or '.'}/")], 1))
            blocks += _gate_view(cast("Gate", checked.result)) if self.hook == "gate" else checked.result.view()
            if checked.fails_as_unchecked:
                blocks.append(Paragraph(Span("With --strict, an unchecked pin fails.", "bad")))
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
                run.projects.append(Checked(root, _CHECKS[hook](job), strict))
            except KonstructError as error:
                if root:
                    error.args = (f"in {root}/: {error}",)
                raise
    if not run.projects:
        run.notes.append(_why_nothing(hook, change, bool(candidates)))
    elif hook == "gate":
        _settle_the_top(run)
    run.notes += change.notes
    if change.is_branch and change.new.name == "HEAD" and candidates:
        run.notes += _unstaged(change)
    return run


def _roots(change: Change, folder: str) -> list[str]:
    """A folder that the user names stands for the projects in it, or else for the one that it is in."""
    roots = roots_of_change(change.old.tree, change.new.tree)
    inside = [root for root in roots if is_within(root, folder)]
    if inside or not folder:
        return inside
    if roots == [""] and join(folder, "dbt_project.yml") in change.new.tree.files:
        return [folder]
    return sorted(root for root in roots if is_within(folder, root))[-1:]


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


def _gate_view(gate: Gate) -> list[Block]:
    """The detail of what changed is the diff hook's, and would bury the findings."""
    from konstruct.analysis.diff.results import summarise

    *verdict, coverage = replace(gate, relations=[]).view()
    return [*verdict, *([Paragraph(Span(summarise(gate.relations), "strong"))] if gate.relations else []), coverage]


def _settle_the_top(run: HookRun) -> None:
    """Beside other roots, the top speaks only of what they could not see."""
    *others, top = run.projects
    if top.project or not others:
        return
    gate = cast("Gate", top.result)
    drop_repeats(gate, (cast("Gate", other.result) for other in others))
    if not (gate.findings or gate.notices or gate.waived):
        run.projects.remove(top)
