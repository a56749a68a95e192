"""The results of listing, checking and retiring receipts, and how they read."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from konstruct.analysis.lock.changes import PinChange
from konstruct.analysis.receipts.records import Receipt
from konstruct.core.document import Block, Branch, Heading, Outline, Paragraph, Span, Table, Text, dim, name
from konstruct.core.errors import located
from konstruct.core.names import counted, joined
from konstruct.core.result import Record, Result

Status = Literal["holds", "stale", "unchecked", "tampered", "unreadable"]
_MOST_CHANGES_SHOWN = 5


@dataclass
class CheckedReceipt(Record):
    id: str  # or where the line is, when it is not a receipt
    status: Status
    file: str
    line: int
    issued: str | None = None
    refs: list[str] = field(default_factory=list)
    question: str | None = None
    changes: list[PinChange] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rebuilt: bool = False
    problem: str | None = None
    blocks: bool = False  # whether it fails the check

    def branch(self) -> Branch:
        lines = [Branch(self.problem)] if self.problem else []
        lines += [Branch(name(change.column), change.details()) for change in self.changes[:_MOST_CHANGES_SHOWN]]
        if rest := [change.column for change in self.changes[_MOST_CHANGES_SHOWN:]]:
            lines.append(Branch(dim(f"and {joined(rest, 3)}")))
        lines += [*map(Branch, self.terms), *(Branch(dim(note)) for note in self.notes)]
        if self.blocks and self.status == "stale":
            lines.append(
                Branch([dim("fix: "), f"Undo the change, or end the receipt: konstruct receipts retire {self.id}"])
            )
        status = Span(self.status, "bad" if self.blocks else "good" if self.status == "holds" else "warning")
        place = "" if self.id.startswith(self.file) else located(self.file, self.line)
        return Branch(
            [status, "  ", name(self.id), f"  {self.question or joined(self.refs)}", dim(f"  {place}")], lines
        )


@dataclass
class ReceiptCheck(Result):
    directory: str
    receipts: list[CheckedReceipt] = field(default_factory=list)
    changed_inputs: list[str] = field(default_factory=list)
    base: str | None = None  # with one, only what the change since it causes fails
    retired: list[str] = field(default_factory=list)

    _derived = ("passed",)

    @property
    def passed(self) -> bool:
        return not any(receipt.blocks or (self.base is None and receipt.status != "holds") for receipt in self.receipts)

    def counts(self) -> dict[str, int]:
        found = Counter(receipt.status for receipt in self.receipts)
        return {status: found[status] for status in get_args(Status)}

    def summary(self) -> str:
        counts = self.counts() | {"retired": len(self.retired)}
        parts = [f"{n:,} {'hold' if status == 'holds' and n > 1 else status}" for status, n in counts.items() if n]
        if not parts:
            return f"There are no receipts in {self.directory}."
        earlier = sum(receipt.status != "holds" and not receipt.blocks for receipt in self.receipts)
        excused = f" {earlier:,} of those cannot fail a change since {self.base}." if self.base and earlier else ""
        return f"{counted(len(self.receipts) + len(self.retired), 'receipt')}: {', '.join(parts)}.{excused}"

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary(), "counts": self.counts()} | super().to_dict()

    def view(self) -> list[Block]:
        verdict = Span("Receipts check passed", "good") if self.passed else Span("Receipts check failed", "bad")
        shown = [r for r in self.receipts if r.status != "holds" or r.notes or len(self.receipts) <= 10]
        return [Heading([verdict, f". {self.summary()}"]), *([Outline([r.branch() for r in shown])] if shown else [])]


@dataclass
class Retirement(Result):
    retires: str
    issued: str
    reason: str | None = None

    def view(self) -> list[Block]:
        return [Paragraph(["Retired ", name(self.retires), ". It stays in the record, and is no longer checked."])]


@dataclass
class ReceiptList(Result):
    receipts: list[Receipt]
    in_full: bool = False

    def to_dict(self) -> dict[str, Any]:
        return {
            "receipts": [receipt.to_dict() for receipt in self.receipts],
            "retired": [r.id for r in self.receipts if r.retired],
        }

    def view(self) -> list[Block]:
        if self.in_full:
            return [block for receipt in self.receipts for block in receipt.view()]
        rows: list[list[Text]] = [
            [name(r.id), r.issued, joined(r.refs, 3), r.question or "", dim("retired" if r.retired else "")]
            for r in self.receipts
        ]
        return [
            Table(["Receipt", "Issued", "Rests on", "Question", ""], rows)
            if rows
            else Paragraph("There are no receipts.")
        ]
