"""Adding up shares without losing a digit, and comparing the result with the engine's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Any

_DIGITS = 200
# Engines add floats in any order. Postgres adds a `real` in single precision, and rounds an average to 16 digits.
_TOLERANCE = 1e-9
SINGLE_PRECISION = 1e-5


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal)


def can_add(values: Sequence[Any]) -> bool:
    return all(value is None or is_number(value) or isinstance(value, timedelta) for value in values)


def added(values: Sequence[Any]) -> Any:
    """As SUM does: None when there is nothing but None."""
    if not (present := [value for value in values if value is not None]):
        return None
    if any(isinstance(value, float) for value in present):
        floats = list(map(float, present))
        return math.fsum(floats) if all(map(math.isfinite, floats)) else sum(floats)
    with localcontext(prec=_DIGITS):
        return sum(present[1:], present[0] + present[0] * 0)


def scaled(value: Any, weight: Fraction) -> Any:
    if value is None or weight == 1:
        return value
    if isinstance(value, Decimal) or (isinstance(value, int) and weight.denominator > 1):
        return Decimal(value) * weight.numerator / weight.denominator
    return value * weight.numerator if weight.denominator == 1 else value * weight.numerator / weight.denominator


def same(one: Any, other: Any, addends: Sequence[Any] = (), tolerance: float = _TOLERANCE) -> bool:
    """Exactly, unless one is a float or has as many digits as a quotient. `addends` give the size of the error."""
    if one == other or (one != one and other != other):
        return True
    if isinstance(one, timedelta) and isinstance(other, timedelta):
        return abs(one - other) <= timedelta(microseconds=1)
    if not (is_number(one) and is_number(other) and any(map(_is_inexact, (one, other)))):
        return False
    size = sum(abs(float(value)) for value in addends if is_number(value))
    margin = tolerance * size / 1000 if math.isfinite(size) else 0
    return math.isclose(one, other, rel_tol=tolerance, abs_tol=margin)


def _is_inexact(value: Any) -> bool:
    exponent = value.as_tuple().exponent if isinstance(value, Decimal) else 0
    return isinstance(value, float) or (isinstance(exponent, int) and exponent < -12)
