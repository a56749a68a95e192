"""The warehouse as it would be after building one version of a model, and the models below it, from samples."""

from __future__ import annotations

from dataclasses import dataclass, field

from konstruct.analysis.mutation.outputs import Scratch
from konstruct.analysis.mutation.samples import Samples
from konstruct.engine.naming import Target
from konstruct.sandbox.bench import Bench


def models_below(bench: Bench, model: Target) -> dict[str, Target]:
    """Those that a query rebuilds from it. A snapshot or a Python model ends a path."""
    found: dict[str, Target] = {}
    for target in bench.models():
        parents = target.project.outcome(target.node).parents
        if target.id != model.id and not target.node.path.endswith(".py"):
            found |= {target.id: target} if any(p == model.id or p in found for p in parents) else {}
    return found


@dataclass
class Scene:
    samples: Samples
    scratch: Scratch
    below: dict[str, Target]
    most_rows: int
    built: dict[str, str]  # by id; it starts with the model alone
    _building: set[str] = field(default_factory=set)

    def is_rebuilt(self, relation: str) -> bool:
        return relation in self.built or (relation in self.below and relation not in self._building)

    def table(self, relation: str) -> str:
        """Of the model or one below it, which is built when it is first asked for."""
        if relation not in self.built:
            statement = self.samples.bench.statement(self.below[relation])
            self._building.add(relation)  # refs may form a cycle
            try:
                parents = {parent: self.table(parent) for parent in statement.inputs if self.is_rebuilt(parent)}
            finally:
                self._building.remove(relation)
            self.samples.take(statement, parents)
            query = f"(\n{statement.over(self.samples.tables | parents)}\n)"
            copy = self.scratch.keep(f"select * from {query} as t limit {self.most_rows + 1}")
            self.built[relation] = copy.name if copy.rows <= self.most_rows else query
        return self.built[relation]
