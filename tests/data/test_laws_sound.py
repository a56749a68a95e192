"""Laws of random models, judged by DuckDB on random data that passes the declared tests."""

import random
import re
from dataclasses import replace

import duckdb
import pytest

from konstruct.analysis.laws.records import Law

# Every relation has these, so that any model can read any other.
KEYS, AMOUNTS = ("k1", "k2"), ("amount", "cost")
COLUMNS = (*KEYS, "sold_on", *AMOUNTS)
SEEDS = ("a", "b", "c")
SLIPS = [
    (r"\.amount", ".cost"),
    (r"\.cost", ".amount"),
    (r"\.k1(?= = )", ".k2"),
    ("left join", "inner join"),
    ("inner join", "left join"),
    (" as k2", " + 1 as k2"),
    (" as k1", " % 3 as k1"),
    (r"@[bc]\b", "@a"),
]


def seed_rows(rng, unique, present, parents):
    """With every NULL, duplicate and orphan that the tests allow."""
    size = rng.choice([0, 3, 6, 6, 6])
    columns = {"sold_on": rng.choices(["2026-01-01", "2026-01-02", None], k=size)}
    for name in (*KEYS, *AMOUNTS):
        pool = parents.get(name, range(7) if name in KEYS else range(-9, 99))
        values = rng.sample(pool, min(size, len(pool))) if name in unique else rng.choices(pool or [None], k=size)
        values += [None] * (size - len(values))
        columns[name] = [None if name not in present and rng.random() < 0.2 else value for value in values]
    rows = zip(*(columns[name] for name in COLUMNS), strict=True)
    return [row for row in rows if all(row[COLUMNS.index(name)] is not None for name in present)]


def value(rng, sides):
    x, y = (f"{rng.choice(sides)}.{rng.choice(AMOUNTS)}" for _ in "xy")
    forms = [f"{x} + {y}", f"{x} - coalesce({y}, 0)", f"coalesce({x}, 0)", f"coalesce({x}, {y})", f"coalesce({x}, 5)"]
    forms += [
        f"{x} / 4",
        f"-{x} * 2",
        f"{x} + 1",
        f"{x} // 4",
        f"cast({x} as int)",
        f"round({x}, 1)",
        f"nullif({x}, 0)",
    ]
    forms += [f"case when {condition(rng, sides)} then {x} else {rng.choice([0, 1, 'null', y])} end", "1"]
    forms += [
        f"{x} * case when {condition(rng, sides)} then {rng.choice([1, -2])} else {rng.choice([0, 3, 'null'])} end"
    ]
    return x if rng.random() < 0.6 else rng.choice(forms)


def condition(rng, sides):
    x, y = (f"{rng.choice(sides)}.{rng.choice(KEYS + AMOUNTS)}" for _ in "xy")
    return rng.choice([f"{x} > 2", f"{x} is not null", f"{x} is null", f"{x} <> {y}", f"({x} in (1, 2) or {y} < 4)"])


def query(rng, relations, depth=0):
    def relation():
        is_nested = depth < 2 and rng.random() < 0.2
        return (
            f"({query(rng, relations, depth + 1)})" if is_nested else f"@{rng.choice(rng.choice([SEEDS, relations]))}"
        )

    sides, tables = ["t"], f"{relation()} t"
    for alias in "uv"[: rng.choice([0, 0, 1, 1, 2])]:
        on = f"{alias}.{rng.choice(['k1', 'k1', 'k1', 'k2'])} = {rng.choice(sides)}.{rng.choice(KEYS)}"
        sides.append(alias)
        on += f" and {condition(rng, sides)}" if rng.random() < 0.15 else ""
        tables += f" {rng.choice(['left', 'left', 'left', 'inner', 'inner', 'right', 'full'])} join {relation()} {alias} on {on}"
    tables += f" where {condition(rng, sides)}" if rng.random() < 0.25 else ""
    plain = [f"{rng.choice(['t', *sides])}.{name}" for name in COLUMNS[:3]]
    measures, ending = [value(rng, ["t", "t", *sides]) for _ in AMOUNTS], ""
    shape = rng.choice(["plain"] * 4 + ["grouped"] * 3 + ["distinct", "first", "union", "union"])
    if shape == "grouped":
        calls = ["sum({})"] * 4 + ["count({})", "count(*)", "max({})", "coalesce(sum({}), 0)", "sum(distinct {})"]
        calls += [f"sum({{}}) filter (where {condition(rng, sides)})", "sum({}) + count(*)"]
        measures, kept = [rng.choice(calls).format(measure) for measure in measures], rng.randint(1, 3)
        plain[kept:] = [f"min({column})" for column in plain[kept:]]
        ending = f" group by {', '.join(plain[:kept])}" + rng.choice(["", "", "", " having count(*) > 1"])
    elif shape == "first":
        ending = f" qualify row_number() over (partition by {rng.choice(plain)} order by {', '.join(measures)}) = 1"
    elif shape == "union" and depth < 2:
        ending = f" union {rng.choice(['all', 'all', 'all', ''])} ({query(rng, relations, depth + 1)})"
    selected = ", ".join(f"{formula} as {name}" for formula, name in zip(plain + measures, COLUMNS, strict=True))
    return f"select {'distinct ' * (shape == 'distinct')}{selected} from {tables}{ending}"


def totals(connection, table, op, column, day, where, factor=1):
    total = f"{op}({column})" if column else "count(*)"
    rows = connection.execute(f"select {day or 'null'}, {total} from {table} where {where or 'true'} group by all")
    return [(key, float(amount or 0) * factor) for key, amount in rows.fetchall()]


def gaps(connection, law: Law):
    """By day, the law's left side less its right."""
    found = {}
    parts = totals(connection, law.label, "sum", law.column, law.partition, None)
    for t in law.terms:
        parts += totals(connection, t.source_label, t.op, t.source_column, t.partition, t.filter, -t.factor)
    for day, amount in parts:
        found[day] = found.get(day, 0) + amount
    return {day: gap for day, gap in found.items() if abs(gap) > 1e-6}


def random_tests(rng):
    """For each seed: its unique columns, those that are never NULL, and the seed that each key refers to."""
    return {
        name: (
            {key for key, odds in zip(KEYS, (0.8, 0.2), strict=True) if rng.random() < odds},
            {column for column in KEYS + AMOUNTS if rng.random() < 0.4},
            {key: rng.choice(SEEDS[:n]) for key in KEYS if n and rng.random() < 0.7},
        )
        for n, name in enumerate(SEEDS)
    }


def random_models(rng, count):
    models = {}
    for n in range(count):
        models[f"m{n}"] = query(rng, [*SEEDS, *list(models)[:12]])
    return models


def write(repo, declared, models):
    entries = []
    for name, (unique, present, refers) in declared.items():
        tests = {column: ["unique"] * (column in unique) + ["not_null"] * (column in present) for column in COLUMNS}
        for key, parent in refers.items():
            tests[key].append(f"{{relationships: {{to: \"ref('{parent}')\", field: k1}}}}")
        columns = ", ".join(f"{{name: {column}, data_tests: [{', '.join(own)}]}}" for column, own in tests.items())
        entries.append(f"  - {{name: {name}, columns: [{columns}]}}\n")
        repo.write({f"seeds/{name}.csv": f"{','.join(COLUMNS)}\n1,1,2026-01-01,1,1\n"})
    return repo.write({"seeds/tests.yml": "seeds:\n" + "".join(entries)}).models(**models)


def broken(rng, declared, models, laws):
    """Each law that fails on one of three sets of data, with the SQL that it runs through."""
    for _ in range(3):
        with duckdb.connect(config={"threads": 1}) as connection:
            held = {}
            for name, (unique, present, refers) in declared.items():
                rows = seed_rows(rng, unique, present, {key: held[parent] for key, parent in refers.items()})
                held[name] = sorted({row[0] for row in rows} - {None})
                connection.execute(f"create table {name} (k1 int, k2 int, sold_on date, amount int, cost int)")
                for row in rows:
                    connection.execute(f"insert into {name} values (?, ?, ?, ?, ?)", row)
            for name, sql in models.items():
                connection.execute(f"create table {name} as {sql.replace('@', '')}")
            for law in (law for law in laws if gaps(connection, law)):
                yield law.statement, [models[step.model.removeprefix("model.p.")] for step in law.steps]


@pytest.mark.parametrize("seed", range(3))
def test_every_proposed_law_holds(repo, seed):
    rng = random.Random(seed)
    declared, models = random_tests(rng), random_models(rng, 60)
    laws = [law for law in write(repo, declared, models).project.laws().laws if law.kind != "additivity"]
    assert len(laws) > 20 and any(law.relies_on for law in laws) and any(len(law.terms) > 1 for law in laws)
    assert list(broken(rng, declared, models, laws)) == []


@pytest.mark.parametrize("seed", range(1))
def test_a_change_that_the_gate_passes_breaks_no_law(repo, seed):
    """Each change that passes is committed, so that laws.json falls further and further behind."""
    rng = random.Random(seed)
    declared, models = random_tests(rng), random_models(rng, 16)
    laws = write(repo, declared, models).project.laws()
    laws.laws = [replace(law, status="holds", held=1, checked=1) for law in laws.laws if law.kind != "additivity"]
    laws.write(repo.root / "konstruct-out/laws.json")
    repo.commit()
    verdicts = set()
    for _ in range(12):
        name, tests = rng.choice(rng.choice(laws.laws).steps).model.removeprefix("model.p."), declared
        spots = [(found, new) for old, new in SLIPS for found in re.finditer(old, models[name])]
        found, new = rng.choice(spots)
        edited = models | {name: models[name][: found.start()] + new + models[name][found.end() :]}
        if rng.random() < 0.3:
            table, kind = rng.choice(SEEDS), rng.randrange(3)
            fewer = [type(own)() if n == kind else own for n, own in enumerate(declared[table])]
            edited, tests = models, declared | {table: fewer}
        gate = write(repo, tests, edited).gate()
        verdicts.add(gate.passed)
        if gate.passed and not gate.notices:
            assert list(broken(rng, tests, edited, laws.laws)) == []
            declared, models = tests, edited
            repo.commit()
    assert verdicts == {True, False}
