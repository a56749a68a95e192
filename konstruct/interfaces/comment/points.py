"""What the gate, the pins and the receipts have to say, in one shape that the comment and the annotations share."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from konstruct.analysis.gate import Finding, Gate
from konstruct.analysis.lock.changes import PinChange
from konstruct.analysis.lock.results import LockCheck
from konstruct.analysis.receipts.results import CheckedReceipt, ReceiptCheck
from konstruct.core.document import Branch, Span, dim, spans
from konstruct.core.errors import located
from konstruct.core.names import counted, cut, joined
from konstruct.core.result import Record
from konstruct.interfaces.comment.wording import LONGEST_SENTENCE, clipped, named, prose, sentence, short

Level = Literal["error", "warning", "notice"]
_TITLES = {
    "breaking": "Breaks the build",
    "approved-definition-changed": "Changes an approved term",
    "conflicting-definition": "Computes an idea in a second way",
    "consumer-pin-changed": "Changes what another repository pinned",
    "pin-given-up": "Changes a pin",
    "data-law-broken": "Loses a data law",
    "unanalysed": "Not checked",
}
_MOST_DETAILS = 10


@dataclass
class Annotation(Record):
    """A note on a line. Its text is not escaped."""

    level: str  # error, warning or notice
    path: str  # from the repository's top; empty when it is about no one file there
    line: int
    title: str
    message: str


@dataclass
class Point:
    level: Level  # an error fails the change, a warning was not checked, and a notice was waived
    title: str
    message: str
    path: str | None = None  # from the project's folder
    line: int | None = None
    fix: str = ""
    details: list[Branch] = field(default_factory=list)
    fingerprint: str = ""
    reason: str = ""  # a waiver's

    def place(self, project: str) -> str:
        path = posixpath.normpath(posixpath.join(project, self.path)) if self.path else "."
        return "" if path == "." or path.startswith(("../", "/")) else path

    def _advice(self) -> tuple[str, str]:
        return ("Reason:", self.reason) if self.level == "notice" else ("Fix:", self.fix)

    def branch(self, project: str) -> Branch:
        place = located(self.place(project) or self.path, self.line)
        message, (word, advice) = prose(sentence(self.message)), self._advice()
        if self.level == "warning":
            return Branch([*([named(place), Span(": ")] if place else []), *message, " ", *prose(advice)])
        lines = [Branch(message), *map(clipped, self.details[:_MOST_DETAILS])]
        if (rest := len(self.details) - _MOST_DETAILS) > 0:
            lines.append(Branch(dim(f"and {counted(rest, 'more line')}")))
        lines += [Branch([Span(word, "strong"), " ", *prose(sentence(advice))])] if advice else []
        title = [Span(short(self.title), "strong"), *([Span(" in "), named(place)] if place else [])]
        title += [dim(", fingerprint "), named(self.fingerprint)] if self.fingerprint else []
        return Branch(title, lines)

    def annotation(self, project: str) -> Annotation:
        details = ("".join(span.text for span in spans(line.text)).strip() for line in self.details)
        lines = [cut("\n".join([sentence(self.message), *details]), LONGEST_SENTENCE)]
        word, advice = self._advice()
        lines += [f"{word} {cut(advice, LONGEST_SENTENCE)}"] if advice else []
        title = f"Waived: {self.title}" if self.level == "notice" else self.title
        return Annotation(self.level, self.place(project), self.line or 1, title, "\n".join(lines))


def _of_finding(level: Level, finding: Finding, *, fingerprint: str = "", reason: str = "") -> Point:
    title = _TITLES.get(finding.rule, finding.rule)
    return Point(level, title, finding.message, finding.path, finding.line, finding.fix, [], fingerprint, reason)


def of_gate(gate: Gate) -> Iterator[Point]:
    for finding in sorted(gate.findings, key=lambda finding: finding.rule == "unanalysed"):
        yield _of_finding("error", finding, fingerprint=finding.fingerprint)
    yield from (_of_finding("warning", notice) for notice in gate.notices)
    yield from (_of_finding("notice", waived.finding, reason=waived.reason) for waived in gate.waived)


def _own_path(change: PinChange) -> str | None:
    return None if change.repository else change.path


def unchecked_notes(lock: LockCheck) -> list[str]:
    return [note for note in lock.notes if note.partition(":")[0].endswith((" pin unchecked", " pins unchecked"))]


def of_lock(lock: LockCheck, strict: bool) -> Iterator[Point]:
    for change in lock.changes:
        message = f"`{change.column}` is not what {lock.path} pinned"
        fix = f"Accept it with `{change.accept}`" + (f", or {change.keep}." if change.keep else ".")
        yield Point(
            "error", "A pin no longer holds", message, _own_path(change) or lock.path, None, fix, change.details()
        )
    if lock.relock:
        why, fix = lock.relock_lines() or ("", "Run `konstruct lock --update`.")
        message = f"{counted(lock.relock, 'pin')} cannot be compared. {why}".strip()
        yield Point("error", "Pins to lock again", message, lock.path, fix=fix)
    if lock.unchecked:
        message = " ".join([*map(sentence, unchecked_notes(lock)), f"Not checked: {joined(lock.unchecked, 5)}."])
        fix = "Remove the cause: a strict run fails on any pin that it cannot check." if strict else ""
        yield Point("error" if strict else "warning", "Pins not checked", message, lock.path, fix=fix)


def fails(receipt: CheckedReceipt, check: ReceiptCheck) -> bool:
    return receipt.blocks or (check.base is None and receipt.status != "holds")


def of_receipts(check: ReceiptCheck) -> Iterator[Point]:
    for receipt in check.receipts:
        is_failing = fails(receipt, check)
        if not is_failing and receipt.status not in ("unchecked", "unreadable"):
            continue
        about = f'"{short(receipt.question)}"' if receipt.question else short(joined(receipt.refs, 3))
        message = f"`{receipt.id}`{f', for {about},' if about else ''} is {receipt.status}"
        message += f": {receipt.problem}" if receipt.problem else ""
        title = "A receipt no longer holds" if is_failing else "Receipt not checked"
        point = Point("error" if is_failing else "warning", title, message, receipt.file, receipt.line)
        if receipt.status == "stale":
            point.fix = f"Undo the change, or end the receipt with `konstruct receipts retire {receipt.id}`."
            point.details = [
                Branch([named(c.column), " changed"], c.details()[:_MOST_DETAILS]) for c in receipt.changes
            ]
            point.details += map(Branch, receipt.terms)
        elif receipt.status != "unchecked":
            point.fix = f"Restore the line in {receipt.file} from git."
        yield point
