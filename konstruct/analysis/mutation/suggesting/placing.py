"""Where a suggested test goes in a project's files, and how that project writes tests."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from konstruct.core import yamlio
from konstruct.core.errors import located
from konstruct.engine.naming import Target
from konstruct.inputs.dbt.nodes import DbtNode
from konstruct.inputs.dbt.packages import as_dict, as_list
from konstruct.inputs.dbt.project import DbtProject
from konstruct.inputs.dbt.values import truthy

_KEYS = ("data_tests", "tests")
_NESTS_ARGUMENTS_FROM = (1, 10, 8)


@dataclass(frozen=True)
class Place:
    path: str
    key: str
    words: str


@lru_cache(maxsize=2)
def _own_yaml(project: DbtProject) -> str:
    paths = {node.entry_path for node in project.order if node.package == project.root.name}
    return "\n".join(project.root.tree.text(path) for path in sorted(filter(None, paths)))


def nests_arguments(project: DbtProject) -> bool:
    """dbt before 1.10.5 refuses `arguments:`, and dbt 2 refuses a test without it."""
    flag = as_dict(project.root.spec.get("flags")).get("require_generic_test_arguments_property")
    if flag is not None:
        return truthy(flag)
    if version := re.match(r"(\d+)\.(\d+)\.(\d+)", project.settings.evidence.dbt_version):
        return tuple(map(int, version.groups())) >= _NESTS_ARGUMENTS_FROM
    own = (node.entry for node in project.order if node.package == project.root.name and node.entry)
    has_any = any(test.arguments for entry in own for test in entry.tests)
    return not has_any or re.search(r"\barguments\s*:", _own_yaml(project)) is not None


def call_of(node: DbtNode, from_package: str) -> str:
    if node.kind == "source":
        return f"source({node.source_name!r}, {node.name!r})"
    package = f"{node.package!r}, " if node.package != from_package else ""
    version = f", v={node.version if node.version.isdigit() else repr(node.version)}" if node.version else ""
    return f"ref({package}{node.name!r}{version})"


def _file(target: Target, shown: Callable[[str], str]) -> tuple[str, str]:
    """Its properties file, and how to speak of that."""
    node = target.node
    path = node.entry_path or f"{posixpath.splitext(node.path)[0]}.yml"
    exists = path in target.project.packages[node.package].tree.files
    return shown(path), shown(path) if exists else f"a new file {shown(path)}"


def of_unit_test(model: Target, shown: Callable[[str], str]) -> Place:
    path, file = _file(model, shown)
    return Place(path, "unit_tests", f"the top-level unit_tests of {file}")


def of_data_test(target: Target, column: str | None, shown: Callable[[str], str]) -> Place:
    node, (path, file) = target.node, _file(target, shown)
    item = _item(target)
    holder = item
    if column is not None:
        holder = next((c for c in map(as_dict, as_list(item.get("columns"))) if str(c.get("name")) == column), {})
    everything = _own_yaml(target.project)
    usual = "tests" if re.search(r"\btests\s*:", everything) and "data_tests" not in everything else "data_tests"
    # dbt refuses both keys side by side.
    key = next((key for key in _KEYS if key in holder), usual)
    owner = f"version {node.version} of {node.name}" if node.version else node.name
    owner = owner if item else f"a new entry {node.name} under {node.kind}s"
    if column is not None:
        owner = f"{'the column' if holder else 'a new column entry'} {column} of {owner}"
    line = getattr(holder or item, "line", None)
    return Place(path, key, f"the {key} of {owner}, in {located(file, line)}")


def _item(target: Target) -> dict[str, Any]:
    """The relation's YAML, or its version's."""
    node = target.node
    if node.entry_path is None:
        return {}
    trees = (package.tree for package in target.project.packages.values())
    document = yamlio.load(next(tree for tree in trees if node.entry_path in tree.files).text(node.entry_path))
    items = map(as_dict, as_list(document.get(f"{node.kind}s")))
    item = next((item for item in items if str(item.get("name")) == node.name), {})
    return next((v for v in map(as_dict, as_list(item.get("versions"))) if str(v.get("v")) == node.version), item)
