"""Walks back through the commits that may have changed one column's own formula."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from konstruct.analysis.diff.relations import Edit
from konstruct.analysis.history.results import FormulaChange, History
from konstruct.analysis.history.steps import SHALLOW, Past, renamed_columns
from konstruct.core.errors import FileError
from konstruct.core.sql import printing, terms
from konstruct.core.tree import join
from konstruct.engine.commits import Commit
from konstruct.engine.edition import Edition
from konstruct.engine.naming import Target
from konstruct.inputs.dbt.installed import LOCK_FILE
from konstruct.inputs.dbt.models import analyses_of
from konstruct.inputs.dbt.packages import DEPENDENCY_FILES, as_dict, read_mapping
from konstruct.inputs.dbt.project import SEPARATOR


def formula_of(target: Target) -> str | None:
    for analysis in analyses_of(target.project, target.node)[:1]:
        names = [column.name for column in analysis.columns]
        if target.column in names:
            return analysis.columns[names.index(target.column)].expression
        if terms.STAR in names and target.column not in analysis.absent:
            return printing.to_sql(
                terms.filled(terms.unpack(analysis.terms)[names.index(terms.STAR)], target.column or "")
            )
    return None


@dataclass
class _Inputs:
    """What any version of the model so far has used. Comparing these spares reading most commits."""

    files: set[str] = field(default_factory=set)
    project_files: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)

    def add(self, model: Target) -> None:
        project = model.project
        self.project_files.update(package.project_file for package in project.packages.values())
        for topic, *args in (question.split(SEPARATOR) for question in project.outcome(model.node).inputs):
            if topic == "macro" and (macro := project.macros.get(args[0])):
                self.files.add(macro.path)
            elif topic == "var":
                self.variables.add(args[-1])
            elif topic == "package":
                self.files.update(join(project.root.folder, name) for name in (LOCK_FILE, *DEPENDENCY_FILES))

    def as_in(self, edition: Edition) -> list[object]:
        found: list[object] = [edition.tree.files.get(path) for path in self.files]
        for path in self.project_files.intersection(edition.tree.files) if self.variables else ():
            with suppress(FileError):
                given = as_dict(read_mapping(edition.tree, path, edition.reader.memo).get("vars"))
                scopes = (given, *map(as_dict, given.values()))
                found += [(name, scope[name]) for scope in scopes for name in self.variables if name in scope]
        return found


def read_formulas(
    past: Past, target: Target, own: list[Commit], shared: list[Commit], limit: int, result: History
) -> None:
    """`own` are the commits to the model, and `shared` those to any macro, var or package."""
    ids, column, inputs = {target.node.id}, target.column or "", _Inputs()
    inputs.add(target)
    own_shas, read = {commit.sha for commit in own}, list[Commit]()
    for commit in sorted({c.sha: c for c in (*own, *shared)}.values(), key=lambda commit: -commit.order):
        if commit.sha in past.shallow_ends:
            result.window = commit
            result.notes.append(SHALLOW.format(commit.short))
            continue
        parent = past.at(next(iter(commit.parents), None))
        if commit.sha not in own_shas and inputs.as_in(past.at(commit.sha)) == inputs.as_in(parent):
            continue
        if len(read) == limit:
            result.window = read[-1]
            return
        read += [commit] if commit.sha else []
        for edit in past.edits(commit, ids):
            column = _record(commit, edit, column, result)
            if edit.pair.old is None:
                return  # the model starts here
            ids.add(edit.pair.old.node.id)
            inputs.add(Target(edit.pair.old.project, edit.pair.old.node))


def _record(commit: Commit, edit: Edit, column: str, result: History) -> str:
    """Notes what an edit does to the column, and gives the name that it had before."""
    path, change = edit.pair.latest.node.path, edit.change
    if change.note:
        result.unknown.insert(0, commit)
    if former := renamed_columns(edit).get(column):
        return former
    if own := next((each for each in change.columns if each.column == column), None):
        result.formulas.insert(0, FormulaChange(commit, path, own.before, own.after))
    elif len(commit.parents) < 2 and not change.note:
        # A column that a star carries comes and goes with no edit of this model's own.
        was, now = (
            formula_of(Target(v.project, v.node, column)) if v else None for v in (edit.pair.old, edit.pair.new)
        )
        result.formulas[:0] = [FormulaChange(commit, path, was, now)] if (was is None) != (now is None) else []
    return column
