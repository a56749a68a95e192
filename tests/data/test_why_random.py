"""Random chains of models over random data. The engine, run again without some source rows, is the judge."""

import random

from tests.data.why_cases import asking, left_out, load, name_of, rebuilt, write

CHAINS = 14
FILTERS = ["v > 2", "g <> 1", "k is not null", "v + g < 12", "coalesce(g, 0) < 2"]
JOINS = ["join", "left join", "right join", "full join"]


def random_tables(rng):
    def maybe(top):
        return None if rng.random() < 0.12 else rng.randrange(top)

    columns = "id integer, k integer, g integer, v integer"
    return {
        name: (columns, [(n, maybe(4), maybe(3), maybe(20)) for n in range(size)])
        for name, size in (("facts", 16), ("dims", 6))
    }


def random_step(rng, table):
    """Each keeps the columns k, g and v, and keeps a sum of v linear in the rows of `facts`."""
    join, test, on = (
        rng.choice(JOINS),
        rng.choice(FILTERS),
        rng.choice(
            ["a.k = d.k", "a.g = d.g", "a.k = d.k and a.g = d.g", "a.k = d.id and d.v > 4", "a.g < d.g and a.k = d.k"]
        ),
    )
    key = rng.choice(["a.k", "d.k", "coalesce(a.k, d.k)", "coalesce(d.k, 0)", "a.g + d.g"])
    return rng.choice(
        [
            f"select {key} as k, {rng.choice('ad')}.g, a.v from {table} a {join} #dims d on {on}",
            f"select {key} as k, {rng.choice('ad')}.g, a.v from #dims d {join} {table} a on {on}",
            f"select k, a.g, a.v * 2 as v from {table} a {join} #dims d using (k)",
            f"select a.k, e.g, a.v from {table} a {join} #dims d on {on} {rng.choice(JOINS)} #dims e on e.id = d.k",
            f"select k, g, v from {table} a where {rng.choice(FILTERS[1:3] + FILTERS[4:])}",
            f"with c as (select g as k, k as g, v from {table} a) select * from c",
            f"select k, g, sum(v) as v from {table} a group by 1, 2",
            f"select k, g, v from {table} a union all select g, k, -v * 3 from #facts f where {test}",
            f"select k, g, v from {table} a where k in (select k from #dims d)",
        ]
    )


def test_deleting_a_row_takes_away_its_share_and_no_other_row_matters(repo, warehouse, seed=6):
    rng = random.Random(seed)
    tables, chains = random_tables(rng), {}
    for number in range(CHAINS):
        models, table = {f"c{number}_0": f"select k, g, v from #facts f where {rng.choice(FILTERS)}"}, f"c{number}_0"
        for place in range(1, rng.randint(2, 4)):
            models[f"c{number}_{place}"], table = random_step(rng, f"@{table}"), f"c{number}_{place}"
        keys = rng.choice([["k"], ["k", "g"]])
        listed = ", ".join(keys)
        models[f"c{number}"] = f"select {listed}, sum(v) as v from @{table} group by {listed}"
        chains[f"c{number}.v"] = models, keys
    load(warehouse, tables)
    write(repo, {name: sql for models, _ in chains.values() for name, sql in models.items()}, tables)
    deleted = 0
    with asking(repo, warehouse) as ask:
        for column, (models, keys) in chains.items():
            where = {key: rng.choice([0, 1, 1, 2, 2, None]) for key in keys}
            result = ask(column, max_rows=100, **where)

            def value_without(rows, column=column, models=models, where=where):
                return sum(filter(None, rebuilt(ask, models, column, where, rows, tables)))

            assert [result.value] * result.matches == rebuilt(ask, models, column, where, (), tables), models
            assert result.consistent or not result.matches, models
            finest = [part for each in result.contributions for part in each.parts or [each]]
            named = {name_of(row) for each in result.contributions for row in each.rows}
            assert not named & set(left_out(result)), models
            others = [name for row in tables["facts"][1] if (name := f"facts {row[0]}") not in named]
            assert value_without(others) == (result.value or 0), models
            # Whatever the first filter keeps from the value is listed, unless a note says that some may not be.
            if not any("may have been left out" in note for note in result.notes):
                unfiltered = models | {next(iter(models)): "select k, g, v from #facts f"}
                unlisted = [name for name in others if name not in left_out(result)]
                assert value_without(unlisted, models=unfiltered) == value_without([], models=unfiltered), (
                    models,
                    where,
                )
            owed = {}
            for part in finest:
                if part.values[0]:
                    owed[name_of(part.rows[0])] = owed.get(name_of(part.rows[0]), 0) + part.values[0]
            # Rows that cancel out in a group have no part of their own.
            is_cancelled = any(each.values[0] == 0 and len(each.rows) > 1 for each in finest)
            for name in [] if is_cancelled else rng.sample(sorted(owed), min(len(owed), 3)):
                assert value_without([name]) == result.value - owed[name], (models, where, name)
                deleted += 1
    assert deleted >= 5
