"""A unit test in full: its rows, and its model's SQL under its overrides.

Only commands that run one need this much, so it is read from the file when asked for.
"""

from __future__ import annotations

import csv
import io
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from konstruct.core import yamlio
from konstruct.core.errors import FileError
from konstruct.core.sql import tables
from konstruct.core.sql.records import SqlError
from konstruct.inputs.dbt import models
from konstruct.inputs.dbt.builtins import CLOCK
from konstruct.inputs.dbt.context import Context
from konstruct.inputs.dbt.macros import BUILT_IN
from konstruct.inputs.dbt.nodes import DbtNode, literal_refs
from konstruct.inputs.dbt.packages import Package, as_dict, as_list
from konstruct.inputs.dbt.parsing import RENDER_ERRORS
from konstruct.inputs.dbt.project import DbtProject, Questions
from konstruct.inputs.dbt.runnable import NotRunnable

Row = dict[str, Any]
Fixture = list[Row] | str  # rows, or a query


@dataclass
class UnitTest:
    given: dict[str, Fixture]  # by relation id; the model's own stands for `this`
    expected: Fixture
    overrides: dict[str, dict[str, Any]]  # macros, vars and env_vars


def declared_on(project: DbtProject, model: DbtNode) -> list[tuple[DbtNode, dict[str, Any]]]:
    """Each enabled unit test of this version of a model, with its YAML."""
    found = []
    for node in project.nodes.values():
        is_candidate = node.kind == "unit_test" and node.package == model.package and node.entry is not None
        if is_candidate and node.entry and node.entry.extra["model"] == model.name:
            items = as_list(yamlio.load(project.packages[node.package].tree.text(node.path))["unit_tests"])
            named = (item for item in map(as_dict, items) if str(item.get("name")) == node.name)
            item = next(item for item in named if str(item.get("model")) == model.name)
            versions = as_dict(item.get("versions"))
            included, excluded = ([str(v) for v in as_list(versions.get(key))] for key in ("include", "exclude"))
            if (not included or model.version in included) and model.version not in excluded:
                found.append((node, item))
    return found


def read(project: DbtProject, model: DbtNode, item: dict[str, Any]) -> UnitTest:
    """Raises NotRunnable."""
    package = project.packages[model.package]
    item = project.renderer(package).lenient(item)
    given: dict[str, Fixture] = {}
    for fixture in map(as_dict, as_list(item.get("given"))):
        call = str(fixture.get("input")).strip()
        resolved = (project.resolve(model.package, ref) for ref in literal_refs(call))
        if (named := model if call == "this" else next(resolved, None)) is None:
            raise NotRunnable(f"its input {call} names nothing in the project")
        given[named.id] = _fixture(project, package, fixture, named if named.kind == "seed" else None)
    overrides = {key: as_dict(as_dict(item.get("overrides")).get(key)) for key in ("macros", "vars", "env_vars")}
    return UnitTest(given, _fixture(project, package, as_dict(item.get("expect")), None), overrides)


def _fixture(project: DbtProject, package: Package, spec: dict[str, Any], seed: DbtNode | None) -> Fixture:
    form, rows, file = spec.get("format", "dict"), spec.get("rows"), spec.get("fixture")
    try:
        if form == "dict" and rows is None and seed is not None:
            return _csv_rows(project.packages[seed.package].tree.text(seed.path))
        if form != "dict" and file:
            paths = [path for path, _ in package.files("test") if posixpath.basename(path) == f"{file}.{form}"]
            if not paths:
                raise NotRunnable(f"there is no fixture file {file}.{form} in the tests folder")
            rows = package.tree.text(paths[0])
        if form == "csv" and isinstance(rows, str):
            return [{name: value or None for name, value in row.items()} for row in _csv_rows(rows)]
    except (FileError, csv.Error) as error:
        raise NotRunnable(f"its rows cannot be read: {error}") from None
    if form == "sql" and isinstance(rows, str):
        return rows
    if form == "dict" and isinstance(rows, list) and all(isinstance(row, dict) for row in rows):
        return [{str(name): value for name, value in row.items()} for row in rows]
    raise NotRunnable(f"its rows are not in the format '{form}'")


def _csv_rows(text: str) -> list[Row]:
    return [{str(name): value for name, value in row.items()} for row in csv.DictReader(io.StringIO(text))]


class _Overridden(Questions):
    def __init__(self, project: DbtProject, overrides: dict[str, dict[str, Any]]) -> None:
        super().__init__(project)
        self._vars, self._env = overrides.get("vars", {}), overrides.get("env_vars", {})
        self.descriptions = 0  # how often a relation's columns were asked for

    def ask(self, topic: str, *args: object) -> Any:
        self.descriptions += topic == "shape"
        if topic == "var" and args[1] in self._vars:
            return [self._vars[str(args[1])]]
        return self._env[str(args[0])] if topic == "env" and args[0] in self._env else super().ask(topic, *args)


class _UnitContext(Context):
    def __init__(self, questions: Questions, node: DbtNode, macros: dict[str, Any]) -> None:
        super().__init__(questions, node, execute=True, incremental=macros.get("is_incremental") is True)
        self._returns: dict[str, Any] = {}
        for name, value in macros.items():
            meaning = name if "." in name else self.ask("name", node.package, name)
            self._returns |= {meaning: value, f"{BUILT_IN}.{name}": value} if meaning else {}
            if meaning is None:  # such as invocation_id
                self.provide(**{name: value})

    def macro(self, macro_id: str) -> Callable[..., Any]:
        if macro_id in self._returns:
            return lambda *args, **kwargs: self._returns[macro_id]
        return super().macro(macro_id)


def model_sql(project: DbtProject, model: DbtNode, test: UnitTest, now: datetime) -> tuple[str, dict[str, str]]:
    """The model's query as the test has it, and the id of each table that it names. Raises NotRunnable."""
    questions = _Overridden(project, test.overrides)
    context = _UnitContext(questions, model, test.overrides["macros"])
    clock = CLOCK.set(now)
    try:
        sql = tables.one_query(models.rendered_sql(context), project.dialect)
        names = {mention.key for mention in tables.mentions(sql, project.dialect)}
    except SqlError as error:
        raise NotRunnable(f"the model's SQL was refused: {error}") from None
    except RENDER_ERRORS as error:
        raise NotRunnable(f"the model does not render: {context.failure(error).message}") from None
    finally:
        CLOCK.reset(clock)
    # dbt makes each input a CTE, which a template can neither describe nor query.
    if context.found.is_guess or questions.descriptions:
        raise NotRunnable("the model's template queries the warehouse, so a unit test must override that macro")
    if missing := [node_id for node_id in context.found.tables.values() if node_id not in test.given]:
        raise NotRunnable(f"it gives no rows for {missing[0]}")
    return sql, {name: models.shape_of(context, tuple(name.split("."))).id for name in names}


class _Recorder(Context):
    """Notes what each of the model's own calls returns, if the macro looks up columns."""

    def __init__(self, project: DbtProject, node: DbtNode) -> None:
        self._questions = _Overridden(project, {})
        super().__init__(self._questions, node, execute=True)
        self.returned: dict[str, list[Any]] = {}

    def macro(self, macro_id: str) -> Callable[..., Any]:
        macro = super().macro(macro_id)

        def call(*args: Any, **kwargs: Any) -> Any:
            before, value = self._questions.descriptions, macro(*args, **kwargs)
            if not self._depth and self._questions.descriptions > before:
                self.returned.setdefault(macro_id, []).append(value)
            return value

        return call


def needed_overrides(project: DbtProject, model: DbtNode) -> dict[str, str | bool]:
    """The macros, such as `dbt_utils.star`, that dbt cannot run in a unit test, with what they give in a full build."""
    is_incremental = "is_incremental" in project.text_of(model) or model.materialized == "incremental"
    overrides: dict[str, str | bool] = {"is_incremental": False} if is_incremental else {}
    context = _Recorder(project, model)
    with suppress(*RENDER_ERRORS):  # `model_sql` says why
        models.rendered_sql(context)
    for macro_id, (value, *others) in context.returned.items():
        # An override has one value, and a table that it named would be read in place of its fixture.
        if isinstance(value, str) and all(other == value for other in others):
            unquoted = re.sub(r'["`]', "", value).lower()
            if not any(table in unquoted for table in context.found.tables):
                overrides[macro_id.removeprefix(f"{model.package}.")] = value.strip()
    return overrides
