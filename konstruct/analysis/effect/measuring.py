"""The one statement that runs two versions and compares them, so that both see the same rows and the same clock.

Only counts and sums leave the warehouse, and `_with_totals` is the one place where a sum enters a result.
`compare` masks the sensitive ones once it has weighed them against noise.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from konstruct.analysis.effect.pairing import Output, Pairing
from konstruct.analysis.effect.results import ColumnEffect, Effect
from konstruct.analysis.effect.versions import Version, ctes_of
from konstruct.sandbox import Sandbox

_BOTH = "konstruct_both"  # the rows of both versions; `side` is 0 before and 1 after


class KeyRepeats(Exception):
    def __init__(self, before: int, after: int) -> None:
        self.before, self.after = before, after  # the keys that each version has more than once


def measure(
    sandbox: Sandbox, before: Version | None, after: Version | None, pairs: Sequence[Pairing], key: Sequence[Pairing]
) -> Effect:
    """With a column for each pair, in their order. Raises KeyRepeats if there is a key and it is not unique."""
    shared = {n: pair for n, pair in enumerate(pairs) if pair.is_shared}
    sides = [(side, version) for side, version in enumerate((before, after)) if version]
    rows = " union all ".join(_side(side, version, pairs, sandbox.engine) for side, version in sides)
    ctes = [*ctes_of(*(version for _, version in sides)), f"{_BOTH} as materialized ({rows})"]
    ctes.append(f"konstruct_totals as ({_totals(pairs)})")
    parts = ["konstruct_totals"]
    if key:
        parts.append(f"({_by_key(shared, [pairs.index(pair) for pair in key])}) as keyed")
    elif shared:
        values = {str(n): _grouped(n, pair, sandbox.engine) for n, pair in shared.items()}
        parts += [_unmatched(name, value) for name, value in (values | {"rows": ", ".join(values.values())}).items()]
    result = sandbox.query(f"with {', '.join(ctes)} select * from {' cross join '.join(parts)}")
    found = {column.name: value for column, value in zip(result.columns, result.rows[0], strict=True)}

    def count(name: str) -> int | None:
        return int(found[name] or 0) if name in found else None

    if count("repeats_0") or count("repeats_1"):
        raise KeyRepeats(found["repeats_0"], found["repeats_1"])
    effect = Effect(count("rows_0") if before else None, count("rows_1") if after else None, key=[k.name for k in key])
    effect.lost, effect.gained = count("lost"), count("gained")
    effect.only_before, effect.only_after = count("only_0_rows"), count("only_1_rows")
    for n, pair in enumerate(pairs):
        column = _described(pair)
        column.only_before, column.only_after = count(f"only_0_{n}"), count(f"only_1_{n}")
        if key and pair.is_shared:
            column.matched, column.changed = count("matched"), count(f"changed_{n}")
        is_unmoved = pair.is_shared and not column.moved and not effect.lost and not effect.gained
        effect.columns.append(_with_totals(column, pair, [found.get(f"{x}_{n}") for x in _TOTALS], is_unmoved))
    return effect


def _described(pair: Pairing) -> ColumnEffect:
    was, now = pair.columns[0], pair.columns[-1]
    column = ColumnEffect(pair.name, status="kept" if pair.is_shared else "added" if pair.after else "removed")
    column.renamed_from = was.name if was.name != now.name else None
    if pair.changes_kind:
        column.type_before, column.type_after = was.type.lower(), now.type.lower()
    return column


_TOTALS = ("sum_0", "sum_1", "size")


def _with_totals(column: ColumnEffect, pair: Pairing, found: list[Any], is_unmoved: bool) -> ColumnEffect:
    *totals, size = found
    if not all(math.isfinite(total) for total in totals if total is not None):
        return column
    noise = float(size or 0) * 10.0**-pair.digits if pair.digits else 0
    # One row in a million may change by less than a float's noise in the sum, and then only the rows tell.
    was, now = (None if total is None else float(total) if abs(total) > noise else 0.0 for total in totals)
    if was is not None and now is not None and (is_unmoved or abs(now - was) <= noise):
        now = was
    column.total_before, column.total_after = was, now
    return column


def _side(side: int, version: Version, pairs: Sequence[Pairing], engine: str) -> str:
    """`v3` is the fourth pair as it is compared. If only one side is a number, that number is `n3`."""
    outputs, width = [f"{side} as side"], 0
    for n, pair in enumerate(pairs):
        own = (pair.before, pair.after)[side]
        width = max(width, own.place + 1) if own else width
        if pair.is_shared or pair.is_number:
            outputs.append(f"{pair.value(own, engine) if own else 'null'} as v{n}")
        if _summed(n, pair) == f"n{n}":
            outputs.append(f"{_number(own)} as n{n}")
    places = f"({', '.join(f'c{place}' for place in range(width))})" if width else ""
    return f"select {', '.join(outputs)} from {version.name} as version{places}"


def _number(output: Output | None) -> str:
    return f"cast({f'c{output.place}' if output and output.column.is_number else 'null'} as float8)"


def _summed(n: int, pair: Pairing) -> str | None:
    return f"v{n}" if pair.is_number else f"n{n}" if any(column.is_number for column in pair.columns) else None


def _totals(pairs: Sequence[Pairing]) -> str:
    outputs = [f"count(case when side = {side} then 1 end) as rows_{side}" for side in (0, 1)]
    for n, pair in enumerate(pairs):
        if value := _summed(n, pair):
            outputs += [f"sum(case when side = {side} then {value} end) as sum_{side}_{n}" for side in (0, 1)]
        if pair.digits:
            # What is left of `0.1 + 0.2 - 0.3` is nothing, but a column of very small numbers keeps its own scale.
            outputs.append(f"1e-15 + 1e-9 * least(1, max(abs({value}))) as nothing_{n}")
            outputs.append(f"sum(abs({value})) as size_{n}")
    return f"select {', '.join(outputs)} from {_BOTH}"


def _by_key(shared: dict[int, Pairing], key: list[int]) -> str:
    """GROUP BY takes NULL for a key like any other, which a join does not."""
    inner = [f"count(case when side = {side} then 1 end) as in_{side}" for side in (0, 1)]
    counts = {"repeats_0": "in_0 > 1", "repeats_1": "in_1 > 1", "lost": "in_1 = 0", "gained": "in_0 = 0"}
    counts["matched"] = "in_0 = in_1"
    for n, pair in shared.items():
        if n in key:
            counts[f"changed_{n}"] = "false"
            continue
        inner += [f"max(case when side = {side} then v{n} end) as v{n}_{side}" for side in (0, 1)]
        was, now = f"v{n}_0", f"v{n}_1"
        counts[f"changed_{n}"] = f"in_0 = in_1 and {was} is distinct from {now}"
        if pair.digits:
            room = f"1e-{pair.digits} * greatest(abs({was}), abs({now})) + {_nothing(n)}"
            counts[f"changed_{n}"] += (
                f" and not coalesce(abs({was} - {now}) < {room} and {_is_finite(was, now)}, false)"
            )
    outer = ", ".join(f"count(case when {condition} then 1 end) as {name}" for name, condition in counts.items())
    groups = ", ".join(f"v{n}" for n in key)
    return f"select {outer} from (select {', '.join(inner)} from {_BOTH} group by {groups}) as keys"


def _is_finite(*values: str) -> str:
    """NaN is greater than any number in both engines."""
    return " and ".join(f"abs({value}) < cast('infinity' as float8)" for value in values)


def _nothing(n: int) -> str:
    return f"(select nothing_{n} from konstruct_totals)"


def _grouped(n: int, pair: Pairing, engine: str) -> str:
    """With no key there is no partner to be close to, so a float is rounded."""
    if not pair.digits:
        return f"v{n}"
    places = min(pair.digits, 11) - 1
    text = f"to_char(v{n}, '9.{'9' * places}EEEE')" if engine == "postgres" else f"printf('%.{places}e', v{n})"
    small = f"abs(v{n}) < {_nothing(n)}"
    return f"case when {small} then '0' when {_is_finite(f'v{n}')} then {text} else cast(v{n} as text) end"


def _unmatched(name: str, groups: str) -> str:
    """How many of these values each side has that the other lacks, with repeats."""
    outputs = f"sum(greatest(-more, 0)) as only_0_{name}, sum(greatest(more, 0)) as only_1_{name}"
    return f"(select {outputs} from (select sum(2 * side - 1) as more from {_BOTH} group by {groups}) as g) as u_{name}"
