"""What a change touches that a law could rest on."""

from __future__ import annotations

from dataclasses import dataclass, field

from konstruct.analysis.diff.sides import Sides, Version
from konstruct.analysis.laws.proposing.claims import redefined_tests
from konstruct.analysis.laws.proposing.facts import Facts
from konstruct.engine.meaning.ancestry import row_settings
from konstruct.engine.naming import Target
from konstruct.inputs.dbt.models import analyses_of
from konstruct.inputs.dbt.nodes import RELATION_KINDS


@dataclass
class Touched:
    paths: set[str] = field(default_factory=set)  # of the relations that it alters in any way
    tests: set[str] = field(default_factory=set)  # those that it removes or weakens
    # For a model of which only some formulas differ, the columns that are as they were. None stands for its rows.
    spared: dict[str, set[str | None]] = field(default_factory=dict)


def touched_by(sides: Sides, before: Facts, after: Facts) -> Touched:
    changed, found = sides.changed_paths, Touched()
    redefined = [[redefined_tests(p, p.root.name) for p in side.projects] for side in (sides.old, sides.new)]
    may_alter_any_test = redefined[0] != redefined[1] or any(
        package.project_file in changed for project in sides.old.projects for package in project.packages.values()
    )
    for pair in sides.pairs:
        old, new = pair.old, pair.new
        if old is None or old.node.kind not in RELATION_KINDS:
            continue
        is_described_anew = new is None or old.node.entry_path in changed or new.node.entry_path in changed
        is_set_up_anew = new is None or _is_set_up_anew(old, new) or (is_described_anew and _types(old) != _types(new))
        is_altered = is_set_up_anew or (new is not None and _is_rewritten(old, new))
        if is_altered:
            found.paths.add(sides.reader.workspace.shown(old.node.path))
        if is_altered and new and not is_set_up_anew:
            found.spared[old.node.id] = _spared(old, new)
        if is_altered or is_described_anew or may_alter_any_test:
            found.tests |= before.strict_tests(old.node.id) - after.strict_tests(old.node.id)
    return found


def _is_set_up_anew(old: Version, new: Version) -> bool:
    if old.node is not new.node and (old.node.id, old.node.config) != (new.node.id, new.node.config):
        return True
    # A hook may write to the table through a macro that has changed.
    has_hooks = bool(new.node.config.get("pre_hook") or new.node.config.get("post_hook"))
    return has_hooks and row_settings(Target(old.project, old.node)) != row_settings(Target(new.project, new.node))


def _is_rewritten(old: Version, new: Version) -> bool:
    return old.node.content != new.node.content or (old.outcome is not new.outcome and old.outcome != new.outcome)


def _types(version: Version) -> dict[str, str]:
    entry = version.node.entry
    return {column.name: column.data_type for column in (entry.columns if entry else ()) if column.data_type}


def _spared(old: Version, new: Version) -> set[str | None]:
    outcomes = old.outcome, new.outcome
    if old.node.kind != "model" or any(o.failure or o.is_blind or o.problems or o.lost for o in outcomes):
        return set()
    was, now = (analyses_of(version.project, version.node)[0] for version in (old, new))
    if was.rows != now.rows:
        return set()
    digests = {column.name: column.digest for column in was.columns}
    return {None, *(column.name for column in now.columns if digests.get(column.name) == column.digest)}
