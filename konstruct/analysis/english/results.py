"""A column in English, as data and as it is shown."""

from __future__ import annotations

from dataclasses import dataclass, field

from konstruct.analysis.english.naming import Name
from konstruct.core.document import Block, Branch, Heading, Outline, Paragraph, Span, Text, dim, name, section
from konstruct.core.result import Record, Result

_MOST_RELATIONS_SHOWN = 20


@dataclass
class Rows(Record):
    """The joins, filters and grouping of one relation, in SQL and in the same order in English."""

    relation: str
    conditions: list[str] = field(default_factory=list)
    english: list[str] = field(default_factory=list)


@dataclass
class Term(Record):
    """A business term bound to the column."""

    name: str
    status: str | None = None
    kind: str | None = None
    owner: str | None = None
    definition: str | None = None
    grain: str | None = None
    unit: str | None = None
    currency: str | None = None
    filters: list[str] = field(default_factory=list)
    english: list[str] = field(default_factory=list)  # the filters

    def branch(self) -> Branch:
        facts = [self.status, self.kind, self.owner and f"owned by {self.owner}", self.unit, self.currency]
        known = ", ".join(filter(None, facts))
        lines = [Branch(self.definition)] if self.definition else []
        lines += [_in_lines(f"counts only rows where {text}") for text in self.english]
        return Branch([name(self.name), dim(f"  {known}" if known else "")], lines)


@dataclass
class English(Result):
    """A column's formula, the rows it is computed over and its business terms."""

    _derived = ("exact",)

    column: str
    label: str
    formula: str | None  # the SQL that is worded; None for a source column
    english: str | None
    sentence: str | None
    composed: bool = False  # whether the formula is over source columns
    complete: bool = True  # False when something on the way could not be read
    rows: list[Rows] = field(default_factory=list)  # nearest first
    grain: str | None = None
    terms: list[Term] = field(default_factory=list)  # approved first
    names: list[Name] = field(default_factory=list)
    verbatim: list[str] = field(default_factory=list)

    @property
    def exact(self) -> bool:
        """Whether nothing had to be quoted as SQL."""
        return not self.verbatim

    def view(self) -> list[Block]:
        unworded = "is a source column" if self.complete else "is in a model that cannot be read"
        first, *steps = (self.sentence or f"{self.label} {unworded}.").split("\n")
        blocks: list[Block] = [Heading(name(self.label)), Paragraph(first)]
        blocks += [Outline([Branch(step) for step in steps])] if steps else []
        if self.sentence and not self.complete:
            blocks.append(Paragraph(Span("Part of this could not be read, so the formula stops there.", "warning")))
        blocks += [Paragraph(f"Grain: {self.grain}.")] if self.grain else []
        if self.terms:
            blocks += [Heading("Business terms", 3), Outline([term.branch() for term in self.terms])]
        shown, hidden = self.rows[:_MOST_RELATIONS_SHOWN], self.rows[_MOST_RELATIONS_SHOWN:]
        if shown:
            branches = [Branch(name(rows.relation), list(map(_in_lines, rows.english))) for rows in shown]
            branches += [Branch(dim(f"and {len(hidden):,} more, which --json lists"))] if hidden else []
            blocks += [Heading("Rows", 3), Outline(branches)]
        texts = [self.sentence, self.grain, *(text for rows in shown for text in rows.english)]
        texts += [text for term in self.terms for text in term.english]
        said = "\n".join(filter(None, texts))
        names: list[Text] = [[f"{each.wording} is ", name(each.column)] for each in self.names if each.wording in said]
        return [*blocks, *section("Names", names), *section("Quoted as SQL", list(map(name, self.verbatim)))]


def _in_lines(text: str) -> Branch:
    first, *steps = text.split("\n")
    return Branch(first, [Branch(step) for step in steps])
