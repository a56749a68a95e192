"""What a list of rows does not show."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from konstruct.analysis.why.following import Follower
from konstruct.analysis.why.origins import Read
from konstruct.analysis.why.shares import Split
from konstruct.core.names import cut, joined
from konstruct.core.sql.provenance.steps import Opaque, Select, Source, Subquery


def caveats(reads: Sequence[Read], split: Split, follower: Follower, stored: Mapping[str, str]) -> Iterator[str]:
    opened = {(total.of.slice, total.of.call) for total in split.totals}
    for read in reads:
        step = read.slice.step
        if isinstance(step, Source) and step.relation_id in stored:
            yield f"{step.model} is read from its table and not followed further, since {stored[step.relation_id]}."
        elif isinstance(step, Opaque) and step.construct:
            yield f"{step.model} uses {step.construct}, so the source rows behind that part are not listed."
        elif isinstance(step, Select) and read.slice.has_sources:
            for what in _unlisted(read, step, opened, follower):
                yield f"In {step.model}, {cut(what, 200)} also reads rows that are not listed."
            if step.is_distinct and any(len(links) > 1 for links in follower.slicer.links(read.slice).values()):
                yield f"{step.model} merges rows that are alike. They count once, and removing one may change nothing."
    if len({total.of.slice for total in split.totals}) > 1:
        models = joined(list(dict.fromkeys(total.of.slice.step.model for total in split.totals)))
        yield f"The aggregates are computed apart, in {models}. A row shows NULL under one that does not read it."
    for total in split.totals:
        if total.agrees is False and total.of.call.frame:
            yield f"The order of {cut(total.of.call.written, 200)} may have ties, which the engine breaks as it likes."


def _unlisted(read: Read, select: Select, opened: Collection[object], follower: Follower) -> Iterator[str]:
    yield from select.gaps
    is_followed = read.slice in follower.askers
    yield from (each.gap for each in select.inputs if each.gap and not (each.lateral and is_followed))
    for name in read.columns:
        output = select.outputs[name]
        yield from output.gaps
        yield from (call.written for call in output.calls if call.frame and (read.slice, call) not in opened)
        if not is_followed and any(isinstance(term.of, Subquery) for term in output.terms):
            yield f"the subquery of {name}"
