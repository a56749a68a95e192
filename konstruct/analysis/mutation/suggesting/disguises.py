"""A fixture's rows with made-up values, for a unit test that would otherwise show sensitive ones."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from konstruct.analysis.mutation.outputs import as_text, looks_like_a_key
from konstruct.analysis.mutation.samples import analysis_of
from konstruct.analysis.mutation.suggesting.inventing import SPACINGS, invent
from konstruct.analysis.mutation.trial import Trial
from konstruct.core.mutate import Mutant
from konstruct.core.sql.mutants.literals import Literals, literals_in
from konstruct.sandbox.base import Column
from konstruct.sandbox.quoting import literal, quote

Place = tuple[str, Column]  # with a relation's id
_Values = dict[Place, list[str | None]]


@dataclass(frozen=True)
class Inputs:
    tables: dict[str, str]  # by relation id, what to write after FROM
    made_up: frozenset[Place] = frozenset()  # the columns, of the model too, that hold no real value


def disguises(trial: Trial, mutant: Mutant, tables: dict[str, str]) -> Iterator[Inputs]:
    """Whole rows are made up first, since a NULL or a flag that stays must not be tied to anyone."""
    values: _Values = {}
    for relation, table in tables.items():
        columns = trial.samples.copies[relation].columns
        rows = trial.bench.sandbox.query(f"select {as_text(columns)} from {table} as t").rows
        values |= {(relation, column): [row[n] for row in rows] for n, column in enumerate(columns)}
    model = trial.statement.target
    literals = literals_in(trial.statement.sql, model.project.dialect)
    literals.strings += literals_in(mutant.sql, model.project.dialect).strings
    outputs = [(model.id, column) for column in trial.baseline.output.columns]
    hidden = [place for place in outputs if trial.bench.hiding.hides(model.id, place[1].name)]
    for places, follow in ((set(values), outputs), (_fewest(trial, values), hidden)):
        for made in _variants(values, places, literals) if places else ():
            stand_ins = {relation: _table(relation, made) for relation in tables}
            yield Inputs(stand_ins, frozenset([*places, *follow]))


def _fewest(trial: Trial, values: _Values) -> set[Place]:
    """Hidden columns, what hidden outputs are made from, keys, and any column that shares a value with those."""
    hiding, model = trial.bench.hiding, trial.statement.target
    if (analysis := analysis_of(trial.statement)) is None or analysis.open:
        return set()
    behind = {
        (source.relation, source.column.strip('"').lower())
        for column in analysis.columns
        if hiding.hides(model.id, column.name)
        for source in column.sources
    }
    places = {
        (relation, column)
        for relation, column in values
        if hiding.hides(relation, column.name) or (relation, column.name.lower()) in behind or looks_like_a_key(column)
    }
    secret = {text for place in places for text in values[place]} - {None}
    places |= {place for place, texts in values.items() if not secret.isdisjoint(texts)}
    return set() if len(places) == len(values) else places


def _variants(values: _Values, places: set[Place], literals: Literals) -> list[_Values]:
    texts = {text for place in places for text in values[place] if text is not None}
    # Without what is between quotes, which are an enum's labels.
    types = [re.sub("'[^']*'", "", column.type) for _, column in places if column.kind == "other"]
    found: list[_Values] = []
    for spacing in SPACINGS:
        made = invent(texts, literals, spacing, types)
        found.append(values | {place: [text and made[text] for text in values[place]] for place in places})
    # An enum, for one, takes no made-up value, and the test may do without that column.
    odd = [place for place in places if place[1].kind == "other"]
    found.append(found[0] | {place: [None] * len(values[place]) for place in odd})
    return [variant for n, variant in enumerate(found) if variant not in found[:n]]


def _table(relation: str, values: _Values) -> str:
    own = {column: texts for (owner, column), texts in values.items() if owner == relation}
    rows = list(zip(*own.values(), strict=True))
    selects = (
        ", ".join(f"cast({literal(text)} as {c.type}) as {quote(c.name)}" for c, text in zip(own, row, strict=True))
        for row in rows or [(None,) * len(own)]
    )
    return f"(select {' union all select '.join(selects)}{'' if rows else ' limit 0'})"
