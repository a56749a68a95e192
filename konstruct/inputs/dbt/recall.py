"""Reuses a node's result while every question that it rested on still has the same answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from konstruct.inputs.dbt.nodes import DbtNode, Outcome
from konstruct.inputs.dbt.project import DbtProject, Questions

T = TypeVar("T")

# One for each branch or side that the same file has been read on lately.
_VERSIONS_KEPT = 4


@dataclass(slots=True)
class Recalled(Generic[T]):
    asked: dict[str, str]
    result: T


def recall(
    project: DbtProject, node: DbtNode, key: str, kind: Any, compute: Callable[[Questions], tuple[T, bool]]
) -> T:
    """`kind` is `list[Recalled[T]]`. `compute` gives the result, and whether it would be the same next time."""
    memo, digest_of = project.memo, project.digest_of
    versions: list[Recalled[T]] = memo.get(key, kind) or []
    is_fresh = key in memo.fresh
    for version in versions if memo.reuse else versions[:is_fresh]:
        # In the order they were asked, so that a later question is only put while the earlier answers hold.
        if all(digest_of(question) == answer for question, answer in version.asked.items()):
            project.reused += not is_fresh and isinstance(version.result, Outcome) and node.test is None
            _note(project, node, version.asked)
            return version.result
    questions = Questions(project)
    result, is_repeatable = compute(questions)
    _note(project, node, questions.asked if is_repeatable else None)
    if is_repeatable:
        others = [version for version in versions if version.asked != questions.asked]
        memo.put(key, [Recalled(questions.asked, result), *others[: _VERSIONS_KEPT - 1]])
    return result


def _note(project: DbtProject, node: DbtNode, asked: dict[str, str] | None) -> None:
    earlier = project.asked.get(node, {})
    project.asked[node] = None if asked is None or earlier is None else earlier | asked
