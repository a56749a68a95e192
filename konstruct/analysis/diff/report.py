"""Puts a whole diff together."""

from __future__ import annotations

from konstruct.analysis import query
from konstruct.analysis.diff.breaks import breaks_of
from konstruct.analysis.diff.definitions import definitions_changes
from konstruct.analysis.diff.properties import yaml_changes
from konstruct.analysis.diff.relations import Edit, edits_of
from konstruct.analysis.diff.results import Diff
from konstruct.analysis.diff.selection import select
from konstruct.analysis.diff.sides import Sides
from konstruct.analysis.diff.wording import add_english
from konstruct.engine.edition import Edition
from konstruct.inputs.dbt.installed import LOCK_FILE
from konstruct.inputs.dbt.packages import DEPENDENCY_FILES, PROJECT_FILE
from konstruct.inputs.dbt.saved_sources import FILE_NAME as SAVED_SOURCES

_PROJECT_FILES = (PROJECT_FILE, LOCK_FILE, SAVED_SOURCES, "konstruct.toml", *DEPENDENCY_FILES)


def diff(sides: Sides) -> Diff:
    edits = edits_of(sides)
    for found in breaks_of(sides, edits):
        for column in found.culprit.change.columns if found.culprit else []:
            if column.column == found.column and found.defect.node.label not in column.breaks:
                column.breaks.append(found.defect.node.label)
    reader = sides.reader
    old, new = Edition.of(reader, sides.old), Edition.of(reader, sides.new)
    _add_impact(old, new, [edit for edit in edits if edit.change.changed and edit.pair.old])
    for edit in (edit for edit in edits if edit.change.changed):
        add_english(edit)
    glossary_files = {reader.workspace.shown(path) for path in (*old.glossary.files, *new.glossary.files)}
    return Diff(
        base=sides.base.name,
        head=sides.head.name,
        files=sides.changed_files(),
        base_commit=sides.base.commit,
        head_commit=sides.head.commit,
        selection=select(sides, edits),
        relations=[edit.change for edit in edits if edit.change.changed],
        other=[path for path in unread_files(sides) if path not in glossary_files],
        definitions=definitions_changes(old.glossary, new.glossary),
        yaml=yaml_changes(sides),
        paths=[reader.workspace.shown(path) for path in sides.changed_paths],
        refactored=[edit.change.label for edit in edits if edit.is_edited and not edit.change.changed],
        warnings=[
            *reader.config.warnings,
            *reader.warnings,
            *map(reader.described, sides.new.faults),
            *new.glossary.problems,
        ],
    )


def _add_impact(old: Edition, new: Edition, edits: list[Edit]) -> None:
    """What is removed has its readers at the base; everything else has them at the head."""
    for at_base in (False, True):
        relevant = [
            e for e in edits if (any(c.change == "removed" for c in e.change.columns) if at_base else e.pair.new)
        ]
        if not relevant:
            continue
        graph = (old if at_base else new).graph_below({edit.pair.latest.node.id for edit in relevant})
        for edit in relevant:
            change, relation = edit.change, graph.nodes[edit.pair.latest.node.id]
            if at_base == (change.status == "removed") and (change.rows_changed or at_base or change.note):
                change.rows_impact = query.walk(graph, relation, "downstream").to_dict()
            for column in change.columns:
                if at_base == (column.change == "removed") and (node := graph.column(relation.id, column.column)):
                    column.impact = query.walk(graph, node, "downstream").to_dict()


def unread_files(sides: Sides) -> list[str]:
    packages = [package for r in (sides.old, sides.new) for p in r.projects for package in p.packages.values()]
    kinds = ("model", "seed", "snapshot", "test", "macro")
    read = {path for package in packages for kind in kinds for path, _ in package.files(kind)}
    read -= {node.path for project in sides.new.projects for node in project.disabled} - sides.node_paths
    workspace = sides.reader.workspace
    unread = (
        path for path in sides.changed_paths if path not in read and path.rpartition("/")[2] not in _PROJECT_FILES
    )
    return [workspace.shown(path) for path in unread if not workspace.is_generated(path)]
