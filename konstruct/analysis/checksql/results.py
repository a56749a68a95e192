"""What a check of SQL finds."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from konstruct.core.document import Block, Branch, Code, Heading, Outline, Paragraph, Span, Tone, dim, name
from konstruct.core.names import counted, joined
from konstruct.core.result import Record, Result

RULES = {
    "missing-filter": "A measure leaves out a filter that its definition requires.",
    "formula-differs": "A measure is computed differently from the term or column that it is named for.",
    "retired-term": "The query uses a term that is retired.",
    "fan-out": "A sum, count or average is over a join that repeats the rows it aggregates.",
    "coarse-measure": "A measure of a coarser grain is repeated on the rows of a finer one.",
    "join-off-relationship": "A join is not on the columns of a relationship.",
    "unknown-relation": "The project has no such relation.",
    "unknown-column": "The relation has no such column.",
    "unparsed": "The text is not SQL of the project's dialect.",
    "unchecked": "A statement, or a part of one, could not be analysed.",
}
SEVERITIES = ("error", "warning", "info")
_TONES: dict[str, Tone] = {"error": "bad", "warning": "warning", "info": "dim"}
_NOT_ANALYSED = ("unparsed", "unchecked", "unknown-relation", "unknown-column")


@dataclass
class Finding(Record):
    """One thing that the query gets wrong, or may, and what to do about it."""

    rule: str  # one of RULES
    severity: str  # error, warning or info
    message: str
    fix: str
    column: str | None = None  # the output that it concerns
    term: str | None = None
    detail: str | None = None  # the same for every query that makes this mistake, whatever its aliases
    rewrite: str | None = None  # the change made in the corrected SQL
    evidence: list[str] = field(default_factory=list)


@dataclass
class SqlCheck(Result):
    """One piece of SQL, held against the project."""

    sql: str
    findings: list[Finding] = field(default_factory=list)  # errors first
    corrected: str | None = None  # with every safe fix applied, if there was one
    statements: int = 0
    terms: list[str] = field(default_factory=list)  # those that it reads through their own columns
    dialect: str | None = None

    _derived = ("passed", "checked")

    def count(self, severity: str) -> int:
        return sum(finding.severity == severity for finding in self.findings)

    @property
    def checked(self) -> bool:
        """Whether every statement was analysed. One with a name that the project lacks was not."""
        return not any(
            f.rule == "unchecked" or (f.rule in _NOT_ANALYSED and f.severity != "info") for f in self.findings
        )

    @property
    def passed(self) -> bool:
        return self.checked and not self.count("error")

    def failed(self, *, strict: bool = False) -> bool:
        """Whether it did not pass or, with `strict`, has a warning."""
        return not self.passed or (strict and self.count("warning") > 0)

    def summary(self) -> str:
        words = zip(SEVERITIES, ("error", "warning", "note"), strict=True)
        counts = joined([counted(self.count(severity), word) for severity, word in words if self.count(severity)])
        verdict = "Passed" if self.passed else "Failed" if self.count("error") else "Not checked in full"
        return f"{verdict}: {counts or 'no findings'} in {counted(self.statements, 'statement')}"

    def view(self) -> list[Block]:
        blocks: list[Block] = [Heading(Span(self.summary(), "good" if self.passed else "bad"))]
        blocks += [Outline([_branch(finding) for finding in self.findings])] if self.findings else []
        blocks += [Paragraph(f"Terms read: {joined(self.terms)}")] if self.terms else []
        # A carriage return would be shown as an escape, and the SQL could not be copied.
        corrected = re.sub(r"\r\n?", "\n", self.corrected or "").lstrip("\ufeff")
        return blocks + ([Heading("Corrected SQL", 3), Code(corrected)] if corrected else [])


def _branch(finding: Finding) -> Branch:
    children = [Branch(f"Fix: {finding.fix}")]
    children += [Branch(f"Corrected below: {finding.rewrite}")] if finding.rewrite else []
    children += [Branch(dim(f"Evidence: {evidence}")) for evidence in finding.evidence]
    severity = Span(finding.severity, _TONES[finding.severity])
    return Branch([severity, " ", name(finding.rule), f": {finding.message}"], children)
