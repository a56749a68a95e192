"""What mutation testing found."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from konstruct.core.document import Block
from konstruct.core.mutate import Mutant
from konstruct.core.names import counted
from konstruct.core.result import Record, Result

FORMAT_VERSION = 1
# `equivalent`: the output is the same on this data, and no unit test tells it apart. `invalid`: it does not run.
STATUSES = ("killed", "survived", "equivalent", "invalid")
ROW_COUNT = "(row count)"


def _score(killed: int, survived: int) -> float | None:
    return killed / (killed + survived) if killed + survived else None


@dataclass
class Suggestion(Record):
    """A dbt test that passes on the model and fails on a survivor."""

    test: str
    column: str | None
    reason: str
    yaml: str  # a list item; empty when it was given for an earlier survivor
    where: str = ""
    node_id: str = ""  # the relation that it is declared on
    path: str = ""  # the properties file, which may not exist yet
    key: str = ""  # data_tests, tests or unit_tests
    values_from: list[str] = field(default_factory=list)  # the ids of the columns whose data its YAML holds


@dataclass
class TestCheck(Record):
    __test__ = False  # pytest would collect it

    id: str
    name: str
    test: str  # a generic test's name, `singular` or `unit_test`
    column: str | None = None
    state: str = "used"  # or: fails on the sample, fails on the original, not run
    reason: str | None = None
    kills: int = 0
    only_warns: bool = False
    downstream: bool = False  # it reads a later model, and not this one


@dataclass
class MutantResult(Record):
    mutant: Mutant
    status: str
    rows: int = 0
    changed: list[str] = field(default_factory=list)
    killed_by: list[str] = field(default_factory=list)
    reach: int = 0
    suggestions: list[Suggestion] = field(default_factory=list)
    error: str | None = None
    warned_by: list[str] = field(default_factory=list)  # tests that notice it and let the build pass
    killed_downstream: bool = False  # only by the tests of later models
    line: int | None = None  # in the model's file
    no_suggestion: str | None = None  # why a survivor has none

    def to_dict(self) -> dict[str, Any]:
        """Only a mutant that someone may want to run carries its whole query."""
        data = super().to_dict()
        if self.status in ("killed", "equivalent"):
            del data["mutant"]["sql"]
        return data


@dataclass
class ColumnScore(Record):
    _derived = ("score",)

    killed: int = 0
    survived: int = 0

    @property
    def score(self) -> float | None:
        return _score(self.killed, self.survived)


@dataclass
class ModelMutation(Record):
    _derived = ("score",)

    node_id: str
    label: str
    rows: int = 0
    sites: int = 0
    tests: list[TestCheck] = field(default_factory=list)
    mutants: list[MutantResult] = field(default_factory=list)
    skipped: str | None = None
    seconds: float = 0.0
    path: str = ""
    is_sampled: bool = False  # whether an input had more rows than were taken
    varying: list[str] = field(default_factory=list)  # outputs that differ from one run of the model to the next

    def count(self, status: str) -> int:
        return sum(result.status == status for result in self.mutants)

    @property
    def score(self) -> float | None:
        return _score(self.count("killed"), self.count("survived"))

    def columns(self) -> dict[str, ColumnScore]:
        """The score of each output, and of the row count, over the mutants that changed it."""
        scores: dict[str, ColumnScore] = {}
        for result in self.mutants:
            for name in dict.fromkeys(result.changed):  # masked names may be alike
                score = scores.setdefault(name, ColumnScore())
                score.killed += result.status == "killed"
                score.survived += result.status == "survived"
        return scores

    @property
    def survivors(self) -> list[MutantResult]:
        """Those that reach furthest first."""
        return sorted((result for result in self.mutants if result.status == "survived"), key=lambda r: -r.reach)

    def to_dict(self) -> dict[str, Any]:
        columns = {name: score.to_dict() for name, score in self.columns().items()}
        return super().to_dict() | {"counts": {status: self.count(status) for status in STATUSES}, "columns": columns}


@dataclass
class MutationTesting(Result):
    _derived = ("score",)

    warehouse: str
    seed: int
    max_rows: int
    max_mutants: int
    operators: tuple[str, ...]
    models: list[ModelMutation] = field(default_factory=list)
    seconds: float = 0.0
    downstream: bool = False

    @property
    def checked(self) -> list[ModelMutation]:
        return [model for model in self.models if model.skipped is None]

    def totals(self) -> dict[str, int]:
        counts = {status: sum(model.count(status) for model in self.models) for status in STATUSES}
        models = {"models": len(self.checked), "skipped": len(self.models) - len(self.checked)}
        return models | {"mutants": sum(counts.values())} | counts

    @property
    def score(self) -> float | None:
        totals = self.totals()
        return _score(totals["killed"], totals["survived"])

    def to_dict(self) -> dict[str, Any]:
        return {"totals": self.totals()} | super().to_dict()

    def summary(self) -> str:
        totals = self.totals()
        noticeable, models = totals["killed"] + totals["survived"], counted(totals["models"], "model")
        if not self.checked:
            skipped = f"{counted(totals['skipped'], 'model')} skipped" if self.models else "there is no model"
            return f"Nothing was tested: {skipped}."
        if self.score is None:
            return f"No mutant changed an output in {models}, so there is no score."
        return f"The tests catch {totals['killed']} of {counted(noticeable, 'mistake')} in {models} ({self.score:.0%})."

    def view(self) -> list[Block]:
        from konstruct.analysis.mutation.report import view

        return view(self)
