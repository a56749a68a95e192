"""Turns what was traced into a result. Each value passes through the `Disclosure`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from konstruct.analysis.why import shares
from konstruct.analysis.why.disclosure import Disclosure, Origin
from konstruct.analysis.why.exclusions import Dropped
from konstruct.analysis.why.following import Follower, Total
from konstruct.analysis.why.origins import Origins, Read, Row
from konstruct.analysis.why.results import Aggregate, Contribution, Exclusion, SourceRow, Why
from konstruct.analysis.why.shares import Share, Split
from konstruct.core.sql.provenance.queries import ROW
from konstruct.core.sql.provenance.steps import Source, Step

_FEWEST_ROWS_BEHIND = 20  # so that a small limit does not cut the rows of one join apart
_IDENTIFIES = re.compile(r"(.*_)?(id|key|sku|uuid)", re.I)


@dataclass
class Reporter:
    origins: Origins
    follower: Follower
    disclosure: Disclosure
    computed_from: Sequence[Origin]
    result: Why
    _unfilled: dict[Row, SourceRow] = field(default_factory=dict)

    def computed(self, value: Any) -> Any:
        return None if value is None else self.disclosure.value(value, self.computed_from)

    def add_shares(self, split: Split, value: Any) -> None:
        result, show = self.result, self.computed
        for each in split.totals:
            call = each.of.call
            total, addends = show(each.total), show(each.addends)
            result.aggregates.append(
                Aggregate(call.written, call.function, each.is_decomposable, total, each.count, addends)
            )
        if not split.totals:
            rows = [row for share in split.shares for row in self.behind(share, [])]
            result.contributions, result.contributors = [self._contribution(rows, [show(value)])], 1
            return
        result.contributors, shallow = len(split.shares), self.follower.shallow()
        has_one_sum = not any(total.is_decomposable for total in split.totals[1:])
        for share in split.shares[: result.limit]:
            values = [show(share.values.get(place)) for place in range(len(split.totals))]
            found = self._contribution(self.behind(share, [split.totals[at].of for at in share.values]), values)
            found.chosen, found.share = share.is_chosen, show(share.share)
            parts = shares.finer(shallow, split.totals[0], share, 0) if has_one_sum else []
            for part, total in parts[: result.limit]:
                rows = list(self.behind(part, [total] if total else []))
                found.parts.append(self._contribution(rows, [show(part.share)]))
            found.more_parts = len(parts) - len(found.parts)
            result.contributions.append(found)
        if has_one_sum and split.totals[0].of.call.function == "SUM":
            self._note_repeats()

    def _note_repeats(self) -> None:
        adding = [part for each in self.result.contributions for part in each.parts or [each] if part.values[0]]
        counts = Counter((part.rows[0].relation, part.rows[0].row_id) for part in adding if part.rows)
        for relation in dict.fromkeys(relation for (relation, _), count in counts.items() if count > 1):
            self.result.notes.append(
                f"A row of {relation} is added more than once: a join, a union or an UNNEST repeats it."
            )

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
            known.update(map(identity, self.behind(share, [split.totals[at].of for at in share.values])))
        for each in dropped:
            for row in self.origins.of_rows((each.read, number) for number in each.rows):
                if identity(row) not in known:
                    known.add(identity(row))
                    result.exclusions += 1
                    if result.exclusions <= result.limit:
                        result.excluded.append(Exclusion(self._source_row(row), each.reason))

    def _contribution(self, rows: Iterable[Row], values: list[Any]) -> Contribution:
        distinct: dict[tuple[Step, int], Row] = {}
        for row in rows:
            distinct.setdefault(self.origins.identity(row), row)
        listed = list(distinct.values())[: max(self.result.limit, _FEWEST_ROWS_BEHIND)]
        return Contribution([*map(self._source_row, listed)], values, more_rows=len(distinct) - len(listed))

    def _source_row(self, row: Row) -> SourceRow:
        step = row.slice.step
        key = next(filter(_IDENTIFIES.fullmatch, step.columns), step.columns[0])
        shown = [column for column in step.columns if column == key or column in row.slice.columns]
        return self._unfilled.setdefault(row, SourceRow(step.model, str(self.origins.identity(row)[1]), shown=shown))

    def fill_rows(self) -> None:
        """Reads the cells of the rows that are listed, with one query for each copy."""
        for found in dict.fromkeys(row.slice for row in self._unfilled):
            step = found.step
            assert isinstance(step, Source)
            numbers = ", ".join(str(row.number) for row in self._unfilled if row.slice is found)
            sql = f"select * from {found.copy.name} where {ROW} in ({numbers})"
            for number, *cells in self.origins.slicer.query(sql):
                self._unfilled[Row(found, number)].values = {
                    column: self.disclosure.value(cell, [Origin(step.relation_id, column)])
                    for column, cell in zip(step.columns, cells, strict=True)
                }
