"""Finds an upstream relation's column on the metric's own rows, where it needs no key and no join."""

from __future__ import annotations

from konstruct.analysis.compile.knowledge import Knowledge
from konstruct.core.graph import Node
from konstruct.core.sql import terms
from konstruct.semantics.composing import composer_of


def carried_copy(known: Knowledge, base: str, column: Node) -> Node | None:
    """The column of `base` that has, on each row, the value of `column` for all the rows that went into it."""
    copies = [own for own in known.columns(base) if known.is_copy(own.id, column.id)]
    return copies[0] if copies and _is_read_once(known, str(column.parent), base) else None


def _is_read_once(known: Knowledge, relation: str, base: str) -> bool:
    """With two readings, the copy may be of one row and the value of others, as a last status is beside a total."""
    readings = {relation: 1}
    for later in known.survey.relations[known.depth[relation] + 1 : known.depth[base] + 1]:
        parents = {edge.source for edge in known.graph.in_edges(later.id, "feeds")} & readings.keys()
        if not parents:
            continue
        parts = list(terms.walk(composer_of(known.graph).formulas_of(later)))
        roles = [part for part in parts if part.kind == terms.ROLE]
        is_mixed = any(part.kind == terms.SCAN and part.text in parents for part in terms.walk(roles))
        # A window that is not only there to pick rows brings other rows into a value too.
        values = terms.walk(composer_of(known.graph).formulas_of(later)[:-1], terms.value_args)
        is_mixed = is_mixed or any(part.text in ("window", "subquery") and _totals(part) for part in values)
        readings[later.id] = sum(readings[parent] for parent in parents) + (is_mixed or not parts)
    return readings.get(base) == 1


def _totals(anchored: terms.Term) -> bool:
    calls = (part for part in terms.walk([anchored], terms.value_args) if part.kind == terms.CALL)
    return anchored.kind == terms.ANCHORED and any(call.text not in ("ROW_NUMBER", "RANK") for call in calls)
