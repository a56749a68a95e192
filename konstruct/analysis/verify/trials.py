"""Runs a model over perturbed samples. Only hashes of what it returns leave the engine."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from konstruct.analysis.verify.changes import ROW_NUMBER
from konstruct.analysis.verify.claims import Claims, Input, Output
from konstruct.sandbox.base import Copy, StatementError
from konstruct.sandbox.bench import Statement
from konstruct.sandbox.quoting import quote

Group = frozenset[Output]  # outputs that are compared together, row by row

# Postgres is sent the samples again with each query, so there one query holds many trials.
_AT_A_TIME = {"postgres": 24}
_MOST_OUTPUTS_AT_A_TIME = 1500


@dataclass(frozen=True)
class Trial:
    changes: Mapping[Input, str] = field(default_factory=dict)  # the SQL that stands for each perturbed column
    groups: Sequence[Group] = ()
    order: str | None = None  # of the inputs' rows
    statement: Statement | None = None  # another query than the model's own


@dataclass
class Digest:
    """What one trial returned. Each hash is of a multiset, so it needs no key and no order."""

    rows: int
    columns: dict[Output, Any]
    groups: dict[Group, Any]

    def differing(self, other: Digest, among: Iterable[Output]) -> list[Output]:
        return [output for output in among if self.columns[output] != other.columns[output]]

    def differs_in(self, other: Digest, group: Group) -> bool:
        return bool(self.groups[group] != other.groups[group])


@dataclass
class Lab:
    statement: Statement
    claims: Claims
    copies: Mapping[str, Copy]

    def __post_init__(self) -> None:
        self.sandbox = self.statement.bench.sandbox

    def run(self, trial: Trial) -> Digest:
        """Raises StatementError."""
        return self._run([trial])[0]

    def attempt(self, trials: Sequence[Trial]) -> list[Digest | None]:
        """None for each trial on which the model fails."""
        size = min(_AT_A_TIME.get(self.sandbox.engine, 1), _MOST_OUTPUTS_AT_A_TIME // len(self.claims.outputs) + 1)
        return [found for start in range(0, len(trials), size) for found in self._attempt(trials[start : start + size])]

    def _attempt(self, trials: Sequence[Trial]) -> list[Digest | None]:
        with suppress(StatementError):
            return [*self._run(trials)]
        half = len(trials) // 2
        return [*self._attempt(trials[:half]), *self._attempt(trials[half:])] if half else [None]

    def rows_of(self, trial: Trial) -> str:
        """What to write after FROM for the model's rows, with the outputs named `o0`, `o1` and so on."""
        stand_ins = {relation: self._stand_in(relation, trial) for relation in self.copies}
        names = ", ".join(f"o{output.position}" for output in self.claims.outputs)
        return f"(\n{(trial.statement or self.statement).over(stand_ins)}\n) as konstruct_model({names})"

    def _stand_in(self, relation: str, trial: Trial) -> str:
        own = [each for each in self.claims.inputs if each.relation == relation]
        items = [
            f"{trial.changes[each]} as {quote(each.column.name)}" if each in trial.changes else quote(each.column.name)
            for each in own
        ]
        is_shuffled = any(ROW_NUMBER in trial.changes.get(each, "") for each in own)
        order = trial.order or (ROW_NUMBER if is_shuffled else None)
        return f"(select {', '.join(items)} from {self.copies[relation].name}{f' order by {order}' if order else ''})"

    def _run(self, trials: Sequence[Trial]) -> list[Digest]:
        sql = " union all ".join(f"select {place}, {self._digest_sql(trial)}" for place, trial in enumerate(trials))
        outputs, digests = self.claims.outputs, []
        for trial, (_, (rows, *hashes)) in zip(trials, sorted(self.sandbox.query(sql).rows), strict=True):
            columns = dict(zip(outputs, hashes, strict=False))
            digests.append(Digest(int(rows), columns, dict(zip(trial.groups, hashes[len(outputs) :], strict=True))))
        return digests

    def _digest_sql(self, trial: Trial) -> str:
        outputs = self.claims.outputs
        cells = ", ".join(f"{self._cell(output)} as h{output.position}" for output in outputs)
        sums = ["count(*)", *(f"sum(h{output.position})" for output in outputs)]
        for group in trial.groups:
            # A group is mostly nearly the whole row, which is then the shorter way to say it.
            rest = [output for output in outputs if output not in group]
            total = f"whole - {_total(rest)}" if len(rest) < len(group) else _total([o for o in outputs if o in group])
            sums.append(f"sum({self.mixed(total)})")
        # Without OFFSET, Postgres would work a hash out again wherever it is named.
        fence = " offset 0" if self.sandbox.engine == "postgres" else ""
        hashed = f"(select {cells} from {self.rows_of(trial)}{fence}) as cells"
        return f"array[{', '.join(sums)}] from (select *, {_total(outputs)} as whole from {hashed}{fence}) as hashes"

    def mixed(self, number: str) -> str:
        return f"hashint8extended({number}, 0)" if self.sandbox.engine == "postgres" else f"hash({number})"

    def _cell(self, output: Output) -> str:
        """48 bits, so that a row's cells add up within 64."""
        value, place = f"o{output.position}", output.position
        if output.is_unordered_list:
            value = f"length(cast({value} as text))"  # which is the same in any order
        elif output.column.kind == "float":
            # Seven digits: the last ones of a sum depend on the order in which it was added up.
            size, rounded = f"abs({value})", f"cast({value} as real)"
            value = f"case when {size} < 1e-9 then 0 when {size} < 1e38 then {rounded} else {value} end"
        if self.sandbox.engine == "postgres":
            return f"coalesce(hashtextextended(cast({value} as text), {place}) >> 16, {place})"
        value = f"cast({value} as text)" if output.column.kind == "other" else value
        return f"cast(hash(hash({value}, {place})) >> 16 as bigint)"


def _total(outputs: Sequence[Output]) -> str:
    """Bracketed in halves, since engines limit how deep an expression may be."""
    if len(outputs) < 2:
        return f"h{outputs[0].position}" if outputs else "cast(0 as bigint)"
    half = len(outputs) // 2
    return f"({_total(outputs[:half])} + {_total(outputs[half:])})"
