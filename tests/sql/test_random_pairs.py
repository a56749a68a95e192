"""Konstruct's "same" is never wrong: random queries and their near misses, judged by DuckDB."""

import random
from dataclasses import dataclass, replace

import pytest

from konstruct.core.sql.compare import compare
from tests.sql.warehouse import TABLES, analysed, databases, result

# Each inner list spells one thing in several ways. Neighbouring lists are near misses.
VALUES = [
    ["{x}"], ["{x}"], ["{y}"], ["1"], ["{x} + {y}", "{y} + {x}", "(({x}) + {y})"], ["{x} - {y}"], ["{y} - {x}"],
    ["coalesce({x}, 0)", "ifnull({x}, 0)"],
    ["coalesce({x}, {y})", "case when {x} is null then {y} else {x} end", "if({x} is not null, {x}, {y})"],
    ["case when {x} is null then {x} else {y} end"], ["nullif({x}, 1)", "case when {x} = 1 then null else {x} end"],
    ["case when {x} = 1 then null else {y} end"], ["{x} % 2", "mod({x}, 2)"], ["{{'k': {x}, 'm': {y}}}.k"],
    ["case when {x} = 1 then 2 when {y} = 1 then 3 end", "if({x} = 1, 2, case when {y} = 1 then 3 end)"],
    ["len(substr({x}::text, 1, 1))::int", "length(substring({x}::text, 1, 1))::int"],
    ["({x} = any (select a from v where a > 9))::int"],
    ["case when {x} = 1 then {y} end", "case {x} when 1 then {y} else null end", "if(1 = {x}, {y}, null)"],
    ["case when {x} is null then 1 else 0 end"], ["cast({x} > 1 or {y} > 1 as int)"],
    ["sum({x}) over ()::int"], ["count(*) over (partition by {y})::int", "count(1) over (partition by {y})::int"],
    ["(select max(s.a) from u s where s.b = {x})"], ["(select max(s.a) from u s where s.b = s.a)"],
    ["(select count(*) from t s where s.a < {x})::int"],
]  # fmt: skip
TESTS = [
    ["{x} > 1", "1 < {x}", "not {x} <= 1"], ["{x} >= 1"], ["{x} = {y}", "{y} = {x}", "not {x} <> {y}"],
    ["{x} is null"], ["{x} is not null", "not {x} is null"], ["{x} is not distinct from {y}"],
    ["{x} between 1 and 2", "{x} <= 2 and {x} >= 1"], ["{x} in (1, 3)", "{x} in (3, 1, 3)", "{x} = 1 or {x} = 3"],
    ["{x} not in (1, 3)", "{x} <> 3 and {x} <> 1", "not ({x} = 1 or {x} = 3)"],
    ["{x} not in (1, null)"], ["not ({x} = 1 and {y} = 1)", "{x} <> 1 or {y} <> 1"], ["1 = 1", "true"],
    ["{x} in (select a from v)"], ["{x} not in (select a from v)"],
    ["exists (select 1 from t s where s.b = {x})"], ["not {x} = any (select a from v)"], ["{x} <> any (select a from v)"],
]  # fmt: skip
KINDS = {
    "project": ["select {0} as a, {1} as b, {2} as c from {l} l"],
    "filter": ["select * from {l} l where {test}"],
    "qualify": ["select * from {l} l qualify count(*) over (partition by l.a) > 1"],
    "distinct": ["select distinct * from {l} l", "select a, b, c from {l} l group by all"],
    "group": ["select a, sum(b)::int as b, count(*)::int as c from {l} l group by 1"],
    "kept groups": [
        "select a, sum(b)::int as b, 1 as c from {l} l where a > 0 group by a",
        "select a, sum(b)::int as b, 1 as c from {l} l group by a having a > 0",
    ],
    "rollup": ["select coalesce(a, 9) as a, max(b) as b, 1 as c from {l} l group by rollup (a)"],
    "total": ["select max(a) as a, count(b)::int as b, 1 as c from {l} l"],
    "limit": ["select * from {l} l order by a, b, c limit 3", "select a, b, c from {l} l order by 1, 2, 3 asc limit 3"],
    "join": [
        "select l.a, r.b, {2} as c from {l} l join {r} r on l.a = r.a and {test}",
        "select l.a, r.b, {2} as c from {l} l, {r} r where {test} and r.a = l.a",
    ],
    "left": [
        "select l.a, r.b, {2} as c from {l} l left join {r} r on l.a = r.a and {test}",
        "select l.a, r.b, {2} as c from {r} r right join {l} l on {test} and l.a = r.a",
    ],
    "full": ["select a, r.b, l.c from {l} l full join {r} r using (a)"],
    "anti": ["select * from {l} l anti join {r} r on l.a = r.b"],
    "union all": ["select * from {l} l union all select * from {r} r", "select * from {r} r union all select * from {l} l"],
    "union": ["select * from {l} l union select * from {r} r"],
    "except": ["select * from {l} l except select * from {r} r"],
    "intersect": ["select * from {l} l intersect select * from {r} r"],
}  # fmt: skip
COMMON_KINDS = ["project", "project", "filter", "filter", "left", "left", "join", *KINDS]


@dataclass(frozen=True)
class Step:
    kind: str
    values: tuple  # for each of a, b and c: which of VALUES, and over which two columns
    test: tuple
    other: "Pipeline | None"


@dataclass(frozen=True)
class Pipeline:
    table: str
    steps: tuple


def random_step(rng, depth):
    def pick(choices, own=None):
        return rng.randrange(len(choices)), own or rng.choice("abc"), rng.choice("abc"), rng.choice("lr")

    kind = rng.choice(COMMON_KINDS)
    other = random_pipeline(rng, depth + 1) if "{r}" in KINDS[kind][0] else None
    values = tuple(pick(VALUES) if rng.random() < 0.4 else (0, name, name, "l") for name in "abc")
    return Step(kind, values, pick(TESTS), other)


def random_pipeline(rng, depth=0):
    length = rng.randint(1, 4) if depth == 0 else rng.randint(0, 2) if depth == 1 else 0
    return Pipeline(rng.choice(TABLES[:2]), tuple(random_step(rng, depth) for _ in range(length)))


def near_miss(rng, pipeline):
    """The same steps in another order or on the other side of a join, or with one detail changed."""
    steps = list(pipeline.steps)
    if not steps:
        return replace(pipeline, table=rng.choice(TABLES))
    at = rng.randrange(len(steps))
    step, move = steps[at], rng.choice(["swap", "swap", "sink", "sink", "inner", "detail", "drop", "sides"])
    if move == "swap" and at:
        steps[at - 1 : at + 1] = step, steps[at - 1]
    elif move == "sink" and at and (other := steps[at - 1].other):
        steps[at - 1 : at + 1] = [replace(steps[at - 1], other=replace(other, steps=(*other.steps, step)))]
    elif move == "inner" and step.other:
        steps[at] = replace(step, other=near_miss(rng, step.other))
    elif move == "sides" and step.other:
        turned = replace(step, other=Pipeline(pipeline.table, tuple(steps[:at])))
        return Pipeline(step.other.table, (*step.other.steps, turned, *steps[at + 1 :]))
    elif move == "detail":
        fresh = random_step(rng, 1)
        flipped = (*step.test[:3], "l" if step.test[3] == "r" else "r")
        steps[at] = rng.choice([replace(step, test=flipped), replace(step, values=(*step.values[:2], fresh.values[2]))])
    elif move == "drop":
        del steps[at]
    return replace(pipeline, steps=tuple(steps))


def spelt(rng, pipeline):
    ctes = []

    def build(pipeline):
        source = pipeline.table
        for step in pipeline.steps:
            is_join = step.kind in ("join", "left")

            def text(choices, choice, is_join=is_join):
                number, x, y, side = choice
                return rng.choice(choices[number]).format(x=f"{side if is_join else 'l'}.{x}", y=f"l.{y}")

            # DuckDB takes no subquery in the condition of an outer join.
            test = step.test if step.kind != "left" or step.test[0] < 12 else (0, *step.test[1:])
            values = [text(VALUES, value) for value in step.values]
            other = build(step.other) if step.other else ""
            query = rng.choice(KINDS[step.kind]).format(*values, l=source, r=other, test=f"({text(TESTS, test)})")
            source = f"({query})"
            if rng.random() < 0.5:
                ctes.append(f"c{len(ctes)} as {source}")
                source = f"c{len(ctes) - 1}"
        return source

    final = f"select * from {build(pipeline)} f"
    return f"with {', '.join(ctes)} {final}" if ctes else final


@pytest.fixture(scope="module")
def warehouses():
    return databases(4)


@pytest.mark.parametrize("seed", range(6))
def test_what_is_called_unchanged_gives_the_same_rows(seed, warehouses):
    rng = random.Random(seed)
    same = different = 0
    for _ in range(150):
        pipeline = random_pipeline(rng)
        before, after = spelt(rng, pipeline), spelt(rng, near_miss(rng, pipeline))
        found = compare(analysed(before), analysed(after))
        unchanged = set("abc") - found.columns.keys()
        if found.conditions_added or found.conditions_removed or not unchanged:
            different += 1
            continue
        same += 1
        for connection in warehouses:
            assert result(connection, before, unchanged) == result(connection, after, unchanged), (before, after)
    # Neither verdict is given for everything.
    assert same > 30 and different > 30


def test_another_spelling_is_nearly_always_recognised():
    rng = random.Random(0)
    pipelines = [random_pipeline(rng) for _ in range(300)]
    alarms = [p for p in pipelines if compare(analysed(spelt(rng, p)), analysed(spelt(rng, p)))]
    assert len(alarms) <= 12
