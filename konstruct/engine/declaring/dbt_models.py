"""The semantic models of a dbt project: their relations, the keys that they state, and the joins between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from konstruct.core.errors import located
from konstruct.engine.declaring.columns import Declaring, Inexpressible, Mistake, Sql, bare, did_you_mean, of_one_row
from konstruct.engine.naming import Target
from konstruct.inputs.dbt import configs
from konstruct.inputs.dbt.declarations import property_files
from konstruct.inputs.dbt.nodes import literal_refs
from konstruct.inputs.dbt.packages import Package
from konstruct.inputs.dbt.project import DbtProject
from konstruct.inputs.dbt.semantic_layer import Element, Measure, Metric, SemanticModel
from konstruct.inputs.dbt.values import has_jinja, truthy
from konstruct.semantics.declared import DBT, DeclaredKey, DeclaredLink

UNIQUE = ("primary", "unique")


@dataclass
class File:
    project: DbtProject
    package: Package
    path: str  # as shown
    folders: list[str]  # inside the models' folder

    def at(self, line: int | None) -> str:
        return located(self.path, line)

    def rendered(self, text: str) -> str:
        value = str(self.project.renderer(self.package).lenient(text))
        if has_jinja(value):
            raise Inexpressible(f"the Jinja in `{text.strip()}` does not render")
        return value

    def enables(self, kind: str, name: str, own: Any) -> bool:
        fqn = [self.package.name, *self.folders, name]
        inner, outer = (configs.from_project(p.spec, kind, fqn) for p in (self.package, self.project.root))
        layers = [*inner, {} if own is None else {"enabled": own}]
        config = configs.merged([*layers, *([] if self.package is self.project.root else outer)])
        return truthy(self.project.renderer(self.package).lenient(config.get("enabled", True)))


@dataclass(eq=False)
class Model:
    spec: SemanticModel
    file: File
    relation: Target

    def sql(self, part: Element | Measure, spell: Callable[[Target], str] = bare) -> Sql:
        return of_one_row(self.file.rendered(part.expression), self.relation, self.file.at(part.line), spell)

    def entity(self, name: str) -> Element | None:
        return next((entity for entity in self.spec.entities if entity.name.lower() == name.lower()), None)

    def dimension(self, name: str) -> Element | None:
        return next((found for found in self.spec.dimensions if found.name.lower() == name.lower()), None)

    @property
    def keeps_history(self) -> bool:
        return any(dimension.bounds_validity for dimension in self.spec.dimensions)


@dataclass
class Models:
    """Those of one project and its packages."""

    declaring: Declaring
    bound: list[Model] = field(default_factory=list)
    metrics: list[tuple[Metric, File]] = field(default_factory=list)
    holders: dict[str, list[Model]] = field(default_factory=dict)  # by entity: those that can be joined to by it
    absent: set[str] = field(default_factory=set)  # the measures and metrics that are disabled, or have no model

    def warn(self, file: File, where: str, problem: str) -> None:
        # Nobody here can fix an installed package.
        if file.package.pin is None:
            self.declaring.problems.append(f"{where}: {problem}")


def models_of(declaring: Declaring, project: DbtProject) -> Models:
    models = Models(declaring)
    for package in project.packages.values():
        for path, inner, found in property_files(package, project.memo):
            if (layer := found.layer) is None:
                continue
            file = File(project, package, declaring.shown(path), inner.split("/")[:-1])
            for problem, line in layer.problems:
                models.warn(file, file.at(line), problem)
            unbound = [spec.name for spec in layer.models if not _bind(models, file, spec)]
            for metric in layer.metrics:
                if metric.home not in unbound and file.enables("metric", metric.name, metric.enabled):
                    models.metrics.append((metric, file))
                else:
                    models.absent.add(metric.name)
    return models


def _bind(models: Models, file: File, spec: SemanticModel) -> bool:
    project, ref = file.project, next(iter(literal_refs(spec.model)), None)
    node = project.resolve(file.package.name, ref) if ref else None
    is_enabled = file.enables("semantic-model", spec.name, spec.enabled)
    if is_enabled and node and (relation := models.declaring.directory.by_id.get(node.id)):
        models.bound.append(model := Model(spec, file, relation))
        for entity in (entity for entity in spec.entities if entity.type != "foreign"):
            models.holders.setdefault(entity.name.lower(), []).append(model)
        return True
    models.absent.update(measure.name for measure in spec.measures)
    if is_enabled and not (ref and (project.is_disabled(ref) or ref.package in project.siblings)):
        meant = did_you_mean(ref.name, [other.name for other in project.nodes.values()]) if ref else ""
        problem = f"is of {ref}, which does not exist{meant}" if ref else "needs a `model: ref(...)`"
        models.warn(file, file.at(spec.line), f"the semantic model {spec.name} {problem}")
    return False


def declare_keys(models: Models) -> None:
    declaring = models.declaring
    columns = {
        (model, entity.name.lower()): column for model in models.bound for entity, column in _keys(models, model)
    }
    for (model, name), column in columns.items():
        entity = model.entity(name)
        assert entity is not None
        evidence = f"the {entity.type} entity {entity.name} in {model.file.at(entity.line)}"
        own = declaring.ids([column])
        if entity.type in UNIQUE:
            declaring.declared.keys.append(DeclaredKey(own, evidence, DBT, entity.name, entity.type == "primary"))
        targets = [(found.type, other) for other in models.holders.get(name, []) if (found := other.entity(name))]
        homes = [other for kind, other in sorted(targets, key=lambda each: each[0]) if kind in UNIQUE]
        # Of several with one row each, the others refer to the first.
        for other in homes[:1] if entity.type in UNIQUE else homes:
            if (to := columns.get((other, name))) and to != column:
                declaring.declared.links.append(DeclaredLink(own, declaring.ids([to]), evidence, DBT))


def _keys(models: Models, model: Model) -> Iterator[tuple[Element, Target]]:
    """Each entity that is one column. It checks the dimensions on the way."""
    for kind, parts in (("entity", model.spec.entities), ("dimension", model.spec.dimensions)):
        for part in parts:
            try:
                column = model.sql(part).column
            except Mistake as mistake:
                models.warn(model.file, model.file.at(part.line), f"the {kind} {part.name} is left out: {mistake}")
            except Inexpressible:
                continue
            else:
                yield from [(part, column)] if column and kind == "entity" else []
