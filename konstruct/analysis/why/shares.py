"""Splits a value among the rows that go into it, and checks that the shares add up."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from konstruct.analysis.why import arithmetic
from konstruct.analysis.why.following import Cell, Follower, Member, Total, Weights
from konstruct.analysis.why.slices import Link, Slice

_ADDITIVE = ("SUM", "COUNT")


@dataclass
class Recomputed:
    of: Total
    members: list[Member]
    is_decomposable: bool
    count: int
    total: Any = None
    addends: Any = None
    agrees: bool | None = None  # with the engine's own value


@dataclass
class Share:
    """An input row of the computing step, or a value that is read without an aggregate."""

    slice: Slice
    links: tuple[Link, ...] = ()
    cell: Cell | None = None
    values: dict[int, Any] = field(default_factory=dict)  # by the place of the total
    is_chosen: bool = False
    share: Any = None


@dataclass
class Split:
    totals: list[Recomputed]
    shares: list[Share]
    adds_up: bool  # whether each `share` is a share of the value itself


def split(follower: Follower, weights: Weights, value: Any) -> Split:
    totals = [_recomputed(follower, part) for part in weights if isinstance(part, Total)]
    shares: dict[object, Share] = {}
    for place, total in enumerate(totals):
        seen: dict[tuple[Link, ...], int] = {}
        for member in total.members:
            # A table function makes several rows with the same links.
            seen[member.links] = seen.get(member.links, 0) + 1
            key = total.of.slice, member.links, seen[member.links]
            share = shares.setdefault(key, Share(total.of.slice, member.links))
            share.values[place] = member.addend
            if total.of.call.function in ("MIN", "MAX") and total.is_decomposable and member.addend is not None:
                share.is_chosen = share.is_chosen or member.addend == total.total
    cells = [Share(part.slice, cell=part) for part in weights if isinstance(part, Cell) and part.row is not None]
    result = Split(totals, [*shares.values(), *cells], adds_up=False)
    result.adds_up = bool(totals) and _share_out(follower, result, weights, value)
    result.shares.sort(key=lambda share: rank(share, totals))
    return result


def _recomputed(follower: Follower, total: Total) -> Recomputed:
    members, function = follower.members(total), total.call.function
    addends, engines = [member.addend for member in members], follower.value(total)
    count = sum(addend is not None for addend in addends)
    is_extreme = function in ("MIN", "MAX")
    found = Recomputed(
        total, members, total.call.is_decomposable and (is_extreme or arithmetic.can_add(addends)), count
    )
    if not found.is_decomposable:
        return found
    if is_extreme:
        # Only the engine knows how its text sorts.
        found.total = next(
            (each for each in addends if each is not None and arithmetic.same(each, engines, (), 0)), None
        )
    elif function == "COUNT":
        found.total = found.count = sum(addends)
    elif function == "AVG":
        found.addends = arithmetic.added(addends)
        found.total = arithmetic.scaled(found.addends, Fraction(1, count or 1))
        found.total = float(found.total) if isinstance(engines, float) and count else found.total
    else:
        found.total = arithmetic.added(addends)
    found.agrees = total.row is None or _same(found.total, engines, addends, total.slice)
    return found


def _same(ours: Any, theirs: Any, addends: list[Any], found: Slice) -> bool:
    if any(column.type.lower() in ("real", "float", "real[]", "float[]") for column in found.copy.columns):
        return arithmetic.same(ours, theirs, addends, arithmetic.SINGLE_PRECISION)
    return arithmetic.same(ours, theirs, addends)


def _share_out(follower: Follower, result: Split, weights: Weights, value: Any) -> bool:
    """Gives each row its share of the value itself, if that is a weighted sum and the shares do add up to it."""
    factors = {}
    usable = {place: total for place, total in enumerate(result.totals) if total.is_decomposable}
    for place, total in usable.items():
        weight, function = weights[total.of], total.of.call.function
        # Such as GREATEST(total, 0), on a row where it is the total.
        weight = Fraction(1) if weight is None and len(usable) == 1 else weight
        if weight is None or function not in (*_ADDITIVE, "AVG"):
            return False
        factors[place] = weight / (total.count or 1) if function == "AVG" else weight
    # Any other total may only be a fallback that this row does not take.
    if not usable or any(weights[total.of] is not None for total in result.totals if not total.is_decomposable):
        return False
    amounts = []
    for share in result.shares:
        pairs = [(addend, factors[place]) for place, addend in share.values.items() if place in factors]
        if share.cell and (weight := weights[share.cell]) is not None:
            pairs = [(follower.value(share.cell), weight)]
        if not arithmetic.can_add([addend for addend, _ in pairs]):
            return False
        amounts.append(arithmetic.added([arithmetic.scaled(addend, factor) for addend, factor in pairs]))
    whole = arithmetic.added(amounts)
    if not (_same(whole, value, amounts, result.totals[0].of.slice) or (whole is None and value == 0)):
        return False
    for share, amount in zip(result.shares, amounts, strict=True):
        share.share = float(amount) if isinstance(value, float) and amount is not None else amount
    return True


def rank(share: Share, totals: list[Recomputed]) -> tuple[bool, bool, float]:
    """The row that holds a MIN or MAX first, then the largest share, whichever its sign."""
    place, addend = next(iter(share.values.items()), (0, None))
    amount: Any = addend if share.share is None else share.share
    if not (arithmetic.is_number(amount) and amount == amount and totals and totals[place].is_decomposable):
        return not share.is_chosen, amount is None, 0
    function = totals[place].of.call.function
    size = float(amount) if function == "MIN" else -float(amount) if function == "MAX" else -abs(float(amount))
    return not share.is_chosen, False, size


def finer(follower: Follower, total: Recomputed, share: Share, place: int) -> list[tuple[Share, Total | None]]:
    """The shares of one addend that is itself a sum. Nothing unless they add up to it."""
    call, addend = total.of.call, share.values.get(place)
    if (
        len(share.links) != 1
        or not arithmetic.is_number(addend)
        or not all(isinstance(t.of, tuple) for t in call.addends)
    ):
        return []
    weights = follower.parts(share.slice, None, share.links[0], call.addends)
    if any(isinstance(part, Total) and (part.call.frame or part.call.function not in _ADDITIVE) for part in weights):
        return []
    inner = split(follower, weights, addend)
    if not inner.adds_up:
        return []
    found: list[tuple[Share, Total | None]] = []
    for each in inner.shares:
        first = next(iter(each.values), None)
        deeper = (
            finer(follower, inner.totals[first], each, first) if first is not None and len(each.values) == 1 else []
        )
        if deeper and first is not None and each.values[first]:
            ratio = Fraction(each.share) / Fraction(each.values[first])
            for part, _ in deeper:
                part.share = arithmetic.scaled(part.share, ratio)
            found += deeper
        else:
            found.append((each, None if first is None else inner.totals[first].of))
    return found
