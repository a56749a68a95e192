"""Reuses a node's result while every question that it rested on still has the same answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from konstruct.inputs.dbt.project import DbtProject, Questions

T = TypeVar("T")

# One for each branch or side that the same file has been read on lately.
_VERSIONS_KEPT = 4


@dataclass(slots=True)
class Recalled(Generic[T]):
    asked: dict[str, str]
    result: T


def recall(
    project: DbtProject,
    key: str,
    kind: Any,
    compute: Callable[[Questions], tuple[T, bool]],
    is_whole: Callable[[T], bool] | None = None,
) -> T:
    """`kind` is `list[Recalled[T]]`. `compute` gives the result, and whether it would be the same next time."""
    versions: list[Recalled[T]] = project.memo.get(key, kind) or []
    digest_of = project.digest_of
    for version in versions if project.memo.reuse else []:
        # In the order they were asked, so that a later question is only put while the earlier answers hold.
        still_holds = all(digest_of(question) == answer for question, answer in version.asked.items())
        if still_holds and (is_whole is None or is_whole(version.result)):
            project.reused += is_whole is not None
            return version.result
    questions = Questions(project)
    result, is_repeatable = compute(questions)
    if is_repeatable:
        others = [version for version in versions if version.asked != questions.asked]
        project.memo.put(key, [Recalled(questions.asked, result), *others[: _VERSIONS_KEPT - 1]])
    return result
