"""A template that queries the warehouse, as a pivot does, writes data into its model's SQL."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from konstruct.core.sql.mutants.literals import literals_in
from konstruct.engine.naming import Target
from konstruct.engine.sensitive.hiding import MASK, Hiding
from konstruct.inputs.dbt import models, tests
from konstruct.inputs.dbt.context import Context
from konstruct.inputs.dbt.parsing import RENDER_ERRORS
from konstruct.inputs.dbt.project import Questions

_WORD = re.compile(r"[^\W_]+")


def _words(texts: Iterable[str]) -> set[str]:
    return {word.lower() for text in texts for word in _WORD.findall(text)}


def may_hold_hidden_values(target: Target, inputs: Collection[str], hiding: Hiding) -> bool:
    """Whether its SQL is what dbt made of data, and it reads a relation with a hidden column."""
    project, node = target.project, target.node
    holders = {*hiding.relations, *(relation for relation, _ in hiding.columns)}
    if node.id not in project.settings.evidence.compiled:
        return False
    if holders.isdisjoint([node.id, *inputs, *project.outcome(node).parents]):
        return False
    context = Context(Questions(project), node, execute=True)
    try:
        models.rendered_sql(context, tests.render if node.test else None)
    except RENDER_ERRORS:
        return True
    return context.found.is_guess


def words_from_data(target: Target, sql: str, known: Iterable[str]) -> set[str]:
    """In lower case, those of its values and names that are neither in its file nor among `known`."""
    found = literals_in(sql, target.project.dialect)
    written = _words([*found.strings, *found.names, *found.comments, *map(str, found.numbers)])
    return written - _words([target.project.text_of(target.node), *known, "0 1"])


def masked(text: str, words: Collection[str]) -> str:
    return _WORD.sub(lambda found: MASK if found[0].lower() in words else found[0], text) if words else text
