"""Composes the columns of one reading, keeping each relation's composed query in the cache."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from konstruct.core.memo import digest
from konstruct.core.sql import logic, terms
from konstruct.core.sql.seals import Seals
from konstruct.core.sql.terms import STAR, Term
from konstruct.core.sql.unsealing import Unsealed
from konstruct.engine.meaning.ancestry import ancestors_first, checksum, is_unread, parents_of, row_settings
from konstruct.engine.naming import Target
from konstruct.inputs.dbt.models import analyses_of

if TYPE_CHECKING:
    from konstruct.core.sql.scope import Query

_LARGEST_ALWAYS_STORED = 20_000


@dataclass(frozen=True)
class Meaning:
    value: Term
    rows: Term
    unread: dict[str, str]  # each relation on the way that could not be read in full, with a checksum of it

    @property
    def digest(self) -> bytes:
        """Of all that could be read."""
        return self.value.digest + self.rows.digest

    @property
    def fingerprint(self) -> str:
        return "sha256:" + hashlib.sha256(self.digest + "".join(sorted(self.unread.values())).encode()).hexdigest()


@dataclass
class _Composed:
    """A relation's composed query, as the cache holds it."""

    names: list[str]
    absent: list[str]
    terms: str  # packed: each column's value, the rows, then pairs of a sealed grouping and its keys
    relations: list[str]
    roles: int
    seals: str  # packed: pairs of a seal made here and what is inside it
    unread: dict[str, str]
    size: int = 0  # the length of `terms`, or about what it would be


@dataclass
class Meanings:
    _keys: dict[Target, str] = field(default_factory=dict)
    _composed: dict[Target, _Composed] = field(default_factory=dict)
    _terms: dict[Target, list[Term]] = field(default_factory=dict)
    _opened: set[Target] = field(default_factory=set)
    _inside: dict[bytes, Term] = field(default_factory=dict)
    _unsealed: Unsealed | None = None

    def of(self, target: Target) -> Meaning:
        """Of a column, or of a relation's rows."""
        relation = Target(target.project, target.node)
        composed, values = self._relation(relation), self._values(relation)
        names, value = composed.names, logic.ALL_ROWS
        if target.column in names:
            value = values[names.index(target.column)]
        elif target.column and STAR in names:
            value = terms.filled(values[names.index(STAR)], target.column)
        elif target.column:
            value = Term(terms.UNKNOWN, target.column)
        return Meaning(value, values[len(names)], composed.unread)

    def unsealed(self, target: Target) -> Unsealed:
        """What can describe the meanings of a relation's columns."""
        for relation in ancestors_first(target, self._opened.__contains__):
            self._opened.add(relation)
            pairs = terms.unpack(self._relation(relation, is_asked_for=False).seals)
            self._inside.update(zip((seal.digest for seal in pairs[::2]), pairs[1::2], strict=True))
        self._unsealed = self._unsealed or Unsealed(self._inside)
        return self._unsealed

    def _relation(self, relation: Target, *, is_asked_for: bool = True) -> _Composed:
        for each in ancestors_first(relation, self._keys.__contains__):
            self._keys[each] = self._key(each)
        for each in ancestors_first(relation, self._recall):
            composed = self._composed[each] = self._compose(each)
            # Down a long chain each query holds all before it, and storing every one would take quadratic time.
            # One in 32 is enough to start from.
            composed.size = max((self._composed[p].size for p in parents_of(each) if p in self._composed), default=0)
            is_cheap = composed.size < _LARGEST_ALWAYS_STORED or int(self._keys[each], 16) % 32 == 0
            if is_cheap or (is_asked_for and each == relation):
                composed.terms = terms.pack(self._terms[each])
                composed.size = len(composed.terms)
                each.project.memo.put(self._keys[each], composed, keep=False)
        return self._composed[relation]

    def _recall(self, relation: Target) -> bool:
        memo, key = relation.project.memo, self._keys[relation]
        if relation not in self._composed and (found := memo.get(key, _Composed, keep=False)):
            self._composed[relation] = found
        return relation in self._composed

    def _key(self, relation: Target) -> str:
        project, node = relation.project, relation.node
        outcome = project.outcome(node)
        own = outcome.analyses or (outcome.shape, node.kind == "source" and project.place_of(node))
        unread = is_unread(relation) and checksum(relation)
        parents = [self._keys.get(parent) for parent in parents_of(relation)]
        return digest("composed", node.id, own, unread, row_settings(relation), node.config.get("check_cols"), parents)

    def _values(self, relation: Target) -> list[Term]:
        if relation not in self._terms:
            self._terms[relation] = terms.unpack(self._composed[relation].terms)
        return self._terms[relation]

    def _whole(self, relation: Target) -> list[tuple[str, bytes]]:
        names = [*self._composed[relation].names, ""]  # the rows come after the columns
        return sorted((name, term.digest) for name, term in zip(names, self._values(relation), strict=False))

    def _query(self, relation: Target, seals: Seals) -> Query:
        from konstruct.core.sql.scope import Output, Query

        composed, values = self._composed[relation], self._values(relation)
        over, *groupings = values[len(composed.names) :]
        seals.keys.update(zip((scan.digest for scan in groupings[::2]), (k.args for k in groupings[1::2]), strict=True))
        types = relation.shape.columns
        outputs = [
            Output(name, value, types.get(name), absent=frozenset(composed.absent if name == STAR else ()))
            for name, value in zip(composed.names, values, strict=False)
        ]
        return Query(outputs, over, frozenset(composed.relations), composed.roles)

    def _compose(self, relation: Target) -> _Composed:
        from konstruct.engine.meaning import queries  # it loads the parser

        seals = Seals()
        parents = [parent for parent in parents_of(relation) if parent in self._composed]
        query = queries.composed_query(relation, {p.node.id: self._query(p, seals) for p in parents}, seals)
        unread = {label: found for parent in parents for label, found in self._composed[parent].unread.items()}
        if query is None or is_unread(relation):
            # Any column of a parent that its SQL does not show it reading may matter.
            read = {found for a in analyses_of(relation.project, relation.node) for found in a.relations if query}
            hidden = [parent for parent in parents if parent.node.id not in read]
            unread[relation.node.label] = digest(checksum(relation), [self._whole(parent) for parent in hidden])
        query = query or queries.unknown_query(relation)
        scans = [part for part in (query.rows, *query.rows.args) if part.digest in seals.keys]
        groupings = [term for scan in scans for term in (scan, terms.set_of(seals.keys[scan.digest]))]
        self._terms[relation] = [*(output.term for output in query.outputs), query.rows, *groupings]
        return _Composed(
            names=[output.name for output in query.outputs],
            absent=sorted(name for output in query.outputs for name in output.absent),
            terms="",
            relations=sorted(query.relations),
            roles=query.roles,
            seals=terms.pack([term for pair in seals.made for term in pair]),
            unread=unread,
        )
