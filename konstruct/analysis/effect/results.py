"""What a change does on today's data, and how that reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from konstruct.analysis.effect.wording import is_identifier, movement, number, things, verb
from konstruct.core.document import Block, Branch, Heading, Outline, Paragraph, Span, dim, name
from konstruct.core.names import counted, joined
from konstruct.core.result import Record
from konstruct.engine.sensitive.hiding import MASK

_MOST_COLUMNS_WORDED = 6
_MASKED = f"{MASK} (masked as sensitive)"


@dataclass
class ColumnEffect(Record):
    column: str
    total_before: float | None = None
    total_after: float | None = None
    matched: int | None = None  # rows of the same key in both versions
    changed: int | None = None  # those of them whose value differs
    only_before: int | None = None  # with no key, the values that only one version gives, with repeats
    only_after: int | None = None
    status: str = "kept"  # added or removed, if only one version has it
    renamed_from: str | None = None
    type_before: str | None = None  # both, when it becomes another kind of value
    type_after: str | None = None
    varies: bool = False  # it differs between two runs of one version; the numbers that this hides are left out
    masked: bool = False  # it is sensitive, so its sums are left out
    masked_sum_moved: bool = False

    _derived = ("moved",)
    _unlisted = ("masked_sum_moved",)

    def mask(self) -> None:
        if self.total_before is not None or self.total_after is not None:
            self.masked, self.masked_sum_moved = True, self._sum_moved
            self.total_before = self.total_after = None

    @property
    def moved(self) -> bool:
        """Whether its sum or any of its values changed."""
        return bool(self.changed or self.only_before or self.only_after or self.status != "kept") or self._sum_moved

    @property
    def _sum_moved(self) -> bool:
        totals = self.total_before, self.total_after
        return self.masked_sum_moved or (totals[0] != totals[1] and not (self.type_before and None in totals))

    def text(self, key: Sequence[str] = ()) -> str:
        return "; ".join(self.clauses(key)) or self._unmoved(key)

    def clauses(self, key: Sequence[str], *, counts_values: bool = True) -> list[str]:
        """Empty if there is nothing to tell."""
        column, has_sum = self.column, not is_identifier(self.column)
        if self.status != "kept":
            total = self.total_after if self.status == "added" else self.total_before
            sum_text = f", with a sum of {_MASKED if self.masked else number(total)}"
            return [f"{column} is {self.status}{sum_text if has_sum and (self.masked or total is not None) else ''}"]
        clauses = [f"{column} changes type from {self.type_before} to {self.type_after}"] if self.type_before else []
        traded = _trade(self.only_before, self.only_after) if counts_values else ""
        has_total = self.masked or self.total_before is not None
        if self._sum_moved and has_sum:
            how = f"changes by {_MASKED}" if self.masked else movement(self.total_before, self.total_after)
            clauses.append(f"the sum of {column} {how}")
        elif (self.changed or traded) and has_sum and has_total and not self.type_before:
            clauses.append(f"the sum of {column} stays {_MASKED if self.masked else number(self.total_before)}")
        if self.changed:
            rows = f"{self.changed:,} of {self.matched:,} {things(key, self.matched or 0)}"
            clauses.append(f"{rows} {verb(self.changed, 'change')}" if clauses else f"{column} changes for {rows}")
        if traded:
            clauses.append(f"{column} {traded}")
        if self.varies:
            is_counted = self.changed is not None or self.only_before is not None
            so = "its figures are not exact" if is_counted else "it was not compared in full"
            clauses.append(f"{column} varies from run to run by itself, so {so}")
        return clauses

    def _unmoved(self, key: Sequence[str]) -> str:
        was = f" (was {self.renamed_from})" if self.renamed_from else ""
        if self.matched is None:
            return f"{self.column}{was} has the same values"
        if self.matched == 0:
            return f"{self.column}{was} has no row in both versions"
        return f"{self.column}{was} is the same for the {self.matched:,} {things(key, self.matched)} in both"


def _trade(lost: int | None, gained: int | None) -> str:
    return " and ".join(f"{word} {counted(n, 'value')}" for word, n in (("loses", lost), ("gains", gained)) if n)


@dataclass
class Effect(Record):
    """A model before and after a change, run on the same rows. With `skipped`, nothing is known."""

    rows_before: int | None = None
    rows_after: int | None = None
    columns: list[ColumnEffect] = field(default_factory=list)
    every_column: bool = False  # all were compared, and the summary names only those that moved
    key: list[str] = field(default_factory=list)
    gained: int | None = None  # keys
    only_before: int | None = None  # with no key, whole rows, with repeats
    only_after: int | None = None
    lost: int | None = None  # keys
    sampled: bool = False
    skipped: str | None = None
    upstream: list[str] = field(default_factory=list)  # the relations above it that the change alters too
    notes: list[str] = field(default_factory=list)  # what limits the comparison

    def summary(self) -> str:
        if self.skipped:
            return f"not measured, since {self.skipped}"
        return "; ".join([*self.findings(), *self.caveats()])

    def caveats(self) -> list[str]:
        above = [f"this includes the change to {joined(self.upstream, 3)}"] if self.upstream else []
        return [*above, *self.notes]

    def to_dict(self) -> dict[str, Any]:
        return {"summary": self.summary()} | super().to_dict()

    def findings(self) -> list[str]:
        """The summary without its caveats: one line on the rows, then one for each column."""
        if self.skipped:
            return [self.summary()]
        before, after = self.rows_before, self.rows_after
        if before is None or after is None:
            rows = f"it had {counted(before, 'row')}" if before is not None else f"it has {counted(after or 0, 'row')}"
            return [rows, *([] if self.every_column else [column.text() for column in self.columns])]
        if before == after == 0:
            return ["neither version returns a row, so there is nothing to compare"]
        count = f"{counted(before, 'row')} in both"
        clauses = [count if before == after else f"the number of rows {movement(before, after)}"]
        for n, word in ((self.lost, "disappear"), (self.gained, "appear")):
            clauses += [f"{n:,} {things(self.key, n)} {verb(n, word)}"] if n else []
        columns = self._of_every_column() if self.every_column else [c.text(self.key) for c in self.columns]
        return ["; ".join(clauses), *columns]

    def _of_every_column(self) -> list[str]:
        clauses = []
        # Rows that only come, or only go, are told by their number, and so are the values in them.
        is_plain = self.only_before is not None and not (self.only_before and self.only_after)
        if self.only_before and self.only_after:
            old = counted(self.only_before, "row is", "rows are")
            clauses.append(f"{old} only in the old version and {self.only_after:,} only in the new")
        told = [(c, said) for c in self.columns if (said := c.clauses(self.key, counts_values=not is_plain))]
        clauses += ["; ".join(said) for _, said in told[:_MOST_COLUMNS_WORDED]]
        if rest := [column.column for column, _ in told[_MOST_COLUMNS_WORDED:]]:
            clauses.append(f"{joined(rest, 5)} {verb(len(rest), 'differ')} too")
        if clauses:
            return clauses
        if self.rows_before == self.rows_after and not self.lost:
            return ["no value changes"]
        return ["the other rows are the same"] if self.rows_before and self.rows_after and is_plain else []


@dataclass
class RelationEffect(Record):
    relation: str
    node_id: str
    effect: Effect
    is_downstream: bool = False  # the change reaches it, and does not edit it
    terms: list[str] = field(default_factory=list)  # those bound to it, or to its columns, that the change reaches

    def branch(self) -> Branch:
        about, caveats = [f"'{term}'" for term in self.terms[:3]], self.effect.caveats()
        if self.is_downstream:
            above, caveats = joined(self.effect.upstream, 3), self.effect.notes
            about.append(f"downstream of {above}" if above else "downstream")
        title = [name(self.relation), dim(f" ({', '.join(about)})" if about else ""), Span(": ")]
        lines = self.effect.findings()
        first, *rest = lines if len(lines) > 2 else ["; ".join(lines)]
        said = Span(first, "warning" if self.effect.skipped else "plain")
        return Branch([*title, said], [*map(Branch, rest), *(Branch(dim(text)) for text in caveats)])


@dataclass
class DiffEffect(Record):
    """The effect of a whole diff: on each relation that it changes, and on those downstream that people read."""

    relations: list[RelationEffect] = field(default_factory=list)
    warehouse: str | None = None
    left_out: list[str] = field(default_factory=list)  # relations downstream, past the limit
    skipped: str | None = None  # why nothing was run

    def branches(self) -> list[Branch]:
        branches = [Branch(Span(f"Not measured, since {self.skipped}", "warning"))] if self.skipped else []
        branches += [relation.branch() for relation in self.relations]
        if self.left_out:
            more = counted(len(self.left_out), "more relation")
            branches.append(Branch(f"Not measured: {more} downstream ({joined(self.left_out, 5)})"))
        return branches

    def blocks(self) -> list[Block]:
        title = Heading(["On today's data", dim(f"  {self.warehouse}" if self.warehouse else "")], 3)
        branches = self.branches()
        return [title, Outline(branches) if branches else Paragraph("No formula or row changed, so nothing was run.")]
