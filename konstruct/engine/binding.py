"""Finds the columns that a business term names, in its `columns` and in its required filters."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from konstruct.core.memo import digest
from konstruct.core.names import closest
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.records import Shape, SqlError
from konstruct.engine.naming import Directory, Target
from konstruct.semantics.term import Term, one_line


class _Filter(NamedTuple):
    formula: str
    read: list[tuple[str, str]]
    missing: list[str]


@dataclass
class Binding:
    targets: list[Target] = field(default_factory=list)  # the columns and relations that hold the term
    filter_columns: list[Target] = field(default_factory=list)
    filter_formulas: list[str | None] = field(default_factory=list)  # each filter's packed predicate, if it has one
    problems: list[str] = field(default_factory=list)


def bind(directory: Directory, term: Term) -> Binding:
    binding = Binding()
    for written in term.columns:
        found = _holders(directory, written)
        binding.targets += [target for target in found if target not in binding.targets]
        if not found:
            binding.problems.append(f"is bound to {written}, which does not exist{_meant(directory, written, [])}")
        elif len(found) > 1:
            binding.problems.append(f"is bound to {written}, which could be {' or '.join(t.id for t in found)}")
    if term.status in ("agreed", "approved") and not binding.targets:
        binding.problems.append(f"is {term.status} but is bound to no column")
    for condition in term.filters:
        binding.filter_formulas.append(_bind_filter(directory, condition, binding))
    # A retired term is a record of the past, and its columns may well be gone.
    problems = [] if term.status == "retired" else binding.problems
    binding.problems = [f"{term.where}: '{term.name}' {problem}" for problem in problems]
    return binding


def _holders(directory: Directory, written: str) -> list[Target]:
    return [target for target in directory.resolve(written) if target.node.kind != "exposure"]


def _bind_filter(directory: Directory, condition: str, binding: Binding) -> str | None:
    if not directory.reading.projects:
        return None
    homes = [Target(target.project, target.node) for target in binding.targets]
    project = homes[0].project if homes else directory.reading.projects[0]
    dialect, shapes = project.dialect, [home.shape for home in homes]
    try:
        key = f"filter names {digest(condition, dialect)}"
        names = project.memo.remember(key, list[str], lambda: _relation_names(condition, dialect))
        relations = {
            name: found[0].shape
            for name in names
            if (found := [target for target in directory.relations(name) if target.node.kind != "exposure"])
        }
        key = f"filter {digest(condition, dialect, relations, shapes)}"
        formula, read, missing = project.memo.remember(
            key, _Filter, lambda: _read_filter(condition, dialect, relations, shapes)
        )
    except SqlError as error:
        binding.problems.append(f"has the filter `{one_line(condition)}`, which cannot be read: {error}")
        return None
    for relation, column in read:
        if owner := directory.by_id.get(relation):
            binding.filter_columns.append(Target(owner.project, owner.node, column))
    for name in missing:
        where = "does not exist" if "." in name else "is not a column of a relation that it is bound to"
        binding.problems.append(f"has a filter on {name}, which {where}{_meant(directory, name, homes)}")
    return None if missing else formula


# The next two load the parser, which a filter that is remembered does not need.
def _relation_names(condition: str, dialect: Dialect) -> list[str]:
    from konstruct.core.sql import filters

    return filters.relation_names(condition, dialect)


def _read_filter(condition: str, dialect: Dialect, relations: dict[str, Shape], homes: list[Shape]) -> _Filter:
    from konstruct.core.sql import filters

    return _Filter(*filters.read_filter(condition, dialect, relations, homes))


def _meant(directory: Directory, written: str, homes: list[Target]) -> str:
    """The likely rename: a close name in the same relation, or else the same name in another."""
    column = written.rpartition(".")[2].lower()
    beside = {f"{home.label}.{name}": name for home in homes if "." not in written for name in home.shape.columns}
    near = [label for best in closest(column, beside.values(), 1) for label, name in beside.items() if name == best]
    elsewhere = [f"{target.label}.{column}" for target in directory.by_id.values() if column in target.shape.columns]
    similar = directory.suggestions(written)
    # Parents come first, so the last relation with the column is the one nearest to its readers.
    moved = elsewhere[-1:]
    meant = [*similar, *closest(written, elsewhere, 1), *moved] if "." in written else [*near, *moved, *similar]
    return f"; did you mean {meant[0]}?" if meant else ""
