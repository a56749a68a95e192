"""One relation as a query over the sources, given its parents as such."""

from __future__ import annotations

import re
from dataclasses import replace

from konstruct.core.sql import rows, terms
from konstruct.core.sql.records import Shape, SqlError
from konstruct.core.sql.scope import Query, scan
from konstruct.core.sql.seals import KEPT_ROWS, Seals
from konstruct.core.sql.terms import STAR, Term
from konstruct.engine.meaning.ancestry import row_settings
from konstruct.engine.naming import Target
from konstruct.inputs.dbt import configs
from konstruct.inputs.dbt.models import analyses_of, expanded_query
from konstruct.inputs.dbt.parsing import RENDER_ERRORS

_KEY_SETTINGS = ("unique_key", "updated_at", "check_cols", "event_time")


def composed_query(relation: Target, parents: dict[str, Query], seals: Seals) -> Query | None:
    """None for a model whose SQL cannot be read."""
    project, node, shape = relation.project, relation.node, relation.shape
    outcome = project.outcome(node)
    if outcome.failure is not None:
        return None
    if node.kind == "source":
        return next(iter(parents.values()), None) or scan(replace(shape, id=project.place_of(node)))
    if node.kind == "seed":
        return _with_settings(relation, [_by_label(shape)], seals)
    tables = parents | {node.id: scan(replace(shape, id="this"))}
    try:
        runs = [
            expanded_query(project, node, tables, seals, incremental=incremental)
            for incremental in (False, True)[: len(outcome.analyses)]
        ]
    except (SqlError, *RENDER_ERRORS):
        return None
    query = _with_settings(relation, runs, seals)
    guessed = _by_label(replace(shape, columns={})).outputs if not query.open else []
    # A table has no order.
    return replace(query, outputs=[*query.outputs, *guessed], order=())


def unknown_query(relation: Target) -> Query:
    return _by_label(replace(relation.shape, open=True))


def _by_label(shape: Shape) -> Query:
    """Not by its id, which changes when the project is renamed."""
    return scan(replace(shape, id=f"named {shape.label}"))


def _with_settings(relation: Target, runs: list[Query], seals: Seals) -> Query:
    """`runs` are a full build's query and, if it differs, an incremental run's."""
    full, settings = runs[0], row_settings(relation)
    if not settings:
        return full
    conditions = [rows.condition(key, _setting(key, value, full)) for key, value in settings]
    if keys := _deciding_values(relation, runs):
        conditions.append(rows.condition("KEPT BY", terms.set_of(keys)))
    kept = rows.step(KEPT_ROWS, *(run.rows for run in runs), *conditions)
    later = {output.name: output.term for output in runs[-1].outputs}
    outputs = []
    for output in full.outputs:
        values = [output.term, later.get(output.name, output.term)][: len(runs)]
        each = tuple(terms.anchored(f"run {n}", value, kept) for n, value in enumerate(values))
        outputs.append(output.valued(terms.anchored("rows", Term(terms.BRANCHES, "", each), kept)))
    return Query(outputs, kept, full.relations).sealed(seals)


def _setting(key: str, text: str, query: Query) -> Term:
    """A list of columns stands for their formulas, so that they can be renamed."""
    values = {output.name: output.term for output in query.outputs}
    names = text.lower().split(", ")
    is_columns = key.lower() in (*_KEY_SETTINGS, *configs.UNORDERED_SETTINGS) and set(names) <= values.keys()
    value = terms.set_of(values[name] for name in names) if is_columns else Term(terms.LITERAL, text)
    return Term(terms.FORM, key, (value,), "{}")


def _deciding_values(relation: Target, runs: list[Query]) -> list[Term]:
    """The formulas of the columns that say which rows are replaced: keys, and what a run reads of the table itself."""
    node = relation.node
    written = " ".join(
        [
            *(configs.shown(node.config.get(key)) for key in _KEY_SETTINGS),
            *(text for key, text in row_settings(relation) if key == "HOOK"),
        ]
    )
    names = {word.lower() for word in re.findall(r"\w+", written)}
    for analysis in analyses_of(relation.project, node):
        names.update(column for owner, column in analysis.reads if owner == node.id)
    watches_all = node.config.get("check_cols") == "all"
    return [o.term for run in runs for o in run.outputs if watches_all or o.name in names or (o.name == STAR and names)]
