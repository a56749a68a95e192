"""What a sync wrote or would write, and how that reads."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from konstruct.core.document import Block, Heading, Paragraph, Span, Text, dim, name, section
from konstruct.core.names import counted, joined
from konstruct.core.result import Record, Result

_MOST_SHOWN = 25
_AS_STALE = {"added": "missing", "changed": "out of date", "removed": "no longer needed"}


@dataclass(frozen=True)
class SyncedFile(Record):
    path: str
    status: str  # added, changed, removed or unchanged


@dataclass(frozen=True)
class LeftOut(Record):
    """A law or a promise about sensitive data that has no generated check."""

    subject: str
    reason: str


@dataclass
class DbtSync(Result):
    written: bool  # false when the files were only checked
    files: list[SyncedFile] = field(default_factory=list)
    laws: int = 0
    sensitivity_checks: int = 0
    terms: int = 0
    erasure_plans: list[str] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    _derived = ("summary", "passed")

    @property
    def stale(self) -> list[SyncedFile]:
        return [file for file in self.files if file.status != "unchanged"]

    @property
    def passed(self) -> bool:
        return self.written or not self.stale

    @property
    def summary(self) -> str:
        if not self.stale:
            return f"The {counted(len(self.files), 'generated file')} are up to date."
        if not self.written:
            return f"{counted(len(self.stale), 'generated file is', 'generated files are')} stale."
        counts = Counter(file.status for file in self.files)
        return f"Generated files: {', '.join(f'{count:,} {status}' for status, count in sorted(counts.items()))}."

    def view(self) -> list[Block]:
        plans = f"erasure plans for {joined(self.erasure_plans)}" if self.erasure_plans else "no erasure plan"
        checks = counted(self.sensitivity_checks, "sensitivity check")
        held = joined([counted(self.laws, "law"), checks, counted(self.terms, "term"), plans])
        files: list[Text] = [
            [name(file.path), dim(f"  {file.status if self.written else _AS_STALE[file.status]}")]
            for file in self.stale
        ]
        reasons: dict[str, list[str]] = {}
        for each in self.left_out:
            reasons.setdefault(each.reason, []).append(each.subject)
        left_out: list[Text] = [[reason, dim(f"  ({joined(own, 3)})")] for reason, own in reasons.items()]
        return [
            Heading(Span(self.summary, "good" if self.passed else "bad")),
            Paragraph(f"They hold {held}." if self.passed else "Run `konstruct dbt sync`, and commit what it changes."),
            *section("Files", _capped(files)),
            *section("No check was generated", _capped(left_out)),
            *section("Notes", self.notes),
        ]


def _capped(lines: list[Text]) -> list[Text]:
    rest = len(lines) - _MOST_SHOWN
    return [*lines[:_MOST_SHOWN], dim(f"and {rest:,} more, which --json lists")] if rest > 0 else lines
