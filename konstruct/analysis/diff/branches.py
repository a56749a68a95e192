"""Finds an edit to a Jinja branch that only another target, environment or query result would take."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from konstruct.analysis.diff.code import Code
from konstruct.analysis.diff.sides import Version
from konstruct.core.errors import FileError
from konstruct.inputs.dbt.project import SEPARATOR, reads_the_environment
from konstruct.inputs.dbt.settings import Fault
from konstruct.inputs.dbt.templates import Branch

_FIX = "Review the branch by hand, or run the gate again with another `target` or `env` under [dbt] in konstruct.toml."


@dataclass
class _Found:
    version: Version
    branch: Branch
    path: str
    first_line: int
    is_edited: bool  # False in a macro that the model merely starts or stops calling


def unchecked_branch(code: Code, old: Version, new: Version) -> Fault | None:
    is_rewritten = old.node.content != new.node.content
    if new.node.kind not in ("model", "snapshot") or not (is_rewritten or code.reaching):
        return None
    outcomes = old.outcome, new.outcome
    if any(o.failure for o in outcomes) or not any(o.is_blind or reads_the_environment(o.inputs) for o in outcomes):
        return None
    try:
        before, after = (list(_branches(code, own, other)) for own, other in ((old, new), (new, old)))
    except FileError:
        return None
    for own, other in ((after, before), (before, after)):
        unmatched = [found.branch.key for found in other]
        for found in own:
            version, branch = found.version, found.branch
            if branch.key in unmatched:
                unmatched.remove(branch.key)
            elif _is_news(found, other) and code.templates(version.project, version.node.package).is_skipped(
                branch, version.node
            ):
                target = new.project.settings.target.get("name")
                message = (
                    "the change reaches a Jinja branch that rests on the target, the environment or a query,"
                    f" and it was compared only under the target '{target}'"
                )
                return Fault(message, found.path, found.first_line + branch.line - 1, _FIX)
    return None


def _is_news(found: _Found, other: list[_Found]) -> bool:
    # One macro may stand for several copies of a branch.
    twins = [each for each in other if each.branch.key == found.branch.key]
    if any(twin.path != found.path for twin in twins):
        return False
    # The adapter is the same under every target of a project.
    return found.is_edited or not found.branch.is_about_the_adapter()


def _branches(code: Code, own: Version, other: Version) -> Iterator[_Found]:
    """Those of the node's text and of the macros it ran, leaving out a template that cannot differ."""
    project, node = own.project, own.node
    templates = code.templates(project, node.package)
    text = project.text_of(node)
    if node.content != other.node.content or code.reaches(text):
        yield from (_Found(own, branch, node.path, node.first_line, True) for branch in templates.branches(text))
    for question in own.outcome.inputs:
        topic, _, macro_id = question.partition(SEPARATOR)
        macro = project.macros.get(macro_id) if topic == "macro" else None
        package = project.packages.get(macro.package) if macro else None
        if macro and package and package.pin is None:
            is_edited = macro.name in code.reaching
            if is_edited or question not in other.outcome.inputs:
                found = templates.branches(macro.source)
                yield from (_Found(own, branch, macro.path, macro.line, is_edited) for branch in found)
