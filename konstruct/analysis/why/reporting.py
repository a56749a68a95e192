"""Turns what was traced into a result. Each value passes through the `Disclosure`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from konstruct.analysis.why import arithmetic, shares
from konstruct.analysis.why.disclosure import Disclosure, Field
from konstruct.analysis.why.exclusions import Dropped
from konstruct.analysis.why.following import Follower, Total
from konstruct.analysis.why.origins import Origins, Read, Row
from konstruct.analysis.why.results import Aggregate, Contribution, Exclusion, SourceRow, Why
from konstruct.analysis.why.shares import Recomputed, Share, Split
from konstruct.core.sql.provenance.queries import ROW
from konstruct.core.sql.provenance.steps import Step
from konstruct.engine.sensitive.hiding import MASK

_FEWEST_ROWS_BEHIND = 20  # so that a small limit does not cut the rows of one join apart
_IDENTIFIES = re.compile(r"(.*_)?(id|key|sku|uuid)", re.I)


@dataclass
class Reporter:
    origins: Origins
    follower: Follower
    disclosure: Disclosure
    result: Why
    _unfilled: dict[Row, SourceRow] = field(default_factory=dict)

    def add_shares(self, split: Split, value: Any) -> None:
        result, show = self.result, self.disclosure.share
        result.aggregates += [self._aggregate(each, value) for each in split.totals]
        if not split.totals:
            rows = [row for share in split.shares for row in self.behind(share, [])]
            result.contributions, result.contributors = [self._contribution(rows, [show(value)])], 1
            return
        if self._is_told_by_its_rows(split):
            result.notes.append("The rows are not listed or counted, since that would give a sensitive value away.")
            return
        result.contributors, shallow = len(split.shares), self.follower.shallow()
        is_open = not self.disclosure.hides_shares
        has_one_sum = is_open and not any(total.is_decomposable for total in split.totals[1:])
        for share in self._ordered(split)[: result.limit]:
            values = [show(share.values.get(place)) for place in range(len(split.totals))]
            found = self._contribution(self._behind_all(share, split), values)
            found.chosen, found.share = share.is_chosen and is_open, show(share.share) if split.adds_up else None
            found.direct = share.cell is not None
            parts = shares.finer(shallow, split.totals[0], share, 0) if has_one_sum else []
            behind: list[tuple[Any, Iterable[Row]]]
            behind = [(part.share, self.behind(part, [total] if total else [])) for part, total in parts]
            if self.disclosure.is_wary:
                behind = sorted(((amount, [*rows]) for amount, rows in behind), key=self._largest_first)
            found.parts = [self._contribution(rows, [amount]) for amount, rows in behind[: result.limit]]
            found.more_parts = len(parts) - len(found.parts)
            result.contributions.append(found)
        if has_one_sum and split.totals[0].of.call.function == "SUM":
            self._note_repeats()

    def _aggregate(self, total: Recomputed, value: Any) -> Aggregate:
        call, disclosure = total.of.call, self.disclosure
        found = Aggregate(call.written, call.function, total.is_decomposable, total.total, total.count, total.addends)
        if disclosure.hides_shares:
            is_shown = not disclosure.hides_value and arithmetic.same(total.total, value)
            found.total = total.total if is_shown or not total.is_decomposable else MASK
            found.count, found.addends = MASK, MASK if call.function == "AVG" else None
        return found

    def _is_told_by_its_rows(self, split: Split) -> bool:
        """A rank by pay is the number of rows that it reads, and those rows are the people who earn less."""
        totals = [each.of for each in split.totals]
        if self.disclosure.is_marked_result and all(each.call.function == "COUNT" for each in totals):
            return True
        return any(
            each.call.frame and self.disclosure.reads_hidden(each.slice.step, each.call.frame.sorted_by)
            for each in totals
        )

    def _ordered(self, split: Split) -> list[Share]:
        """The engine leaves rows in the order of a sort, a join or a grouping, which may be by a sensitive column."""
        if not self.disclosure.is_wary:
            return split.shares
        found = sorted(split.shares, key=lambda share: self._numbers(self._behind_all(share, split)))
        return found if self.disclosure.hides_shares else sorted(found, key=lambda s: shares.rank(s, split.totals))

    def _numbers(self, rows: Iterable[Row]) -> list[tuple[str, int]]:
        return sorted((row.slice.step.model, self.origins.identity(row)[1]) for row in rows)

    def _largest_first(self, part: tuple[Any, Iterable[Row]]) -> tuple[Any, list[tuple[str, int]]]:
        return -abs(part[0] or 0), self._numbers(part[1])

    def _in_order(self, rows: Iterable[Row]) -> Iterable[Row]:
        if not self.disclosure.is_wary:
            return rows
        rows = list(rows)
        places = {found: place for place, found in enumerate(dict.fromkeys(row.slice for row in rows))}
        return sorted(rows, key=lambda row: (places[row.slice], self.origins.identity(row)[1]))

    def _note_repeats(self) -> None:
        adding = [part for each in self.result.contributions for part in each.parts or [each] if part.values[0]]
        counts = Counter((part.rows[0].relation, part.rows[0].row_id) for part in adding if part.rows)
        for relation in dict.fromkeys(relation for (relation, _), count in counts.items() if count > 1):
            self.result.notes.append(
                f"A row of {relation} is added more than once: a join, a union or an UNNEST repeats it."
            )

    def _behind_all(self, share: Share, split: Split) -> Iterator[Row]:
        return self.behind(share, [split.totals[place].of for place in share.values])

    def behind(self, share: Share, totals: Iterable[Total]) -> Iterator[Row]:
        if share.cell is not None and share.cell.row is not None:
            return self.origins.of_rows([(Read(share.slice, (share.cell.column,)), share.cell.row)])
        return self.origins.of_links(share.slice, share.links, [ref for total in totals for ref in total.call.reads])

    def add_exclusions(self, dropped: Sequence[Dropped], split: Split | None) -> None:
        """A row that is dropped on one path and reaches the value on another is not left out."""
        identity, result = self.origins.identity, self.result
        known: set[tuple[Step, int]] = set()
        for share in split.shares if split and dropped else []:
            assert split is not None
            known.update(map(identity, self._behind_all(share, split)))
        for each in dropped:
            for row in self._in_order(self.origins.of_rows((each.read, number) for number in each.rows)):
                if identity(row) not in known:
                    known.add(identity(row))
                    result.exclusions += 1
                    if result.exclusions <= result.limit:
                        reason = self.disclosure.condition(each.select, *each.reason)
                        result.excluded.append(Exclusion(self._source_row(row), reason))

    def _contribution(self, rows: Iterable[Row], values: list[Any]) -> Contribution:
        distinct: dict[tuple[Step, int], Row] = {}
        for row in self._in_order(rows):
            distinct.setdefault(self.origins.identity(row), row)
        listed = list(distinct.values())[: max(self.result.limit, _FEWEST_ROWS_BEHIND)]
        return Contribution([*map(self._source_row, listed)], values, more_rows=len(distinct) - len(listed))

    def _source_row(self, row: Row) -> SourceRow:
        step = row.slice.step
        if self.disclosure.hides_rows:
            return SourceRow(step.model, MASK, dict.fromkeys(step.columns, MASK))
        key = next(filter(_IDENTIFIES.fullmatch, step.columns), step.columns[0])
        shown = [column for column in step.columns if column == key or column in row.slice.columns]
        return self._unfilled.setdefault(row, SourceRow(step.model, str(self.origins.identity(row)[1]), shown=shown))

    def fill_rows(self) -> None:
        """Reads the cells of the rows that are listed, with one query for each copy."""
        for found in dict.fromkeys(row.slice for row in self._unfilled):
            step = found.step
            numbers = ", ".join(str(row.number) for row in self._unfilled if row.slice is found)
            sql = f"select * from {found.copy.name} where {ROW} in ({numbers})"
            for number, *cells in self.origins.slicer.query(sql):
                self._unfilled[Row(found, number)].values = {
                    column: self.disclosure.cell(Field(step, column), cell)
                    for column, cell in zip(step.columns, cells, strict=True)
                }
