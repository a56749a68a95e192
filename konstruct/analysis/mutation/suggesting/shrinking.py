"""The fewest rows of a sample on which a mutant still differs from its model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from konstruct.analysis.mutation.outputs import Row, as_text, comparable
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
    _used: _Choice = field(default_factory=dict)  # the rows of earlier tests, which often show the next mutant too

    @cached_property
    def _copies(self) -> dict[str, Copy]:
        samples = self.trial.samples
        return {r: samples.scratch.keep(numbered(samples.copies[r])) for r in self.trial.statement.inputs}

    def fewest_rows(self, mutant: Mutant, columns: Sequence[Column]) -> dict[str, str]:
        """A stand-in for each input, over which the two differ in `columns`. Raises StatementError."""

        def differs(choice: _Choice) -> bool:
            return self.tells_apart(mutant, columns, self._tables(choice))

        every = {relation: list(range(1, copy.rows + 1)) for relation, copy in self._copies.items()}
        choice = shrink(self._used if self._used and differs(self._used) else every, differs)
        if sum(map(len, choice.values())) > _MOST_ROWS:
            raise StatementError(f"a unit test would need more than {_MOST_ROWS} rows to show it")
        self._used = {relation: sorted({*rows, *self._used.get(relation, [])}) for relation, rows in choice.items()}
        return self._tables(choice)

    def tells_apart(self, mutant: Mutant, columns: Sequence[Column], tables: dict[str, str]) -> bool:
        model = self.trial.statement
        theirs = {column.name: column for column in self.trial.outputs[mutant.id].columns}
        sides = [(model, columns), (replace(model, sql=mutant.sql), [theirs.get(c.name, c) for c in columns])]
        try:
            own, other = self._outputs(sides, tables)
        except StatementError:
            return False
        # A test that expects no rows would pass on too many wrong models.
        return bool(own or not self.trial.baseline.output.count) and own != other

    def _tables(self, choice: _Choice) -> dict[str, str]:
        return {relation: some_rows(self._copies[relation], rows) for relation, rows in choice.items()}

    def _outputs(self, sides: list[tuple[Statement, Sequence[Column]]], tables: dict[str, str]) -> list[Counter[Row]]:
        """In one query, since this is asked some tens of times for each survivor."""
        most = self.trial.baseline.output.count + _MOST_ROWS
        selects = (
            f"(select {side} as side, {as_text(columns)} from (\n{statement.over(tables)}\n) as t limit {most + side})"
            for side, (statement, columns) in enumerate(sides)
        )
        rows = self.trial.bench.sandbox.query(" union all ".join(selects)).rows
        return [
            Counter(comparable([row[1:] for row in rows if row[0] == side], columns))
            for side, (_, columns) in enumerate(sides)
        ]
