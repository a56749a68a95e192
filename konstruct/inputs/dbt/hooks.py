"""Renders hooks, which dbt keeps as templates until it runs them. Only a comparison asks for this."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from konstruct.inputs.dbt import models, sqltext
from konstruct.inputs.dbt.context import Context
from konstruct.inputs.dbt.nodes import DbtNode, Ref
from konstruct.inputs.dbt.packages import Package, as_list
from konstruct.inputs.dbt.parsing import RENDER_ERRORS
from konstruct.inputs.dbt.project import DbtProject, Questions
from konstruct.inputs.dbt.settings import Fault
from konstruct.inputs.jinja import limits

NODE_HOOKS = ("pre_hook", "post_hook", "sql_header")
RUN_HOOKS = ("on-run-start", "on-run-end")
# Statements whose columns can be checked, and a query that reads the same ones.
_AS_QUERIES = (
    (r"delete\s+from\s+(\S+)\s+(where\b.*)", r"select 1 from \1 \2"),
    (r"update\s+(\S+)\s+set\s+((?:(?!\b(?:from|where|default)\b).)*)(where\b.*)?", r"select \2 from \1 \3"),
    (r"create\s+(?:unique\s+)?index\b[^(]*\bon\s+([^\s(]+)\s*\(([\w\s,]+)\)", r"select 1 from \1 order by \2"),
)


@dataclass
class Rendered:
    """One setting's hooks as dbt would run them."""

    statements: list[str] = field(default_factory=list)
    failure: Fault | None = None
    lost: list[Ref] = field(default_factory=list)
    is_exact: bool = True  # whether they are the same under every target and on all data

    def text(self) -> str:
        return "; ".join(filter(None, map(sqltext.one_line, self.statements)))

    def words(self) -> list[list[str]]:
        return [found for statement in self.statements if (found := sqltext.words(statement))]


def written(config: Mapping[str, Any], *keys: str) -> list[str]:
    hooks = [hook for key in keys or NODE_HOOKS for hook in as_list(config.get(key))]
    return [str(hook.get("sql", "") if isinstance(hook, dict) else hook) for hook in hooks]


def operation(package: Package, key: str) -> DbtNode:
    """A node to run a package's on-run-start or on-run-end in."""
    config = {key: package.spec.get(key)}
    return DbtNode(
        f"operation.{package.name}.{key}", "test", key, key, package.name, package.project_file, [], config=config
    )


def _context(project: DbtProject, node: DbtNode, questions: Questions) -> Context:
    context = Context(questions, node, execute=True, incremental=node.keeps_rows)
    if node.id in project.nodes:
        context.adapter.own_shape = project.outcome(node).shape
    else:
        context.provide(**{name: getattr(context.adapter, name) for name in ("results", "schemas", "database_schemas")})
    return context


def rendered(project: DbtProject, node: DbtNode, key: str) -> Rendered:
    questions, result = Questions(project), Rendered()
    context = _context(project, node, questions)
    for text in written(node.config, key):
        try:
            with limits.limited():
                result.statements.append(context.render(text))
        except RENDER_ERRORS as error:
            result.failure = result.failure or context.failure(error)
    result.statements += context.found.queries
    result.lost = list(context.found.lost)
    result.is_exact = not (result.failure or context.found.gaps or questions.rest_on_the_environment())
    return result


def missing_columns(project: DbtProject, node: DbtNode, hooks: Rendered) -> Iterator[str]:
    """The columns of its own that a node's post-hooks read, and that it does not have."""
    statements = [part.strip() for statement in hooks.statements for part in sqltext.blanked(statement).split(";")]
    if hooks.failure or any(re.match(r"alter\b.*\b(add|rename)\b", each, re.I | re.S) for each in statements):
        return
    context = _context(project, node, Questions(project))
    for statement in statements:
        for pattern, query in _AS_QUERIES:
            if match := re.fullmatch(pattern, statement, re.I | re.S):
                problems = models.probe(match.expand(query), context, lambda parts: models.shape_of(context, parts))
                yield from (problem.name for problem in problems if problem.relations == (node.id,))
