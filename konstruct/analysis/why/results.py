"""The rows behind one value."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal
from typing import Any

from konstruct.core.document import Block, Code, Heading, Paragraph, Span, Table, Text, dim, name, section
from konstruct.core.names import counted, cut, joined
from konstruct.core.result import Record, Result
from konstruct.engine.sensitive.hiding import MASK

_LONGEST_VALUE = 80
_MOST_ROWS_IN_A_CELL = 3


def _jsonable(value: Any) -> Any:
    """A decimal is a number where a float holds it exactly, and else text, as a date is."""
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, Decimal) and value.is_finite():
        return float(value) if Decimal(repr(float(value))) == value else format(value, "f")
    if isinstance(value, date | time):
        return value.isoformat()
    is_plain = isinstance(value, bool | int | str | None) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)


def shown(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return "NULL" if value is None else str(value).lower()
    if isinstance(value, Decimal) and value.is_finite():
        text = format(value, "f")
        return text.rstrip("0").removesuffix(".") if len(text.partition(".")[2]) > 4 else text
    return f"{value:.15g}" if isinstance(value, float) else cut(str(value), _LONGEST_VALUE) or "''"


class _Data(Record):
    def to_dict(self) -> dict[str, Any]:
        return {key: _jsonable(value) for key, value in super().to_dict().items()}


@dataclass
class SourceRow(_Data):
    relation: str
    row_id: str  # tells it from the table's other rows, in this run only
    values: dict[str, Any] = field(default_factory=dict)
    shown: list[str] = field(default_factory=list)  # the columns that identify it or that the models read

    def text(self) -> str:
        cells = ", ".join(f"{column}={shown(self.values[column])}" for column in self.shown)
        return f"{self.relation}({cells})" if cells else f"{self.relation} row {self.row_id}"


@dataclass
class Contribution(_Data):
    """One input row of the computing step."""

    rows: list[SourceRow]  # the one that the formula reads first
    values: list[Any]  # what it gives each aggregate; with no aggregate, the value itself
    chosen: bool = False  # whether it holds the result of a MIN or MAX
    share: Any = None  # of the value itself, when such shares add up to it
    parts: list[Contribution] = field(default_factory=list)  # its share by finer rows, when it is a sum itself
    more_rows: int = 0  # behind it, and not listed
    more_parts: int = 0
    direct: bool = False  # whether the formula reads it beside the aggregates, as `pay` in `pay / sum(pay) over ()`


@dataclass
class Exclusion(_Data):
    row: SourceRow
    reason: str


@dataclass
class Aggregate(_Data):
    sql: str
    function: str
    decomposable: bool
    total: Any = None  # recomputed from the rows
    count: int | str = 0  # the rows that give it a value; masked with the shares
    addends: Any = None  # for AVG, their sum


@dataclass
class Why(_Data, Result):
    column: str
    label: str
    where: dict[str, str]
    warehouse: str
    value: Any = None
    matches: int = 0
    expression: str | None = None
    composed: str | None = None
    step: str | None = None
    aggregates: list[Aggregate] = field(default_factory=list)
    contributions: list[Contribution] = field(default_factory=list)
    contributors: int = 0
    excluded: list[Exclusion] = field(default_factory=list)
    exclusions: int = 0
    limit: int = 50
    consistent: bool | None = None
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    masked: list[str] = field(default_factory=list)
    stale: bool | None = None  # whether the model's table says otherwise; None if it has none
    stored: Any = None  # the value in that table

    _derived = ("capped", "decomposable")

    @property
    def capped(self) -> bool:
        return self.contributors > len(self.contributions) or self.exclusions > len(self.excluded)

    @property
    def decomposable(self) -> bool:
        return all(aggregate.decomposable for aggregate in self.aggregates)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"explanation": self.explanation()}

    def explanation(self) -> str:
        """A few sentences on how the rows make up the value."""
        model = self.label.rpartition(".")[0]
        left_out = (
            f"{counted(self.exclusions, 'related source row')} {'was' if self.exclusions == 1 else 'were'} left out."
        )
        if self.matches > 1:
            which = f"have {self._key()}" if self.where else "exist"
            return f"{self.matches:,} rows of {model} {which}. Add columns to the key until it picks one."
        if not self.matches:
            sentences = [f"No row of {model} has {self._key()}." if self.where else f"{model} has no rows."]
        elif not self.aggregates:
            sentences = [f"The value is computed row by row in {self.step}, with no aggregate."]
        else:
            sentences = [*map(_account, self.aggregates), self._verdict()]
        return " ".join(filter(None, [*sentences, left_out * bool(self.exclusions)]))

    def _key(self) -> str:
        return joined([f"{column} = {shown(value)}" for column, value in self.where.items()], len(self.where))

    def _verdict(self) -> str:
        if self.consistent is False:
            return "The rows do not give the value that the engine computed."
        if self.value is None:
            return ""
        if self.consistent and self.contributors:
            return "" if self.aggregates[0].function in ("MIN", "MAX") else "The shares add up to the value."
        if self.consistent or not self.decomposable or not self.contributors:
            return ""
        these = "this aggregate" if len(self.aggregates) == 1 else "these aggregates"
        return f"The value is not a plain sum of {these}, so a row has no share of the value itself."

    def view(self) -> list[Block]:
        key = [dim(f"  where {self._key()}")] if self.where else []
        value: list[str | Span] = [" = ", Span(shown(self.value), "strong")] if self.matches == 1 else []
        blocks: list[Block] = [Heading([name(self.label), *value, *key])]
        blocks += [Code(cut(self.composed))] if self.composed and self.matches == 1 else []
        blocks.append(Paragraph(self.explanation()))
        if any(row.row_id == MASK for each in self.contributions for row in each.rows):
            rows_are = f"{counted(self.contributors, 'row')} behind it {'is' if self.contributors == 1 else 'are'}"
            blocks.append(Paragraph(f"The value is not sensitive, but the {rows_are}, and so not shown."))
        elif self.contributions:
            title = _title(f"Rows that go into it, in {self.step}", len(self.contributions), self.contributors)
            blocks += [Heading(title, 3), self._contributions()]
        if self.excluded:
            rows: list[list[Text]] = [[each.row.text(), each.reason] for each in self.excluded]
            title = _title("Rows left out", len(self.excluded), self.exclusions)
            blocks += [Heading(title, 3), Table(["Source row", "Left out by"], rows)]
        masked = [f"Masked as sensitive: {joined(self.masked)}."] if self.masked else []
        return blocks + section("Notes", [*self.notes, *masked])

    def _contributions(self) -> Table:
        listed = self.contributions
        has_shares = any(each.share is not None and shown(each.share) != shown(each.values[0]) for each in listed)
        has_shares = has_shares or (len(self.aggregates) > 1 and any(each.share is not None for each in listed))
        has_parts = any(each.parts for each in listed)
        headers = [cut(aggregate.sql, 40) for aggregate in self.aggregates] or ["Value"]
        rows: list[list[Text]] = []
        for each in listed:
            values = [shown(value) for value in each.values]
            for place, aggregate in enumerate(self.aggregates):
                is_result = aggregate.function in ("MIN", "MAX") and each.values[place] == aggregate.total
                values[place] += " (chosen)" * (each.chosen and is_result and aggregate.count != 0)
            if each.direct:
                values = ["(read directly)", *[""] * (len(values) - 1)]
            behind = (
                [dim(f"the sum of {counted(len(each.parts) + each.more_parts, 'row')}:")]
                if each.parts
                else _behind(each)
            )
            rows.append([*[shown(each.share)] * has_shares, *values, *[""] * has_parts, behind])
            blanks = [""] * (has_shares + len(headers))
            rows += [[*blanks, shown(part.values[0]), _behind(part)] for part in each.parts]
            rows += [[*blanks, "", dim(f"and {each.more_parts:,} more")]] if each.more_parts else []
        return Table([*["Share"] * has_shares, *headers, *["Of which"] * has_parts, "Source rows"], rows)


def _account(aggregate: Aggregate) -> str:
    sql = cut(aggregate.sql, 200)
    if isinstance(aggregate.count, str):
        total = "" if aggregate.total in (None, MASK) else f"{sql} is {shown(aggregate.total)}. "
        return f"{total}What each row gives {sql} is masked."
    rows = counted(aggregate.count, "row")
    if not aggregate.decomposable:
        return f"{sql} does not split into a share for each row, so its rows are listed with what they give it."
    if not aggregate.count and aggregate.function != "COUNT":
        return f"No row gives {sql} a value."
    if aggregate.function == "AVG":
        return f"{sql} is {shown(aggregate.total)}: {shown(aggregate.addends)} divided by {rows}."
    if aggregate.function in ("MIN", "MAX"):
        extreme = "least" if aggregate.function == "MIN" else "greatest"
        return f"{sql} is {shown(aggregate.total)}, the {extreme} of {rows}."
    return (
        f"{sql} counts {rows}." if aggregate.function == "COUNT" else f"{sql} is {shown(aggregate.total)}, from {rows}."
    )


def _title(title: str, listed: int, total: int) -> Text:
    return [title, dim(f"  the first {listed:,} of {total:,}")] if listed < total else title


def _behind(contribution: Contribution) -> Text:
    rows = contribution.rows[:_MOST_ROWS_IN_A_CELL]
    more = len(contribution.rows) - len(rows) + contribution.more_rows
    texts = " + ".join(row.text() for row in rows)
    return [texts, dim(f" + {more:,} more" * bool(more))] if rows else dim("none")
