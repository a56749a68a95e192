"""What a CI run found, for all its projects."""

from __future__ import annotations

from dataclasses import dataclass, field

from konstruct.core.document import Block, Code, Heading, Paragraph, Style, name
from konstruct.core.result import Result
from konstruct.interfaces.comment import Annotation, Review

_LONGEST_ERROR = 4000


@dataclass
class Failure(Result):
    """Stands in for the review of a project that could not be compared, so that no older verdict is left standing."""

    project: str
    error: str

    _derived = ("passed",)

    @property
    def passed(self) -> bool:
        return False

    @property
    def selector(self) -> str:
        return ""

    def view(self) -> list[Block]:
        place: list[Block] = [Paragraph(name(self.project))] if self.project else []
        return [Heading("Konstruct could not run, so nothing was checked."), *place, Code(self.error[:_LONGEST_ERROR])]

    def comment(self, limit: int, link: str | None = None) -> str:
        whole = self.markdown() + (f"\n\n[The run's log]({link})" if link else "")
        return whole if len(whole.encode()) <= limit else "Konstruct could not run. Its log says why."

    def annotations(self) -> list[Annotation]:
        return [Annotation("error", "", 0, f"Konstruct could not check {self.project or 'this change'}", self.error)]


@dataclass
class Run(Result):
    base: str | None = None
    head: str | None = None
    reviews: list[Review | Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # When the run stands for the whole repository: the folders that another job could be asked to judge.
    other_projects: list[str] | None = None

    _derived = ("passed", "selector")
    _unlisted = ("other_projects",)

    @property
    def passed(self) -> bool:
        return all(review.passed for review in self.reviews)

    @property
    def selector(self) -> str:
        return " ".join(dict.fromkeys(review.selector for review in self.reviews if review.selector))

    @property
    def exit_code(self) -> int:
        if any(isinstance(review, Failure) or review.problems for review in self.reviews):
            return 2
        return 0 if self.passed else 1

    def view(self) -> list[Block]:
        return [*(block for review in self.reviews for block in review.view()), *map(Paragraph, self.notes)]

    def text(self, style: Style | None = None) -> str:
        """A review's text leaves out what only a page can draw."""
        return "\n\n".join([*(review.text(style) for review in self.reviews), *self.notes])
