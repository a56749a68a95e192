"""What differs between two worlds. Every rule here reads the same in both directions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from itertools import product

from konstruct.semantics.world_facts.records import KINDS, Facts, World, WorldChange, is_defined
from konstruct.semantics.world_facts.refactors import Refactors

# They say where a thing is kept, or follow from other facts.
_NOT_COMPARED = frozenset({"name", "entity", "source", "target", "via", "relations", "holders", "digests", "proposed"})
_NOT_COMPARED |= {"path", "rests_on"}
_TIERS = range(3)


def world_diff(a: World, b: World) -> list[WorldChange]:
    """What changed from `a` to `b`, by kind and then by name.

    A thing that is gone and a new one are one thing renamed, if they share a signature with each other alone.
    """
    refactors = Refactors(a, b)
    changes = []
    for kind in KINDS:
        found = (_change(kind, a, b, *names) for names in _pairs(kind, a, b))
        news = (refactors.news_in(change) for change in found if change)
        changes += sorted((change.reworded() for change in news if change), key=lambda change: change.name)
    return changes


def _pairs(kind: str, a: World, b: World) -> Iterator[tuple[str | None, str | None]]:
    old, new = a.of(kind), b.of(kind)
    shared = (old.keys() & new.keys()) - _taken_over(kind, a, b)
    gone, come = old.keys() - shared, new.keys() - shared
    for name in shared:
        was_proposed, is_proposed = (bool(side[name].get("proposed")) for side in (old, new))
        # A definition that takes a proposal's name is a new metric.
        is_one = was_proposed == is_proposed
        yield (name if is_one or is_proposed else None), (name if is_one or was_proposed else None)
    for tier in _TIERS:
        sharing: dict[Hashable, tuple[set[str], set[str]]] = {}
        for side, (world, names) in enumerate(((a, gone), (b, come))):
            for name in names:
                for signature in _signatures(kind, world, world.of(kind)[name], tier):
                    sharing.setdefault(signature, (set(), set()))[side].add(name)
        pairs = {pair for sides in sharing.values() for pair in product(*sides)}
        heirs, forebears = Counter(was for was, _ in pairs), Counter(now for _, now in pairs)
        for was, now in pairs:
            if heirs[was] == forebears[now] == 1:
                gone.remove(was)
                come.remove(now)
                yield was, now
    yield from ((name, None) for name in gone)
    yield from ((None, name) for name in come)


def _taken_over(kind: str, a: World, b: World) -> set[str]:
    """The inferred names that stand for another thing in each world, as when a namesake comes or goes."""
    old, new = (
        {
            name: set(_signatures(kind, world, facts, 0))
            for name, facts in world.of(kind).items()
            if facts.get("relations")
        }
        for world in (a, b)
    )
    all_old, all_new = (set[Hashable]().union(*side.values()) for side in (old, new))
    return {
        name
        for name in old.keys() & new.keys()
        if old[name].isdisjoint(new[name])
        and (old[name] & all_new or new[name] & all_old)
        and not any(is_defined(kind, world.of(kind)[name]) for world in (a, b))
    }


def _signatures(kind: str, world: World, facts: Facts, tier: int) -> list[Hashable]:
    """What a thing keeps when it is renamed, the surest first."""
    held, digests = world.held(facts), facts.get("digests", {})
    if kind in ("entity", "relationship"):
        places = facts.get("relations" if kind == "entity" else "via", [])
        return list((places, digests.get("identity", []), [])[tier])
    if not held:
        return [repr(sorted(item for item in facts.items() if item[0] != "name"))] if tier == 0 else []
    role = facts.get("proposed"), facts.get("source") == "entity count"
    if tier == 0:
        return [(role, label, repr(digests.get("filters"))) for label in held]
    if tier == 1:
        return [(role, holder.meaning, repr(digests.get("filters"))) for holder in held.values()]
    return [facts["definition"]] if facts.get("definition") else [(role, label) for label in held]


def _change(kind: str, a: World, b: World, was: str | None, now: str | None) -> WorldChange | None:
    if was is None or now is None:
        name = str(now if was is None else was)
        before, after = (None if own is None else world.of(kind)[own] for world, own in ((a, was), (b, now)))
        return WorldChange(kind, name, "added" if was is None else "removed", before, after)
    before, after = a.of(kind)[was], b.of(kind)[now]
    change = WorldChange(kind, now, "changed", before, after)
    if was != now:
        change.status, change.renamed_from = "renamed", was
    is_held = bool(a.held(before) and b.held(after))
    if is_held:
        _compare_holders(change, a, b)
    for fact in sorted((before.keys() | after.keys()) - _NOT_COMPARED - ({"formula", "columns"} if is_held else set())):
        # Where both sides have a fact's digest, its text may be respelt.
        digests = [facts.get("digests", {}).get(fact) for facts in (before, after)]
        old, new = (before.get(fact), after.get(fact)) if None in digests else digests
        if (old or None) != (new or None):
            change.fields[fact] = before.get(fact), after.get(fact)
    return change if change.fields or change.renamed_from else None


def _compare_holders(change: WorldChange, a: World, b: World) -> None:
    old, new = a.held(change.before), b.held(change.after)
    meanings = [{holder.meaning for holder in side.values()} for side in (old, new)]
    # The column that a definition names first speaks for the others.
    shared = sorted(old.keys() & new.keys(), key=lambda label: ([*old].index(label) + [*new].index(label), label))
    pairs = [(label, label) for label in shared]
    if not pairs and meanings[0].isdisjoint(meanings[1]):
        pairs = [(next(iter(old)), next(iter(new)))]
    elif is_defined(change.kind, change.facts) and meanings[0] != meanings[1] and old.keys() != new.keys():
        change.fields["columns"] = sorted(old), sorted(new)
    of_formula, of_rows = [], []
    for was, now in (pair for pair in pairs if old[pair[0]].meaning != new[pair[1]].meaning):
        # With other rows, the copies in a self join may only have been numbered anew.
        reads_another_copy = old[was].copies != new[now].copies and old[was].rows == new[now].rows
        is_rewritten = a.digests.get(was) != b.digests.get(now) or reads_another_copy
        of_formula += [(was, now)] if is_rewritten else []
        is_over_other_rows = old[was].rows != new[now].rows or not is_rewritten
        of_rows += [(was, now)] if is_over_other_rows and change.kind == "metric" else []
    for was, now in of_formula[:1]:
        change.fields["formula"] = a.texts.get(a.digests.get(was, "")), b.texts.get(b.digests.get(now, ""))
    for was, now in of_rows[:1]:
        change.fields["rows"] = old[was].rows, new[now].rows
    change.holders = next(iter(of_formula + of_rows), None)
    # A filter that is as it was may read a column whose rows are not.
    before, after = ((facts or {}).get("digests", {}).get("filter_rows", {}) for facts in (change.before, change.after))
    for key in sorted(key for key in before.keys() & after.keys() if before[key] != after[key])[:1]:
        change.fields.setdefault("rows", (before[key], after[key]))
        change.holders = change.holders or next(iter(pairs), (next(iter(old)), next(iter(new))))
