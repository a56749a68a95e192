"""A model and everything that it is built from, as one plan."""

from __future__ import annotations

from dataclasses import dataclass, field

from konstruct.core.errors import QueryError
from konstruct.core.sql.provenance.plan import Plan
from konstruct.engine.naming import Target
from konstruct.sandbox.base import StatementError
from konstruct.sandbox.bench import Bench, Statement


@dataclass
class Chain:
    bench: Bench
    names: dict[str, str] = field(default_factory=dict)  # by relation id, its name in the plan
    stored: dict[str, str] = field(default_factory=dict)  # by id, why a model is read from its table and not run
    incremental: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        sandbox = self.bench.sandbox
        self.plan = Plan(sandbox.dialect, lambda sql: [(c.name, c.type) for c in sandbox.columns(sql)])

    def add(self, statement: Statement) -> str:
        node = statement.target.node
        if statement.target.project.cycles:
            raise QueryError("The project's refs form a cycle, so no value can be followed to its sources.")
        stand_ins = {each: self.names.get(each) or self._input(statement, each) for each in statement.inputs}
        self.incremental += [node.label] * (node.materialized == "incremental")
        self.names[node.id] = self.plan.add_model(node.label, statement.over(stand_ins))
        return self.names[node.id]

    def label(self, relation_id: str) -> str:
        return self.bench.edition.directory.label(relation_id)

    def _input(self, reader: Statement, relation_id: str) -> str:
        target = self.bench.target(relation_id)
        if target is not None and (statement := self._statement(target)):
            return self.add(statement)
        table, label = reader.table(relation_id), self.label(relation_id)
        columns = [column.name for column in self.bench.columns(table)]
        self.names[relation_id] = self.plan.add_source(relation_id, label, table, columns)
        return self.names[relation_id]

    def _statement(self, target: Target) -> Statement | None:
        if target.node.kind != "model":
            return None
        try:
            statement = self.bench.statement(target)
        except StatementError as error:
            self.stored[target.id] = str(error)
            return None
        if target.id in statement.inputs:
            self.stored[target.id] = "it reads its own table"
            return None
        return statement
