"""Reads one dbt project from a tree: its packages, then every node's configuration, then their SQL in order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from konstruct.core.memo import Memo
from konstruct.core.sql.records import Shape
from konstruct.core.tree import Tree
from konstruct.inputs.dbt import declarations, models, parsing, saved_sources, tables, tests
from konstruct.inputs.dbt.installed import installed_packages
from konstruct.inputs.dbt.macros import MacroLibrary
from konstruct.inputs.dbt.nodes import DbtNode, Outcome
from konstruct.inputs.dbt.packages import dependencies, open_package, with_local_packages
from konstruct.inputs.dbt.project import DbtProject
from konstruct.inputs.dbt.settings import Fault, Settings

# Told what is being done, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]


def read_project(
    tree: Tree, folder: str, settings: Settings, memo: Memo, others: Mapping[str, DbtProject], progress: Progress
) -> DbtProject:
    """`others` are the projects read before this one, by name. Raises FileError for an unreadable dbt_project.yml."""
    faults: list[Fault] = []
    root = open_package(tree, folder, memo)
    local = with_local_packages(root, settings, memo, faults)
    packages = [*local, *installed_packages(local, settings, memo, faults)]
    macros = MacroLibrary(packages, settings, memo, faults)
    project = DbtProject({package.name: package for package in packages}, settings, macros, memo, faults, _read_node)
    for entry in dependencies(root, memo, [], "projects"):
        project.siblings[str(entry.get("name"))] = others.get(str(entry.get("name")))
    project.saved_columns = saved_sources.read(root, memo, faults)

    declared = declarations.declare(packages, memo, faults)
    for done, node in enumerate(declared):
        progress(f"Parsing {root.name}", done, len(declared))
        parsing.configure(project, node)
        project.add(node)
    for done, node in enumerate(_parents_first(project)):
        progress(f"Reading {root.name}", done, len(project.nodes))
        project.outcome(node)
    return project


def _parents_first(project: DbtProject) -> Iterator[DbtNode]:
    """Every node after those that its refs name, so that reading one never recurses down a long chain."""
    state: dict[str, bool] = {}  # whether it has been given out yet
    stack = [(node, False) for node in reversed(project.nodes.values())]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            state[node.id] = True
            yield node
        elif node.id not in state:
            state[node.id] = False
            stack.append((node, True))
            for ref in node.refs:
                parent = project.resolve(node.package.name, ref)
                if parent is not None and state.get(parent.id) is False:
                    project.cycles.append((node, parent))
                elif parent is not None and parent.id in project.nodes:
                    stack.append((parent, False))


def _read_node(project: DbtProject, node: DbtNode) -> Outcome:
    if node.kind == "seed":
        return tables.read_seed(project, node)
    if node.kind == "source":
        return tables.read_source(project, node)
    if node.test is not None:
        return tests.read_generic_test(project, node)
    if node.kind in ("model", "snapshot", "test"):
        return models.read_sql_node(project, node)
    parents, lost = project.follow_refs(node)
    return Outcome(Shape(node.id, node.label), parents=parents, lost=lost)
