"""Recognises logic that only moved between models: a renamed parent, a new pass-through, a filter sent upstream."""

from __future__ import annotations

from typing import TYPE_CHECKING

from konstruct.analysis.diff.sides import Version
from konstruct.core.sql.compare import Differences, compare
from konstruct.core.sql.records import Analysis, SqlError
from konstruct.inputs.dbt import configs
from konstruct.inputs.dbt.models import expanded_query
from konstruct.inputs.dbt.parsing import RENDER_ERRORS

if TYPE_CHECKING:
    from konstruct.core.sql.scope import Query

_MOST_EXPANDED = 40


def without_moved_logic(found: Differences, old: Version, new: Version, touched: set[str]) -> Differences:
    """`found` without what is the same again once the changed parents are read as part of the model."""
    expandable = touched | set(old.outcome.parents) ^ set(new.outcome.parents)
    if not expandable.intersection([*old.outcome.parents, *new.outcome.parents]):
        return found
    before, after = _expanded(old, expandable), _expanded(new, expandable)
    if before is None or after is None:
        return found
    if before.rows == after.rows:
        found = Differences(found.columns)
    elif not found.conditions_added and not found.conditions_removed:
        return found  # the rows changed upstream, which would hide a subtle change here
    still = compare(before, after).columns
    found.columns = {name: texts for name, texts in found.columns.items() if name in still or None in texts}
    return found


def _is_plain_query(version: Version) -> bool:
    """Whether a relation is just the result of its query, with nothing unknown about it."""
    node, outcome = version.node, version.outcome
    is_rebuilt_whole = node.kind == "model" and not node.keeps_rows and not configs.rewriting_hooks(node.config)
    return is_rebuilt_whole and not outcome.failure and not outcome.problems and not outcome.is_blind


def _expanded(version: Version, expandable: set[str]) -> Analysis | None:
    from konstruct.core.sql import scope, summary

    project = version.project
    if len(version.outcome.analyses) != 1:
        return None
    chain = [version.node]
    for node in chain:
        parents = [
            project.nodes[found]
            for found in project.outcome(node).parents
            if found in expandable and found in project.nodes
        ]
        chain += [parent for parent in parents if parent not in chain and _is_plain_query(Version(project, parent))]
        if len(chain) > _MOST_EXPANDED:
            return None
    order = {node.id: position for position, node in enumerate(project.order)}
    queries: dict[str, Query] = {}
    try:
        for node in sorted(chain, key=lambda node: order[node.id]):
            queries[node.id] = expanded_query(project, node, queries)
    except (SqlError, *RENDER_ERRORS):
        return None
    return summary.summarise(queries[version.node.id], scope.Notes())
