"""The rows that the key leads to and that a join or a filter dropped, with the first thing that dropped each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from konstruct.analysis.why.origins import Read
from konstruct.analysis.why.slices import Slice, Slicer, number_in, reads_of
from konstruct.core.sql.provenance import routing
from konstruct.core.sql.provenance.formulas import Formula, bare
from konstruct.core.sql.provenance.queries import ROW
from konstruct.core.sql.provenance.steps import Filter, Select, Stack, columns_read


class Reason(NamedTuple):
    kind: str  # what is left to say if the condition cannot be shown
    written: str
    tests: Sequence[Filter]


@dataclass(frozen=True)
class Dropped:
    read: Read
    rows: list[int]
    select: Select
    reason: Reason


@dataclass
class Search:
    slicer: Slicer
    dropped: list[Dropped] = field(default_factory=list)
    untraced: dict[str, None] = field(default_factory=dict)  # the models in which some may have been missed
    _seen: set[object] = field(default_factory=set)

    def visit(self, read: Read, key: Sequence[Formula] = (), *, counts_rows: bool) -> None:
        """`key` is what a window or a limit kept from narrowing the slice. It still says which rows are related.

        With `counts_rows`, the value depends on which rows there are, and not only on the columns that it reads.
        """
        found, step = read.slice, read.slice.step
        if (mark := (read, tuple(key), counts_rows)) in self._seen or not found.has_sources:
            return
        self._seen.add(mark)
        if isinstance(step, Select):
            self._select(read, step, key, counts_rows)
        elif isinstance(step, Stack):
            for place, branch in enumerate(step.branches):
                below = [down.on_outputs() for each in key if (down := routing.in_branch(branch, each))]
                columns = columns_read(reads_of(step, read.columns), place)
                self.visit(Read(found.inputs[place], columns), below, counts_rows=counts_rows)

    def _select(self, read: Read, select: Select, key: Sequence[Formula], counts_rows: bool) -> None:
        found = read.slice
        restated = [routing.restated(select, each) for each in key]
        held = [each for each in (*restated, *found.lowered.held) if each]
        if (
            not found.lowered.is_complete
            or None in restated
            or not all(e.is_safe or not self.slicer.is_careful for e in held)
        ):
            self.untraced[select.model] = None
            return
        if found.is_indirect:
            self.untraced[select.model] = None
        calls = [call for name in read.columns for call in select.outputs[name].calls]
        if any(call.frame for call in calls):
            held = [each for each in restated if each]  # a window reads its whole partition
        counts_rows, refs = counts_rows or bool(calls), reads_of(select, read.columns)
        # A key that is a constant here, as the label of a union's branch is, leads to every row.
        is_keyed = any(each.refs for each in (*found.lowered.passed, *found.lowered.held)) or bool(select.correlations)
        reads_none = any(not call.reads for call in calls)
        for place in sorted(found.inputs, key=lambda place: not columns_read(refs, place)):
            each, columns = select.inputs[place], columns_read(refs, place)
            matters = columns or reads_none or (counts_rows and not select.is_optional(place))
            if not (matters and each.is_linked and found.inputs[place].has_sources):
                continue
            own = [one.on_outputs() for one in held if not one.refs or routing.input_for(select, one) == place]
            is_reached = found.inputs[place].is_keyed or bool(own) or not is_keyed
            is_related = len(own) == len(held) and (is_reached or (each.is_cross and not select.where))
            below = Read(found.inputs[place], columns)
            if is_related:
                self.visit(below, own, counts_rows=counts_rows)
            elif routing.can_drop(below.slice.step) or len(select.inputs) > 1:
                self.untraced[select.model] = None
            self._drops(found, select, place, below, held, own if is_related else None)

    def _drops(
        self, found: Slice, select: Select, place: int, read: Read, held: list[Formula], own: list[Formula] | None
    ) -> None:
        """`own` picks the input's related rows. If it is None, only a joined row can be told to be related."""
        kept = {number_in(link, place) for links in self.slicer.links(found).values() for link in links}
        missing = set(range(1, read.slice.copy.rows + 1)) - kept
        for reason, sql in self._hurdles(found, select, place, held, own):
            if not missing:
                return
            left = {number for (number,) in self.slicer.query(sql)} if sql else set()
            if reason and missing - left:
                self.dropped.append(Dropped(read, sorted(missing - left), select, reason))
            missing &= left

    def _hurdles(
        self, found: Slice, select: Select, place: int, held: list[Formula], own: list[Formula] | None
    ) -> Iterator[tuple[Reason | None, str | None]]:
        """Each with a query for the rows that are left after it. With no reason, it sets unrelated rows aside."""
        assert found.over is not None
        over, joins = found.over, sum(test.is_join for test in select.where)
        if own is not None:
            if own:
                yield None, f"select {ROW} from {found.inputs[place].copy.name} where {routing.all_of(own, bare)}"
            for at, each in list(enumerate(select.inputs))[max(place, 1) :]:
                if each.kind in (("inner", "left") if at == place else ("inner", "right", "semi", "anti")):
                    written = f"{each.written} ({'a' if each.kind == 'anti' else 'no'} match)"
                    yield Reason("JOIN", written, each.tests), over.joined(place, at + 1)
            for count in range(1, joins + 1):
                sql = replace(over, conditions=[]).filtered(place, select.where[:count])
                yield Reason("WHERE", f"{select.where[count - 1].written} (no match)", []), sql
        over = replace(over, conditions=[*over.conditions, *held])
        yield None, over.filtered(place, select.where[:joins])
        for count in range(joins + 1, len(select.where) + 1):
            yield _reason(select.where[count - 1]), over.filtered(place, select.where[:count])
        for count in range(1, len(select.having) + 1):
            yield _reason(select.having[count - 1]), over.filtered(place, select.where, select.having[:count])
        yield _reason(select.chooses) if select.chooses else None, None


def _reason(test: Filter) -> Reason:
    kind = test.written.partition(" ")[0]
    return Reason({"ORDER": "LIMIT", "DISTINCT": "DISTINCT ON"}.get(kind, kind), test.written, [test])
