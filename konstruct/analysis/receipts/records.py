"""A receipt, and the form in which it is stored."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from konstruct.analysis.lock.file import CANONICAL
from konstruct.analysis.lock.pins import Pin, PinnedTerm, loaded_pins, stored_pins
from konstruct.core.document import Block, Branch, Heading, Outline, Paragraph, dim, name
from konstruct.core.errors import QueryError
from konstruct.core.result import Record, Result

FORMAT = 1


class ReceiptError(QueryError):
    """A record is not a receipt, or is not as it was written."""


def digest(record: Mapping[str, Any]) -> str:
    """Of all of a stored record but its own digest, with its keys sorted, in ASCII and with no spaces."""
    rest = {key: value for key, value in record.items() if key != "digest"}
    return "sha256:" + hashlib.sha256(json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


@dataclass
class Build(Record):
    """The project when a receipt was issued."""

    graph: str  # the SHA-256 of graph.json or, where there is none, of the list of input files
    generated: str | None = None
    konstruct: str | None = None
    commit: str | None = None
    uncommitted: bool | None = None
    changed_inputs: list[str] = field(default_factory=list)  # they are newer than the graph

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Build:
        return msgspec.convert(data, cls)


@dataclass
class Receipt(Result):
    id: str
    issued: str
    refs: list[str]
    build: Build
    citation: str
    question: str | None = None
    answer: str | None = None
    canonical: str = CANONICAL
    pins: list[Pin] = field(default_factory=list)
    terms: list[PinnedTerm] = field(default_factory=list)  # those named, and those bound to a pin's relation
    digest: str = ""
    retired: str | None = None  # when a later record ended it
    warnings: list[str] = field(default_factory=list)

    _unlisted = ("pins", "digest", "retired", "warnings")

    def to_dict(self) -> dict[str, Any]:
        """The record as it is stored."""
        return {"format_version": FORMAT, **super().to_dict(), **stored_pins(self.pins), "digest": self.digest}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Receipt:
        try:
            receipt = msgspec.convert({**data, "pins": [], "retired": None, "warnings": []}, cls)
            receipt.pins = loaded_pins(data)
        except (msgspec.ValidationError, ValueError, TypeError) as error:
            raise ReceiptError(f"this is not a receipt: {error}") from None
        return receipt

    def view(self) -> list[Block]:
        facts = {"question": self.question, "answer": self.answer, "retired": self.retired}
        lines = [Branch([dim(f"{key}: "), value]) for key, value in facts.items() if value]
        lines += [Branch([dim("warning: "), warning]) for warning in self.warnings]
        title = Heading(["Receipt ", name(self.id), dim(f"  {self.issued}")])
        return [title, Paragraph(self.citation), *([Outline(lines)] if lines else [])]
