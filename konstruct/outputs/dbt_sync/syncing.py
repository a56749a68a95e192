"""Works out the generated files of each dbt project that uses the package."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from posixpath import basename, dirname

from konstruct.analysis.laws import Laws, load
from konstruct.core.errors import QueryError
from konstruct.core.names import joined
from konstruct.core.tree import join
from konstruct.engine.edition import Edition
from konstruct.engine.sensitive.hiding import hiding_of
from konstruct.engine.sensitive.spread import Spread
from konstruct.inputs.dbt.generated import is_generated
from konstruct.inputs.dbt.packages import dependencies
from konstruct.inputs.dbt.project import DbtProject
from konstruct.outputs.dbt_sync import files
from konstruct.outputs.dbt_sync.checks import Check, Names, test_document
from konstruct.outputs.dbt_sync.erasure import erasure_plans
from konstruct.outputs.dbt_sync.laws import law_checks
from konstruct.outputs.dbt_sync.results import DbtSync
from konstruct.outputs.dbt_sync.sensitivity import sensitive_columns, sensitivity_checks
from konstruct.outputs.dbt_sync.terms import term_documents

PACKAGE = "konstruct"
_ITS_PLACE = re.compile(r"(^|/)(konstruct(\.git)?|dbt_package)/?$", re.I)


def sync(edition: Edition, laws_path: Path, *, write: bool) -> DbtSync:
    edition.reader.require_a_project(edition.reading)
    projects = [project for project in edition.reading.projects if _uses_the_package(project)]
    if not projects:
        raise QueryError(
            "No dbt project here lists the konstruct package, which the generated files call. Add it to packages.yml,"
            " as `git:` with `subdirectory: dbt_package` or as `local:`, and run `dbt deps`."
        )
    folders = [folder for project in projects for kind in ("test", "macro") for folder in _folders(project, kind)]
    _require_a_full_reading(edition, folders)
    result, workspace = DbtSync(write), edition.workspace
    if not laws_path.exists():
        result.notes.append("No law is confirmed yet. `konstruct laws --confirm` does that; then sync again.")
    laws, spread = load(laws_path) if laws_path.exists() else Laws(), Spread.of(edition)
    # A mark that lands on nothing would otherwise look like a project with nothing to check.
    result.notes += [problem for term, binding in edition.bindings if term.sensitivity for problem in binding.problems]
    result.notes += spread.marks.problems
    wanted: dict[str, str] = {}
    for project in projects:
        wanted |= _files_of(Names(edition, project), laws, spread, result)
    statuses = files.compared(workspace, folders, wanted)
    if not laws_path.exists():
        _require_no_law_tests(statuses, laws_path)
    if write:
        files.apply(workspace, statuses, wanted)
    result.files = files.listed(workspace, statuses)
    return result


def _uses_the_package(project: DbtProject) -> bool:
    """It need not be installed."""
    entries = dependencies(project.root, project.memo, [])
    places = (str(entry.get(key)) for entry in entries for key in ("git", "private", "subdirectory", "local", "name"))
    return project.root.name != PACKAGE and (PACKAGE in project.packages or any(map(_ITS_PLACE.search, places)))


def _require_a_full_reading(edition: Edition, own_folders: list[str]) -> None:
    """Otherwise checks would be dropped for no better reason than a typing slip, or a clone with no packages."""
    reading = edition.reading
    faults = (f for f in reading.faults if f.kind != "not installed" and dirname(f.path or "") not in own_folders)
    if problems := [*map(edition.reader.described, faults), *edition.glossary.unreadable.values()]:
        raise QueryError(f"{problems[0].rstrip('.')}. Nothing was synced.")
    unread = [
        node.label
        for project, node in reading.nodes()
        if node.kind in ("model", "snapshot") and node.path.endswith(".sql")
        if project.outcome(node).failure or project.outcome(node).lost
    ]
    if unread and any(fault.kind == "not installed" and "dbt deps" in fault.remedy for fault in reading.faults):
        raise QueryError(f"{joined(unread, 3)} cannot be read without the project's packages. Run `dbt deps` first.")


def _require_no_law_tests(paths: Iterable[str], laws_path: Path) -> None:
    """In a clone of a repository that ignores laws.json, a sync would delete them all."""
    if any(basename(path).startswith("konstruct_laws_") for path in paths):
        raise QueryError(
            f"The project has generated tests of laws, and the {laws_path.name} that they came from is not in"
            f" {laws_path.parent.name}. Commit it where it was made (git may be ignoring it), or run"
            " `konstruct laws --confirm`. To do without laws, delete konstruct_laws_*.sql. Nothing was synced."
        )


def _folders(project: DbtProject, kind: str) -> list[str]:
    """Files are written to the first."""
    if not (folders := project.root.folders(kind)):
        raise QueryError(f"`{kind}-paths` is empty in {project.root.name}, so dbt would not find the generated files.")
    return [join(folder, PACKAGE) for folder in folders]


def _files_of(names: Names, laws: Laws, spread: Spread, result: DbtSync) -> dict[str, str]:
    hiding = hiding_of(names.edition)
    of_laws, lawless = law_checks(names, laws, hiding)
    of_sensitivity, unchecked = sensitivity_checks(names, spread)
    terms, plans = term_documents(names.edition), erasure_plans(names, spread)
    result.laws += len(of_laws)
    result.sensitivity_checks += len(of_sensitivity)
    result.terms = len(terms)
    result.erasure_plans += [plan["name"] for plan in plans]
    result.left_out += [*lawless, *unchecked]
    wanted = _tests(names, "laws", of_laws) | _tests(names, "sensitivity", of_sensitivity)
    for topic, facts in {
        "terms": terms,
        "erasure": plans,
        "sensitive_columns": sensitive_columns(names, hiding),
    }.items():
        path = f"{_folders(names.project, 'macro')[0]}/konstruct_{topic}.sql"
        wanted[path] = files.macro_text(path, topic, facts)
    return wanted


def _tests(names: Names, topic: str, checks: list[Check]) -> dict[str, str]:
    """Singular tests, one for each model: dbt refuses a second YAML entry for a model that already has one."""
    by_subject: dict[str, list[Check]] = {}
    for check in checks:
        by_subject.setdefault(check.subject, []).append(check)
    project, wanted = names.project, {}
    for subject, name in files.test_names(topic, {key: names.target(key).label for key in by_subject}).items():
        path = f"{_folders(project, 'test')[0]}/{name}.sql"
        other = project.nodes.get(f"test.{project.root.name}.{name}")
        if (
            other
            and other.path != path
            and not (is_generated(other) and dirname(other.path) in _folders(project, "test"))
        ):
            shown = names.edition.workspace.shown(other.path)
            raise QueryError(f"{shown} has the name of a test that is generated. Rename or delete it, and sync again.")
        wanted[path] = files.test_text(path, test_document(names, topic, subject, by_subject[subject]))
    return wanted
