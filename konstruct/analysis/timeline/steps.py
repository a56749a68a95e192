"""What one commit changed in the world, as far as that can be told."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from konstruct.analysis.timeline.gaps import Doubt, broken_in, facts_of, flipped, narrowed
from konstruct.analysis.timeline.worlds import FURTHEST_BACK, Worlds
from konstruct.core.names import counted, cut, joined
from konstruct.engine.commits import Commit
from konstruct.semantics.world_facts import World, WorldChange, world_diff

_Key = tuple[str, str, str]  # a kind, a name and a fact


@dataclass
class Step:
    changes: list[tuple[WorldChange, str | None]] = field(default_factory=list)  # each with the commit it is against
    notes: list[str] = field(default_factory=list)
    is_unknown: bool = False
    stand_in: str | None = None  # for a parent whose world cannot be built


def step_of(worlds: Worlds, commit: Commit) -> Step:
    parents: list[str | None] = [*commit.parents] or [None]
    if all(worlds.key(parent) == worlds.key(commit.sha) for parent in parents):
        return Step()
    after = worlds.at(commit.sha)
    if why := _why_unknown(worlds, after, parents[0]):
        return Step(notes=[f"its world cannot be built, so it is not compared. {why}"], is_unknown=True)
    baselines = [next(iter(_baselines(worlds, after, parent)), "") for parent in parents]
    if baselines[0] == "":
        return Step(notes=[f"it is not compared: no world can be built for the {FURTHEST_BACK} commits before it."])
    step = Step(stand_in=baselines[0] if baselines[0] != parents[0] else None)
    if len(known := [sha for sha in baselines if sha != ""]) > 1:
        _add_merge(step, worlds, commit, known)
    else:
        _add_commit(step, worlds, commit.sha, baselines[0])
    return step


def _why_unknown(worlds: Worlds, after: World, parent: str | None) -> str | None:
    """A file that has not loaded for as far back as is read hides the same on both sides, and does no harm."""
    if after.unparsed:
        earlier = (worlds.at(sha) for sha in worlds.back_from(parent) if sha or not parent)
        if after.dialect is None or any(not set(after.unparsed) <= set(world.unparsed) for world in earlier):
            return cut(after.notes[0])
    elif after.dialect is None and any(worlds.at(sha).dialect for sha in worlds.back_from(parent)):
        return "It has no dbt_project.yml."
    return None


def _baselines(worlds: Worlds, after: World, parent: str | None) -> Iterable[str | None]:
    """The commits from `parent` back whose worlds can be compared with `after`."""
    for sha in worlds.back_from(parent):
        world = worlds.at(sha)
        if sha is None or (
            world.unparsed == after.unparsed and (world.dialect or not _why_unknown(worlds, world, sha))
        ):
            yield sha


def _only(changes: Iterable[WorldChange], keeps: Callable[[WorldChange, str], bool]) -> list[WorldChange]:
    return [part for change in changes if (part := narrowed(change, partial(keeps, change)))]


def _sure(before: World, after: World) -> list[WorldChange]:
    doubt = Doubt(before, after, flipped(before, after))
    return _only(world_diff(before, after), lambda change, fact: not doubt.covers(change, fact))


def _keys(changes: Iterable[WorldChange]) -> set[_Key]:
    """Under both its names, for one that is renamed."""
    return {
        (c.kind, name, fact) for c in changes for name in (c.name, c.renamed_from or c.name) for fact in facts_of(c)
    }


def _add_commit(step: Step, worlds: Worlds, sha: str, parent: str | None) -> None:
    before, after = worlds.at(parent), worlds.at(sha)
    step.changes = [(change, parent) for change in _sure(before, after)]
    step.notes += _gaps(before, after)
    mended = broken_in(before) - broken_in(after)
    if mended & after.relations.keys() or after.relations.keys() & before.below(mended):
        _add_mended(step, worlds, mended, sha, parent)


def _gaps(before: World, after: World) -> list[str]:
    notes = []
    if broken := sorted(broken_in(after) - broken_in(before)):
        why = cut(" ".join(str(after.relations[broken[0]].broken).split()), 200).rstrip(".")
        which = f"{broken[0]}: " if len(broken) > 1 else ""
        notes.append(f"{joined(broken, 3)} cannot be read ({which}{why}), so what rests on that is not compared.")
    edited = [
        label
        for label, now in after.relations.items()
        if (was := before.relations.get(label)) and was.unread != now.unread and bool(was.broken) == bool(now.broken)
    ]
    below = after.below(edited)
    if resting := [name for name, facts in after.metrics.items() if below.intersection(facts.get("relations", []))]:
        notes.append(
            f"it changes the SQL or macros of {joined(edited, 3)}, which cannot be read in full,"
            f" so {counted(len(resting), 'metric')} may have changed unseen: {joined(resting, 3)}."
        )
    return notes


def _add_mended(step: Step, worlds: Worlds, mended: set[str], sha: str, parent: str | None) -> None:
    """What rests on a model that can be read again is compared with the last commit that could read it."""
    after, since = worlds.at(sha), parent
    for earlier in worlds.back_from(parent):
        world = worlds.at(earlier)
        if world.unparsed != after.unparsed:
            continue
        if ready := mended - broken_in(world):
            doubt = Doubt(worlds.at(parent), after, ready)
            told = _keys([*(change for change, _ in step.changes), *_sure(worlds.at(since), worlds.at(parent))])
            step.changes += [(c, earlier) for c in _only(_sure(world, after), partial(_was_held_back, doubt, told))]
        if not (mended := mended - ready):
            return
        since = earlier
    step.notes.append(
        f"{joined(sorted(mended), 3)} could not be read before it, so what rests on that is not compared."
    )


def _was_held_back(doubt: Doubt, told: set[_Key], change: WorldChange, fact: str) -> bool:
    return doubt.covers(change, fact) and (change.kind, change.name, fact) not in told


def _add_merge(step: Step, worlds: Worlds, commit: Commit, parents: list[str | None]) -> None:
    """Only what the merge itself does. What it brings is told with the commits that made it."""
    repository, after = worlds.past.repository, worlds.at(commit.sha)
    base = repository.answer("merge-base", "--octopus", *commit.parents)
    base = next(iter(_baselines(worlds, after, base)), None)
    made = [_sure(worlds.at(base), worlds.at(parent)) for parent in parents]
    found = [_sure(worlds.at(parent), after) for parent in parents]
    old_names = {(c.kind, c.name): c.renamed_from for side in made for c in side if c.renamed_from}

    def is_in(changes: list[WorldChange]) -> Callable[[WorldChange, str], bool]:
        keys = _keys(changes)
        return lambda c, fact: any((c.kind, n, fact) in keys for n in (c.name, old_names.get((c.kind, c.name))))

    has_made, differs = list(map(is_in, made)), list(map(is_in, found))
    # With no lines of its own, a merge that differs from every parent only combines them.
    has_own_lines = bool(repository.run("diff-tree", "--cc", "--no-commit-id", commit.sha, "--", *worlds.pathspecs))

    def is_own(side: int, change: WorldChange, fact: str) -> bool:
        others = [other for other in range(len(parents)) if other != side]
        if all(differs[other](change, fact) for other in others):
            return side == 0 and (has_own_lines or not any(made(change, fact) for made in has_made))
        is_undone = has_made[side](change, fact)
        return is_undone or (side == 0 and not any(has_made[other](change, fact) for other in others))

    for side, parent in enumerate(parents):
        step.changes += [(change, parent) for change in _only(found[side], partial(is_own, side))]
    if all(broken_in(after) - broken_in(worlds.at(parent)) for parent in parents):
        step.notes += _gaps(worlds.at(parents[0]), after)
