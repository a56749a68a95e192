"""The fewest rows of a sample on which a mutant still differs from its model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from konstruct.analysis.mutation.outputs import Row, comparable
from konstruct.analysis.mutation.samples import numbered, some_rows
from konstruct.analysis.mutation.trial import Trial
from konstruct.core.mutate import Mutant
from konstruct.sandbox.base import Column, Copy, StatementError
from konstruct.sandbox.bench import Statement

_Choice = dict[str, list[int]]  # by relation id, the numbers of some of its rows
_MOST_TRIES = 300
_MOST_ROWS = 30


def shrink(choice: _Choice, holds: Callable[[_Choice], bool]) -> _Choice:
    """Removes ever smaller runs of rows for as long as `holds` stays true."""
    tries = 0
    for relation in sorted(choice, key=lambda relation: -len(choice[relation])):
        if holds(without := choice | {relation: []}):
            choice = without
        run = len(choice[relation])
        while run > 1 and len(choice[relation]) > 1:
            start, run = 0, (min(run, len(choice[relation])) + 1) // 2
            while start < len(rows := choice[relation]) and tries < _MOST_TRIES:
                fewer = choice | {relation: rows[:start] + rows[start + run :]}
                tries += 1
                if fewer[relation] and holds(fewer):
                    choice = fewer
                else:
                    start += run
    return choice


@dataclass
class Shrinker:
    trial: Trial

    @cached_property
    def _copies(self) -> dict[str, Copy]:
        samples = self.trial.samples
        return {r: samples.scratch.keep(numbered(samples.copies[r])) for r in self.trial.statement.inputs}

    def fewest_rows(self, mutant: Mutant, columns: Sequence[Column]) -> dict[str, str]:
        """A stand-in for each input, over which the two differ in `columns`. Raises StatementError."""
        model, sandbox = self.trial.statement, self.trial.bench.sandbox
        mutated, most = replace(model, sql=mutant.sql), self.trial.baseline.output.count + _MOST_ROWS

        def tables(choice: _Choice) -> dict[str, str]:
            return {relation: some_rows(self._copies[relation], rows) for relation, rows in choice.items()}

        def rows_of(statement: Statement, choice: _Choice, most: int) -> Counter[Row]:
            return Counter(comparable(sandbox, f"(\n{statement.over(tables(choice))}\n)", typed[statement.sql], most))

        def differs(choice: _Choice) -> bool:
            try:
                own = rows_of(model, choice, most)
                # A test that expects no rows would pass on too many wrong models.
                return bool(own or not self.trial.baseline.output.count) and own != rows_of(
                    mutated, choice, own.total() + 1
                )
            except StatementError:
                return False

        theirs = {column.name: column for column in self.trial.outputs[mutant.id].columns}
        typed = {model.sql: list(columns), mutant.sql: [theirs.get(column.name, column) for column in columns]}
        choice = shrink({relation: list(range(1, copy.rows + 1)) for relation, copy in self._copies.items()}, differs)
        if sum(map(len, choice.values())) > _MOST_ROWS:
            raise StatementError(f"a unit test would need more than {_MOST_ROWS} rows to show it")
        return tables(choice)
