"""Passes the conditions on a step's rows down to its inputs, as far as that cannot change the rows that meet them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from konstruct.core.sql.provenance.formulas import Formula, Ref, among, bare
from konstruct.core.sql.provenance.steps import Select, Stack, Step


@dataclass
class Lowered:
    """Conditions on a SELECT's outputs, over its inputs."""

    passed: list[Formula] = field(default_factory=list)  # may be applied before anything else
    held: list[Formula] = field(default_factory=list)  # would change what a window or a LIMIT sees
    is_complete: bool = True  # False if one is on an aggregate or a window's own value
    partition: list[Formula] = field(default_factory=list)  # what the held ones may be widened to


def lowered(select: Select, conditions: Sequence[Formula], wanted: Collection[str], *, is_careful: bool) -> Lowered:
    partitions = [*select.partitions, *(each for name in wanted for each in select.outputs[name].partitions)]
    shared = frozenset.intersection(*partitions) if partitions else None
    found, fixed = Lowered(), set()
    for condition in conditions:
        formulas = [select.outputs[ref.column].formula for ref in condition.refs]
        below = restated(select, condition)
        if below is None or (is_careful and not below.is_safe):
            found.is_complete = False
        elif shared is None or all(each is not None and (each in shared or not each.refs) for each in formulas):
            found.passed.append(below)
            fixed.update(formulas)
        else:
            found.held.append(below)
    if found.held and shared and not shared <= fixed:
        found.partition = sorted((key for key in shared if key.refs and (key.is_safe or not is_careful)), key=repr)
    found.passed += [each for each in select.correlations if not is_careful]
    return found


def restated(select: Select, formula: Formula) -> Formula | None:
    """A formula over a SELECT's outputs, over its inputs."""
    return formula.through(lambda ref: select.outputs[ref.column].formula)


def input_for(select: Select, formula: Formula) -> int | None:
    """The input that can be filtered by this condition before it is joined."""
    place = formula.input
    if place is None or select.inputs[place].step is None or select.inputs[place].is_asof:
        return None
    return place if formula.is_strict or not select.is_optional(place) else None


def in_branch(branch: dict[str, Formula], formula: Formula) -> Formula | None:
    return formula.through(lambda ref: branch[ref.column])


def passed_down(step: Step, formulas: Sequence[Formula]) -> dict[int, list[Formula]]:
    """Formulas over a step's outputs, over the one input that they all come from, or over each branch of a union."""
    if isinstance(step, Stack):
        lists = [[in_branch(branch, formula) for formula in formulas] for branch in step.branches]
        return {place: [each.on_outputs() for each in below if each] for place, below in enumerate(lists)}
    if not isinstance(step, Select):
        return {}
    below = [each for formula in formulas if (each := restated(step, formula))]
    places = {input_for(step, each) for each in below if each.refs}
    if len(below) < len(formulas) or len(places) != 1 or (place := places.pop()) is None:
        return {}
    # A constant has its value in a row that lacks the input, too.
    if step.is_optional(place) and not all(each.refs for each in below):
        return {}
    return {place: [each.on_outputs() for each in below]}


def can_drop(step: Step) -> bool:
    """Whether it, or a step before it, has a filter or a join."""
    if isinstance(step, Select) and (step.where or step.having or step.chooses or len(step.inputs) > 1):
        return True
    return any(can_drop(each.step) for each in step.inputs if each.step)


class Router:
    """Gives each input its own conditions, and the keys of the inputs that it is joined to."""

    def __init__(self, select: Select, *, is_careful: bool) -> None:
        self.select, self.is_careful = select, is_careful
        self.direct: dict[int, list[Formula]] = {}
        self.constants: list[Formula] = []
        self.unplaced: list[Formula] = []
        self.may_miss = False  # whether an input was narrowed by rows that a filter had already thinned
        self.required = {place for place in range(len(select.inputs)) if not select.is_optional(place)}

    def add(self, condition: Formula) -> None:
        if not condition.refs:
            self.constants.append(condition)
        elif (place := input_for(self.select, condition)) is not None:
            self.direct.setdefault(place, []).append(condition.on_outputs())
            self._require(place)
        elif split := self._split(condition):
            for each in split:
                self.direct.setdefault(each.refs[0].input, []).append(each.on_outputs())
        else:
            self.unplaced.append(condition)

    def _split(self, condition: Formula) -> list[Formula]:
        """A condition on the merged key of a full join, for each side."""
        parts = condition.parts

        def is_bare(at: int) -> bool:
            return all(part in ("(", "cast(") for part in parts[:at])

        for merged, refs in self.select.merged.items():
            size = len(merged.parts)
            at = next((at for at in range(len(parts)) if parts[at : at + size] == merged.parts), None)
            is_plain = all(each.is_linked and not each.is_asof for each in self.select.inputs)
            if at is not None and is_plain and condition.refs == refs and condition.rejects_null and is_bare(at):
                return [Formula((*parts[:at], ref, *parts[at + size :]), True, True, True) for ref in refs]
        return []

    def _require(self, place: int) -> None:
        """A row that has the right side of a left join has what that matched."""
        self.required.add(place)
        for equality in self.select.equalities:
            if equality.join == place and self.select.inputs[place].kind in ("inner", "left"):
                for side in equality.sides:
                    if side.is_strict and side.input is not None and side.input not in self.required:
                        self._require(side.input)

    def keys(self, place: int, other: int) -> list[tuple[Formula, Formula]]:
        """Pairs of formulas, by which the input `place` can be cut down to the rows that match those of `other`."""
        select, pairs = self.select, []
        for equality in select.equalities:
            for ours, theirs in (equality.sides, equality.sides[::-1]):
                join = equality.join
                if (ours.input, theirs.input) != (place, other) or join not in (None, max(place, other)):
                    continue
                if any(
                    not side.is_strict and select.is_optional(at, join) for side, at in ((ours, place), (theirs, other))
                ):
                    continue
                if select.inputs[place].is_asof and join != place:
                    continue
                kept = () if join is None else ("right", "full") if place == join else ("left", "full", "anti")
                is_kept = join is not None and select.inputs[join].kind in kept
                if not select.inputs[other].is_visible or (is_kept and other not in self.required):
                    continue
                if not self.is_careful or (ours.is_safe and theirs.is_safe):
                    pairs.append((ours.on_outputs(), theirs.on_outputs()))
        return pairs

    def anchor(self) -> tuple[int, list[Formula]] | None:
        """An input that every row has, and its formulas by which the unplaced conditions can be put to it."""
        select = self.select
        for place, each in enumerate(select.inputs):
            if each.is_linked and not each.is_asof and not select.is_optional(place):
                own = [Formula.of(ref) for condition in self.unplaced for ref in condition.refs if ref.input == place]
                joins = [side for e in select.equalities for side in e.sides if side.input == place and side.is_safe]
                if own or joins:
                    return place, list(dict.fromkeys(own + joins))
        return None

    def route(self, values_of: Callable[[int, list[Formula]], str]) -> Iterator[tuple[int, list[Formula]]]:
        """Each input with its conditions. By the time of the next, `values_of` must know the rows of this one."""
        waiting = [place for place, each in enumerate(self.select.inputs) if each.step is not None]
        narrowed: list[int] = []
        while waiting:
            joined = [place for place in waiting if any(self.keys(place, other) for other in narrowed)]
            place = (joined or [place for place in waiting if place in self.direct] or waiting)[0]
            waiting.remove(place)
            conditions = self._looking_ahead(place, waiting)
            for other in narrowed:
                conditions += self._matching(place, other, partial(values_of, other))
            narrowed += [place] if conditions else []
            yield place, conditions + self.constants

    def _looking_ahead(self, place: int, waiting: list[int]) -> list[Formula]:
        """Its own conditions, and that it joins to rows that meet those on the inputs that are still to come."""
        conditions = list(self.direct.get(place, []))
        for other in waiting:
            rest, step = [each for each in waiting if each != other], self.select.inputs[other].step
            if step and self.keys(place, other) and (ahead := self._looking_ahead(other, rest)):
                conditions += self._matching(place, other, partial(self._unfiltered, step, ahead))
        return conditions

    def _unfiltered(self, step: Step, conditions: list[Formula], formulas: list[Formula]) -> str:
        """Plain SQL for join keys, from before any filter, so that the rows that one drops are still found."""
        both, count = [*conditions, *formulas], len(conditions)
        if not self.is_careful and (inputs := passed_down(step, both)):
            steps = [(step.inputs[place].step, below) for place, below in inputs.items()]
            return " union all ".join(self._unfiltered(each, b[:count], b[count:]) for each, b in steps if each)
        self.may_miss = self.may_miss or can_drop(step)
        return f"select {listed(formulas)} from {step.name} as t where {all_of(conditions, bare)}"

    def _matching(self, place: int, other: int, values: Callable[[list[Formula]], str]) -> list[Formula]:
        # Each key on its own as well, since only some of them may reach the next step down.
        pairs = self.keys(place, other)
        groups = [[pair] for pair in pairs] + ([pairs] if len(pairs) > 1 else [])
        return [among([ours for ours, _ in group], values([theirs for _, theirs in group])) for group in groups]


def all_of(conditions: Sequence[Formula], spell: Callable[[Ref], str]) -> str:
    return " and ".join(f"({condition.sql(spell)})" for condition in conditions) or "true"


def listed(formulas: Sequence[Formula], spell: Callable[[Ref], str] = bare) -> str:
    return ", ".join(f"{formula.sql(spell)} as k{place}" for place, formula in enumerate(formulas))
