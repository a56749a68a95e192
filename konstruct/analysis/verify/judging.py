"""Shifts, nulls and shuffles each input column of one model, and judges what moved."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from contextlib import suppress

from konstruct.analysis.verify import changes, steadiness
from konstruct.analysis.verify.claims import Input
from konstruct.analysis.verify.findings import Findings
from konstruct.analysis.verify.references import judge_references
from konstruct.analysis.verify.trials import Digest, Lab, Trial
from konstruct.sandbox.base import StatementError

_COLUMNS_AT_A_TIME = 8
_MOST_ROUNDS = 4

Tick = Callable[[int, int], None]  # the columns done, and how many there are


def judge(lab: Lab, seed: int, tick: Tick) -> Findings:
    """Raises StatementError if the model fails on its sample, or nothing of it is steady."""
    lab = steadiness.without_ties(lab)
    varying = steadiness.varying_outputs(lab)
    for _ in range(_MOST_ROUNDS):
        findings = Findings([output for output in lab.claims.outputs if output not in varying])
        if not findings.steady:
            raise StatementError(
                "each of its columns changes from one run to the next, or with the order of its inputs"
            )
        used = [each for each in lab.claims.inputs if each.outputs or each.decides_rows]
        base = lab.run(Trial(groups=[*{g: 0 for s in [[], *([each] for each in used)] for g in findings.groups(s)}]))
        findings.rows = base.rows
        rest = [each for each in lab.claims.inputs if each not in used]
        used += _influential(lab, findings, base, rest, seed)
        for start in range(0, len(used), _COLUMNS_AT_A_TIME):
            tick(start, len(used))
            _perturb(lab, findings, base, used[start : start + _COLUMNS_AT_A_TIME], seed)
        judge_references(lab, findings)
        # What follows the clock by the second or the day shows only now, and spoils every comparison made with it.
        last = lab.run(Trial())
        if last.rows != base.rows:
            break
        late = last.differing(base, findings.steady)
        for source in used:
            suspects = [output for output, each in findings.unexplained if output and each is source]
            late += steadiness.tied_behind_a_sort(lab, source, suspects, findings.steady)
        if not late:
            return findings
        varying.update(late)
    raise steadiness.Unsteady


def _ways(lab: Lab, source: Input, seed: int) -> list[list[str]]:
    """For each strategy, the SQL to try in turn."""
    column, rows = source.column, lab.copies[source.relation].rows
    shifts = changes.shifts(column, fills=not source.partners)
    # A series may end at a column that decides the rows, and would grow as far as that is shifted.
    shifts = shifts if source.decides_rows or source.uses else changes.scattered(column) + shifts
    ways = [shifts, [changes.nulled(column)]] if rows else []
    step = random.Random(f"{seed} {source.id}").randrange(1, max(rows, 2))
    return ways + ([[changes.shuffled(column, rows, step)]] if rows > 1 else [])


def _influential(lab: Lab, findings: Findings, base: Digest, unread: Sequence[Input], seed: int) -> list[Input]:
    """Columns of which the graph claims nothing are perturbed all at once, and apart only if that shows something."""
    if len(unread) < 3:
        return list(unread)
    whole, ways = findings.witnesses([]), {source: _ways(lab, source, seed) for source in unread}
    trials = [Trial({s: own[n][0] for s, own in ways.items() if n < len(own)}, [whole]) for n in range(3)]
    found = lab.attempt(trials)
    if all(each and each.rows == base.rows and not each.differs_in(base, whole) for each in found):
        return []
    halves = unread[: len(unread) // 2], unread[len(unread) // 2 :]
    return [source for half in halves for source in _influential(lab, findings, base, half, seed)]


def _perturb(lab: Lab, findings: Findings, base: Digest, sources: Sequence[Input], seed: int) -> None:
    findings.moved |= {source: set() for source in sources}
    waiting = [(source, ways) for source in sources for ways in _ways(lab, source, seed)]
    findings.untried.update(source for source, _ in waiting)
    while waiting:
        trials = [Trial({source: ways[0]}, findings.groups([source])) for source, ways in waiting]
        results = list(zip(waiting, trials, lab.attempt(trials), strict=True))
        for (source, _), trial, found in results:
            if found is not None:
                findings.untried.discard(source)
                _note(lab, findings, source, trial, base, found)
        waiting = [(source, ways[1:]) for (source, ways), _, found in results if found is None and ways[1:]]


def _note(lab: Lab, findings: Findings, source: Input, trial: Trial, base: Digest, found: Digest) -> None:
    witnesses, moved = findings.witnesses([source]), found.differing(base, findings.steady)
    has_other_rows = found.rows != base.rows
    findings.moved[source].update(moved)
    findings.recounting.update([source] if has_other_rows else [])
    if not source.decides_rows and not has_other_rows:
        shown = [*moved, *findings.changed_in_same_rows([source], base, found)]
        findings.confirmed.update((output, source) for output in shown if output not in witnesses)
    if source.decides_rows:
        return
    unclaimed = [output for output in moved if output in witnesses]
    if not has_other_rows and found.differs_in(base, witnesses):
        with suppress(StatementError):
            # A shuffle parts two outputs without saying which one moved, and a shift may have said so already.
            among = [output for output in witnesses if (output, source) not in findings.unexplained]
            unclaimed = steadiness.moved_between(lab, Trial(), trial, among) or unclaimed
    findings.unexplained.update((output, source) for output in unclaimed)
    findings.unexplained.update([(None, source)] if has_other_rows and not unclaimed else [])
