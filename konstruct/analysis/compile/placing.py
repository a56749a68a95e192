"""Finds the column that a name in a query means, and the joins that bring it to the metric's rows."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from konstruct.analysis.compile.carrying import carried_copy
from konstruct.analysis.compile.knowledge import Knowledge
from konstruct.analysis.compile.results import Fact, RefusedError
from konstruct.analysis.compile.routes import Join, Link, Routes, Way, link_fact
from konstruct.analysis.compile.wholeness import fuller_than
from konstruct.core.graph import Node
from konstruct.core.names import closest, cut, joined
from konstruct.semantics.composing import composer_of
from konstruct.semantics.ontology import keys, nouns

Name = tuple[str, ...]

_PART = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`|([^."`]+)')


@dataclass(frozen=True)
class Place:
    column: str  # its id
    join: Join | None = None  # None on the metric's own row
    facts: tuple[Fact, ...] = field(default=(), compare=False)  # beyond those of the joins


def name_in(text: str) -> Name:
    parts = (quoted.replace('""', '"') or ticked or bare.strip() for quoted, ticked, bare in _PART.findall(text))
    return tuple(filter(None, parts))


def _choices(names: Iterable[str]) -> str:
    return joined(list(dict.fromkeys(names)), by="or")


class Placer:
    """For the rows of one relation. Its methods raise RefusedError."""

    def __init__(self, known: Knowledge, base: str, flags: list[str]) -> None:
        self.known, self.base, self.flags = known, base, flags
        self.routes = Routes(known, base)
        self.ways = self.routes.ways()

    def place(self, name: Name) -> list[Place]:
        """One column for a property, and those of its key for an entity."""
        if not name:
            raise RefusedError("It names nothing.")
        last = name[-1]
        try:
            way, relation = self._follow(name[:-1])
        except RefusedError as refusal:
            if len(name) == 2 and not refusal.link and (place := self._unjoined(name[0], last)):
                return [place]
            raise
        if len(name) > 1:
            if relation and self.known.column(relation, last):
                return [self._in_relation(way, relation, last)]
            if self._holders(self.routes.end(way), last):
                return [self._property(way, last)]
            if self._link(way, last) or self.known.ontology.entity(last):
                return self._key(self._follow(name)[0])
            own = (
                column.name for each in self.known.family(self.routes.end(way)) for column in self.known.columns(each)
            )
            raise self._unknown(f"{self.known.thing(self.routes.end(way))} has no property", last, own)
        return self._bare(last)

    def place_column(self, column: Node) -> Place:
        """The very column that a definition names."""
        relation = str(column.parent)
        return self._in_relation(self._way_to((), relation), relation, column.name)

    def carried(self, column: Node) -> Place | None:
        """Its copy on the metric's own row."""
        if (copy := carried_copy(self.known, self.base, column)) is None:
            return None
        name = f"{self.known.label(copy.id)} stands for {self.known.label(column.id)}"
        return Place(copy.id, None, (Fact("column", name, "inferred", None, ["its lineage shows a plain copy"]),))

    def _unjoined(self, word: str, name: str) -> Place | None:
        """A property of an entity or a relation that no relationship leads to."""
        entity, relation = self.known.ontology.entity(word), self._relation(word)
        relations = [relation] if relation else [key.relation for key in entity.relation_keys] if entity else []
        if any(self.known.thing(each) in self.ways for each in relations):
            return None
        columns = filter(None, (self.known.column(each, name) for each in relations))
        found = set(filter(None, map(self.carried, columns)))
        return found.pop() if len(found) == 1 else None

    def _bare(self, name: str) -> list[Place]:
        known = self.known
        having = [ways for ways in self.ways.values() if self._is_property(ways[0], name)]
        entity = known.ontology.entity(name)
        if not having and (entity or self._link((), name)):
            return self._key(self._follow((name,))[0])
        if not having:
            raise self._absent(name)
        # A copy on the way to a property is that property.
        nearest, *others = having
        originals = [ways for ways in others if self._has_copy(nearest[0], ways[0], name)]
        others = [ways for ways in others if ways not in originals]
        meant = [f"{known.thing(self.routes.end(ways[0]))}.{name}" for ways in (nearest, *others)]
        place = None if others else self._property(self._way_to((), self.routes.end(nearest[0])), name)
        if place and place.join and originals and fuller_than(known, place.join.relation):
            with suppress(RefusedError):
                place = self._property(self._way_to((), self.routes.end(originals[0][0])), name)
        if entity and entity.name in self.ways and (key := self._key(self._follow((name,))[0])) != [place]:
            meant.append(f"{entity.name}.{known.name(key[0].column)}")
        if place is None or len(meant) > 1:
            raise RefusedError(f"It could be {_choices(meant)}. Name the one that you mean.")
        return [place]

    def _is_property(self, way: Way, name: str) -> bool:
        """The key of an entity that is joined is no second meaning of the column that refers to it."""
        holders = self._holders(self.routes.end(way), name)
        referring = {self.known.name(c).lower() for near in way[-1].holders.values() for c in near} if way else set()
        is_key = any(
            column.id == far for hop in (way[-1].hops if way else []) for _, far in hop.pairs for column in holders
        )
        return bool(holders) and not (is_key and name.lower() in referring)

    def _has_copy(self, near: Way, far: Way, name: str) -> bool:
        own, theirs = (self._holders(self.routes.end(way), name) for way in (near, far))
        return far[: len(near)] == near and all(any(self.known.is_copy(a.id, b.id) for b in theirs) for a in own)

    def _absent(self, name: str) -> RefusedError:
        known = self.known
        elsewhere = [self.routes.why_not((), key) for key in known.keys if known.column(key, name)]
        if elsewhere:
            return next((refusal for refusal in elsewhere if refusal.link), elsewhere[0])
        relations = (each for ways in self.ways.values() for each in known.family(self.routes.end(ways[0])))
        names = [*self.ways, *(column.name for relation in relations for column in known.columns(relation))]
        return self._unknown("There is no entity, property or time grain", name, [*names, "week", "month", "quarter"])

    def _unknown(self, what: str, name: str, names: Iterable[str]) -> RefusedError:
        names = list(dict.fromkeys(names))
        meant = closest(name, names)
        advice = f" Did you mean {_choices(meant)}?" if meant else f" There are {joined(names, 12)}." if names else ""
        return RefusedError(f"{what} '{cut(name, 100)}'.{advice}")

    def _follow(self, words: Name) -> tuple[Way, str | None]:
        """The way that some entities and referring columns spell, and the relation if the last word names one."""
        known, way = self.known, Way()
        if len(words) > 1 and (whole := self._relation(".".join(words))):
            return self._way_to((), whole), whole
        relation = None
        for word in words:
            entity, relation = known.ontology.entity(word), self._relation(word)
            if link := self._link(way, word, exactly=bool(entity or relation)):
                way, relation = (*way, link), None
            elif relation and (entity is None or entity.name != word.lower() or known.entities.get(relation) is entity):
                way = self._way_to(way, relation)
            elif entity:
                way, relation = self._way_to(way, entity.relation_keys[0].relation), None
            elif not way and nouns.noun(word) == keys.subject(known.graph.nodes[self.base]):
                relation = self.base  # with no key it is no entity, and `order.status` is still plain
            else:
                names = [*(each.name for each in known.ontology.entities), *self.ways]
                raise self._unknown("There is no entity", word, names)
        return way, relation

    def _relation(self, label: str) -> str | None:
        found = [node.id for node in self.known.graph.resolve(label) if node.id in self.known.depth]
        reached = [relation for relation in found if self.known.thing(relation) in self.ways]
        return next(iter(reached or found), None)

    def _link(self, way: Way, word: str, *, exactly: bool = False) -> Link | None:
        """By its referring column, with or without the `_id`."""
        links = [*self.routes.links(self.routes.end(way)), *([] if way else self.routes.borrowed)]
        named = [(name, link) for link in links for name in link.names]
        found = list(dict.fromkeys(link for name, link in named if name.lower() == word.lower()))
        if not found and not exactly:
            found = list(dict.fromkeys(link for name, link in named if nouns.identified(name, "") == nouns.noun(word)))
        if len(found) > 1:
            things = _choices(self.known.thing(link.target) for link in found)
            raise RefusedError(f"{word} could refer to {things}. Name the entity that you mean.")
        return found[0] if found else None

    def _way_to(self, start: Way, relation: str) -> Way:
        thing = self.known.thing(relation)
        ways = (self.routes.ways(start) if start else self.ways).get(thing)
        if not ways:
            raise self.routes.why_not(start, relation)
        first, *others = ways
        spelt = [".".join(link.name for link in way) for way in ways]
        if not others:
            return first
        # `customer_id` says which customer it means, where a longer way only passes one.
        is_named = len(first) == len(start) + 1 and any(nouns.identified(n, "") == thing for n in first[-1].names)
        if not is_named or len(others[0]) == len(first):
            raise RefusedError(
                f"There are several ways to {thing}: {_choices(spelt)}. Write one of them in place of {thing}."
            )
        self.flags.append(f"{thing} is the one that {spelt[0]} refers to. Another is reached by {_choices(spelt[1:])}.")
        return first

    def _holders(self, relation: str, name: str) -> list[Node]:
        return [column for each in self.known.family(relation) if (column := self.known.column(each, name))]

    def _property(self, way: Way, name: str) -> Place:
        known = self.known
        if not way and (own := known.column(self.base, name)):
            return Place(own.id)
        holders = self._holders(self.routes.end(way), name)
        key = next((c for c in holders if way and self._is_key(c)), None)
        formulas = {composer_of(known.graph).composed(column).digest for column in holders}
        if key is None and len(formulas) > 1 and len({known.survey.root(column.id) for column in holders}) > 1:
            labels = _choices(known.label(column.id) for column in holders)
            raise RefusedError(f"It is computed in different ways, and could be {labels}. Name the one that you mean.")
        return self._on_way(way, holders)

    def _is_key(self, column: Node) -> bool:
        key = self.known.keys.get(str(column.parent))
        return key is not None and key.columns == (column.id,)

    def _in_relation(self, way: Way, relation: str, name: str) -> Place:
        """A copy of it in the metric's own relation saves a join, and one downstream stands in for an ephemeral."""
        known, column = self.known, self.known.column(relation, name)
        assert column is not None
        copies = [other for other in self._holders(relation, name) if known.is_copy(other.id, column.id)]
        if own := next((other for other in copies if not way and other.parent == self.base), None):
            return Place(own.id)
        return self._on_way(way, [column] if "sql_name" in known.graph.nodes[relation].attrs else copies)

    def _on_way(self, way: Way, holders: list[Node]) -> Place:
        by_relation = {str(column.parent): column.id for column in holders}
        join, relation = self.routes.reach(way, list(by_relation))
        return Place(by_relation[relation], join)

    def _key(self, way: Way) -> list[Place]:
        """The referring column is the key, so it needs no join, and a value with no match is kept."""
        known, end = self.known, self.routes.end(way)
        if end not in known.keys:
            raise RefusedError(f"{known.label(end)} has no key.")
        if way:
            join, here = self.routes.reach(way[:-1], list(way[-1].holders))
            hop = self.routes.hops(way[-1], here)[0]
            far = known.keys.get(known.owner(hop.pairs[0][1]))
            is_own = here in known.keys and known.keys[here].columns == way[-1].holders[here]
            if far and not is_own and set(far.columns) == {to for _, to in hop.pairs}:
                if hop.check == "failed":
                    raise RefusedError(
                        f"It rests on a check that failed: {hop.evidence[-1]}. {way[-1].name} needs no relationship.",
                        hop.via,
                    )
                fact = link_fact(replace(hop, confidence="inferred") if way[-1] in self.routes.borrowed else hop)
                return [Place(column, join, (fact,)) for column in way[-1].holders[here]]
        join, relation = self.routes.reach(way, known.family(end))
        return [Place(column, join) for column in known.keys[relation].columns]
