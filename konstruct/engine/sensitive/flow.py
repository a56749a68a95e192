"""Follows sensitive data down column lineage. Only a relation that reads some is looked into."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from konstruct.core.sql.disclosure import Clarity, Read
from konstruct.core.sql.terms import STAR
from konstruct.engine.config import SensitivitySettings
from konstruct.engine.edition import Edition
from konstruct.engine.naming import Target
from konstruct.engine.sensitive.lineage import Lineage, lineage_of, upstream_of
from konstruct.engine.sensitive.marks import Column, Marks
from konstruct.engine.sensitive.tables import listed_columns, twins_of


class Trail(NamedTuple):
    """The clearest way in which one starting column's data reaches a column."""

    clarity: Clarity
    previous: Column | None  # None at the start itself


Trails = dict[Column, Trail]  # by starting column


@dataclass
class Flow:
    relations: dict[str, dict[str, Trails]] = field(default_factory=dict)  # by id, then by column; parents first
    stopped: dict[tuple[Column, Column], str] = field(default_factory=dict)  # a column, what it reads, and by what
    references: list[tuple[str, Column]] = field(default_factory=list)
    uncertain: dict[str, list[str]] = field(default_factory=dict)  # a relation, and those that may have fed it some
    guessed: set[Column] = field(default_factory=set)  # those that only a name suggests

    def trails(self, column: Column) -> Trails:
        return self.relations.get(column[0], {}).get(column[1], {})

    def columns(self) -> Iterator[tuple[Column, Trails]]:
        for relation_id, columns in self.relations.items():
            yield from (((relation_id, name), trails) for name, trails in columns.items())

    def starts_in(self, relation_id: str) -> list[Column]:
        return list(dict.fromkeys(start for trails in self.relations.get(relation_id, {}).values() for start in trails))

    def path(self, start: Column, end: Column) -> list[Column]:
        path = [end]
        while (previous := self.trails(path[-1])[start].previous) is not None and previous not in path:
            path.append(previous)
        return path[::-1]


def flow_of(
    edition: Edition,
    starts: Collection[Column],
    settings: SensitivitySettings,
    *,
    within: Collection[str] | None = None,
    guesses: bool = False,
) -> Flow:
    """`within` limits it to some relations, and must hold all that is upstream of them.

    With `guesses`, a relation whose lineage is not known is taken to pass each column on under its name.
    """
    flow = Flow()
    by_relation: dict[str, list[str]] = {}
    for relation_id, name in starts:
        by_relation.setdefault(relation_id, []).append(name)
    relations, twins = (edition.directory.by_id, twins_of(edition)) if starts else ({}, {})
    # A table that SQL names in full, and that the project does not declare, can be a start and nothing else.
    order = [key for key in by_relation if key not in relations]
    order += [key for key in relations if within is None or key in within]
    has_grown = True
    # No ref orders a source after the model that builds its table, so that takes another round.
    while has_grown:
        flow.references.clear()
        for relation_id in order:
            for name in by_relation.get(relation_id, []):
                trails = flow.relations.setdefault(relation_id, {}).setdefault(name, {})
                trails[relation_id, name] = Trail(Clarity.COPIED, None)
            relation = relations.get(relation_id)
            if relation is not None and relation.node.kind != "exposure":
                _follow(flow, relation, relations, settings)
                if guesses and relation_id in flow.uncertain:
                    _guess(flow, relation, lineage_of(relation, settings))
        copies = [
            ((twin, name), (key, name))
            for key in twins
            for name in flow.relations.get(key, {})
            for twin in twins[key]
            if relations[twin].has(name)
        ]
        has_grown = bool([copy for copy, source in copies if _carry(flow, copy, source, Clarity.COPIED)])
    return flow


def _carry(flow: Flow, column: Column, source: Column, most: Clarity) -> bool:
    """Gives `column` the data of `source`, and says whether that added any."""
    trails, has_grown = flow.relations.setdefault(column[0], {}).setdefault(column[1], {}), False
    for start, trail in list(flow.trails(source).items()):
        clarity = min(trail.clarity, most)
        if start not in trails or clarity > trails[start].clarity:
            trails[start], has_grown = Trail(clarity, source), True
    return has_grown


def _guess(flow: Flow, relation: Target, lineage: Lineage) -> None:
    own_id = relation.node.id
    for parent in flow.uncertain[own_id]:
        for name in flow.relations[parent]:
            if relation.has(name) and not lineage.columns.get(name):
                flow.guessed |= set() if flow.trails((own_id, name)) else {(own_id, name)}
                _carry(flow, (own_id, name), (parent, name), Clarity.TRANSFORMED)


def _follow(flow: Flow, relation: Target, relations: Mapping[str, Target], settings: SensitivitySettings) -> None:
    own_id, outcome = relation.node.id, relation.project.outcome(relation.node)
    feeding = [parent for parent in outcome.parents if parent in flow.relations and parent != own_id]
    if not feeding and not (own_id in flow.relations and relation.node.keeps_rows):
        return
    lineage = lineage_of(relation, settings)
    # An incremental model may read its own columns, so this goes round until nothing is added.
    while _spread(flow, relation, lineage, relations) and relation.node.keeps_rows:
        pass
    carried = {
        (read.relation, read.column) for name in flow.relations.get(own_id, {}) for read in lineage.reads_of(name)
    }
    carried |= {read for column, read in flow.stopped if column[0] == own_id} if lineage.references else set()
    flow.references += [
        (own_id, read) for read in lineage.references if flow.trails(read) and read not in carried and read[0] != own_id
    ]
    if outcome.failure or outcome.is_blind or lineage.is_guess:
        doubted = feeding
    else:
        unsure = (read for reads in lineage.columns.values() for read in reads if _is_unsure(read, relations))
        doubted = list(dict.fromkeys(read.relation for read in unsure if read.relation in feeding))
    if doubted:
        flow.uncertain[own_id] = doubted


def _is_unsure(read: Read, relations: Mapping[str, Target]) -> bool:
    """A column that is read by its position, or a name that may be the whole row, of a relation not fully known."""
    is_odd = not read.stopped_by and (read.may_be_a_row or read.column.startswith("$"))
    home = relations.get(read.relation)
    return is_odd and (home is None or read.column not in home.shape.columns)


def _spread(flow: Flow, relation: Target, lineage: Lineage, relations: Mapping[str, Target]) -> bool:
    has_grown = False
    for name, read in list(_sensitive_reads(flow, relation, lineage, relations)):
        column, source = (relation.node.id, name), (read.relation, read.column)
        if read.stopped_by:
            flow.stopped.setdefault((column, source), read.stopped_by)
        else:
            has_grown |= _carry(flow, column, source, read.clarity)
    return has_grown


def _sensitive_reads(
    flow: Flow, relation: Target, lineage: Lineage, relations: Mapping[str, Target]
) -> Iterator[tuple[str, Read]]:
    for name, reads in lineage.columns.items():
        for read in (read for read in reads if read.relation in flow.relations):
            sensitive = flow.relations[read.relation]
            if read.column != STAR:
                yield from [(name, read)] if read.column in sensitive else []
                continue
            # The known columns of a relation were read by name, so a star stands for the others.
            known = listed_columns(relation, relations.get(read.relation))
            for column in (column for column in sensitive if column not in known):
                if name != STAR:
                    yield name, read._replace(column=column)
                elif column not in lineage.absent:
                    yield column, read._replace(column=column)


def originals_of(edition: Edition, marks: Marks, settings: SensitivitySettings) -> dict[Column, list[Column]]:
    """Each marked column and each column that it is a copy of, with the marked columns that say so.

    A mark on a staging column says nothing new of the raw column behind it, but the values are the same.
    That stops at a join: a person's country is personal, and the list of countries is not.
    """
    found: dict[Column, list[Column]] = {}
    relations = edition.directory.by_id.items() if marks.columns else []
    plain = {key: each for key, each in relations if len(each.project.outcome(each.node).parents) == 1}
    for marked in marks.columns:
        for column in (marked, *upstream_of(marked, plain, settings, Clarity.TIDIED)):
            found.setdefault(column, []).append(marked)
    return found
