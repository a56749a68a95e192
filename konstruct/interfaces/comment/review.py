"""Every check of one change to one project, and how they read together."""

from __future__ import annotations

from dataclasses import dataclass, field
from posixpath import join

from konstruct.analysis.diff import Diff
from konstruct.analysis.gate import Gate
from konstruct.analysis.lock.results import LockCheck
from konstruct.analysis.receipts.results import ReceiptCheck
from konstruct.core import markdown
from konstruct.core.document import Block, Heading, section
from konstruct.core.result import Record, Result


@dataclass
class Annotation(Record):
    level: str
    path: str
    line: int
    title: str
    message: str


@dataclass
class Review(Result):
    project: str
    diff: Diff
    gate: Gate
    lock: LockCheck | None = None
    receipts: ReceiptCheck | None = None
    strict: bool = False
    problems: list[str] = field(default_factory=list)

    _derived = ("passed", "selector")

    @property
    def passed(self) -> bool:
        unchecked = self.strict and self.lock and self.lock.unchecked
        return all(c.passed for c in (self.gate, self.lock, self.receipts) if c) and not (self.problems or unchecked)

    @property
    def selector(self) -> str:
        return self.diff.selection.selector

    def verdict(self) -> str:
        return f"Konstruct {'passed' if self.passed else 'failed'}. {self.diff.summary()}"

    def view(self) -> list[Block]:
        checks = [block for check in (self.gate, self.lock, self.receipts) if check for block in check.view()]
        return [Heading(self.verdict()), *section("Could not run", self.problems), *checks]

    def comment(self, limit: int = 65536, link: str | None = None) -> str:
        blocks = self.view()
        while len(markdown.draw(blocks).encode()) > limit:
            blocks.pop()
        return markdown.draw(blocks)

    def annotations(self) -> list[Annotation]:
        return [
            Annotation("error", join(self.project, f.path or ""), f.line or 1, f.rule, f.message)
            for f in self.gate.findings
        ]
