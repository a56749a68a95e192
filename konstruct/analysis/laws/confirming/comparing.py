"""Whether a total equals a sum of others, day by day."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from konstruct.analysis.laws.confirming.scanning import Days, Number
from konstruct.analysis.laws.records import NO_DAY, Failure

_FAILURES_KEPT = 5
_STEADY_DIGITS = 11  # of a float total; those after them depend on the order in which threads added it up


@dataclass
class Comparison:
    held: int = 0
    failed: list[str] = field(default_factory=list)  # the days, in order
    failures: list[Failure] = field(default_factory=list)  # for the first of them
    not_finite: int = 0  # days with the same NaN or infinity on both sides, which hides any difference
    has_rows: bool = False  # whether a source has a value on any day


def as_decimal(factor: float) -> Fraction | None:
    """The decimal that a factor such as 0.01 stands for. None for one such as a third, which a warehouse rounds."""
    short = f"{factor:.12g}"
    return Fraction(short) if math.isclose(float(short), factor, rel_tol=5e-16) else None


def compare(actual: Days, terms: Sequence[tuple[float, Days]], tolerance: float | None) -> Comparison:
    """With no tolerance, exactly. A side that lacks a day has a total of 0 there."""
    result = Comparison(has_rows=any(days for _, days in terms))
    if len(terms) == 1 and terms[0][0] == 1 and tolerance is None and _plainly_equal(actual, terms[0][1]):
        result.held = len(actual)
        return result
    factors = [as_decimal(factor) or Fraction(factor) for factor, _ in terms]
    for day in sorted(set(actual).union(*(days for _, days in terms)), key=lambda day: (day == NO_DAY, day)):
        own, own_size = actual.get(day, (0, 0.0))
        parts = [(factor, *days[day]) for factor, (_, days) in zip(factors, terms, strict=True) if day in days]
        if not (_is_finite(own) and all(_is_finite(value) for _, value, _ in parts)):
            got, due = float(own), sum(float(factor) * float(value) for factor, value, _ in parts)
            if got == due or (math.isnan(got) and math.isnan(due)):
                result.not_finite += 1
                continue
            failure = Failure(day, float(due), got, got - due)
        else:
            expected = sum((factor * Fraction(value) for factor, value, _ in parts), Fraction())
            difference = Fraction(own) - expected
            size = max(own_size, sum(abs(float(factor)) * size for factor, _, size in parts))
            if difference == 0 or (
                tolerance is not None and math.isfinite(size) and abs(difference) <= tolerance * size
            ):
                result.held += 1
                continue
            figures = [_as_float(figure) for figure in (expected, Fraction(own), difference)]
            failure = Failure(day, *(figures if tolerance is None else [_steady(figure, size) for figure in figures]))
        result.failed.append(day)
        result.failures += [failure][: _FAILURES_KEPT - len(result.failures)]
    return result


def _plainly_equal(actual: Days, expected: Days) -> bool:
    """Most laws are of this kind, and fractions are slow."""
    return actual == expected and all(_is_finite(value) for value, _ in actual.values())


def _is_finite(value: Number) -> bool:
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, int) or value.is_finite()


def _as_float(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def _steady(value: float, size: float) -> float:
    return round(value, _STEADY_DIGITS - math.ceil(math.log10(size))) + 0.0 if 0 < size < math.inf else value
