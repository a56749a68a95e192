"""Whether one relation of an entity can stand for another, having lost none of its rows."""

from __future__ import annotations

from konstruct.analysis.compile.knowledge import Knowledge
from konstruct.core.sql import terms
from konstruct.core.sql.totals import keys
from konstruct.semantics.composing import composer_of


def has_every_row(known: Knowledge, relation: str, of: str) -> bool:
    if relation == of or relation not in known.keys or of not in known.keys:
        return relation == of
    own = known.keys[of].columns
    chain = [relation]
    while (parent := _kept_whole(known, chain[-1])) and parent not in chain:
        chain.append(parent)
    # Each key of `of` was copied from a relation whose rows all reach this one.
    return any(all(any(known.is_copy(key, c.id) for c in known.columns(each)) for key in own) for each in chain)


def fuller_than(known: Knowledge, relation: str) -> list[str]:
    """The relations of its entity that it is made from, and some of whose rows it may have lost."""
    if relation not in known.keys:
        return []
    own = known.keys[relation].columns[0]
    others = (other for other in known.family(relation) if other != relation)
    above = (other for other in others if any(known.is_copy(own, key) for key in known.keys[other].columns))
    return [other for other in above if not has_every_row(known, relation, other)]


def _kept_whole(known: Knowledge, relation: str) -> str | None:
    """The relation that this one selects from, with no filter and no join but left ones."""
    formulas = composer_of(known.graph).formulas_of(known.graph.nodes[relation])
    rows = formulas[-1] if formulas else None
    while rows is not None and rows.kind != terms.SCAN:
        if rows.kind == terms.BLOCK:
            parts = [part for part in rows.args if not (part.kind == terms.ATTACHED and part.text == "LEFT JOIN")]
            rows = parts[0] if len(parts) == 1 else None
        else:
            rows = rows.args[0] if rows.kind == terms.ROLE or keys.is_step(rows, "sorted") else None
    return rows.text if rows is not None and rows.text in known.graph.nodes else None
