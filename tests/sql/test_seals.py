"""Composing through models: equal digests give equal rows on DuckDB, and where a query is cut makes no difference."""

import random
import re

import pytest

from konstruct.core.sql.dialects import dialect_named
from konstruct.core.sql.seals import Seals
from konstruct.core.sql.summary import bind_query
from tests.sql.test_random_pairs import Pipeline, Step, near_miss, random_pipeline, spelt
from tests.sql.warehouse import databases, result, shape

GROUPED = "(select a, sum(b) as b from u group by a)"


def composed(sql, models=None, seals=None):
    def table(parts):
        return (models or {}).get(parts[-1]) or shape(parts)

    return bind_query(sql, dialect_named("duckdb"), table, seals=seals or Seals())[0]


def meanings(query):
    return {output.name: (output.term.digest, query.rows.digest) for output in query.outputs}


def as_models(sql):
    """Binds each CTE as a model of its own."""
    ctes, _, final = sql.removeprefix("with ").rpartition(" select * from ") if sql.startswith("with") else ("", "", "")
    models, seals = {}, Seals()
    parts = re.split(r"(?:^|, )(c\d+) as ", ctes)[1:]
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        models[name] = composed(body, models, seals)
    return composed(f"select * from {final}" if ctes else sql, models, seals)


def with_more_groupings(rng):
    pipeline = random_pipeline(rng)
    plain = tuple((0, name, name, rng.choice("lr")) for name in "abc")
    test = (rng.randrange(12), rng.choice("aab"), "a", rng.choice("lr"))
    grouping = (Step("filter", plain, test, None), Step("group", plain, test, None))
    extra = grouping if rng.random() < 0.5 else (Step("left", plain, test, Pipeline("u", grouping)),)
    return Pipeline(pipeline.table, (*pipeline.steps[:1], *extra, *pipeline.steps[1:2]))


@pytest.mark.parametrize("seed", range(4))
def test_the_same_meaning_gives_the_same_values(seed):
    rng, warehouses = random.Random(seed), databases(4)
    same = 0
    for _ in range(150):
        pipeline = rng.choice([random_pipeline, with_more_groupings])(rng)
        before, after = spelt(rng, pipeline), spelt(rng, near_miss(rng, pipeline))
        old, new = meanings(composed(before)), meanings(composed(after))
        if unchanged := {name for name in old if old[name] == new[name]}:
            same += 1
            for connection in warehouses:
                assert result(connection, before, unchanged) == result(connection, after, unchanged), (before, after)
    assert 30 < same < 120


def test_a_cte_and_a_model_mean_the_same():
    rng = random.Random(0)
    queries = [spelt(rng, random_pipeline(rng)) for _ in range(200)]
    # A set operation's own `select * from` would confuse the cutting.
    queries = [sql for sql in queries if re.search(r" select \* from c\d+ f$", sql)]
    assert len(queries) > 50
    assert [sql for sql in queries if meanings(as_models(sql)) != meanings(composed(sql))] == []


@pytest.mark.parametrize(
    ("is_same", "before", "after"),
    [
        (True, "select a as x from t", f"select t.a as x, g.b from t left join {GROUPED} g on t.a = g.a"),
        (False, "select a as x from t", f"select t.a as x from t left join {GROUPED} g on t.a = g.b"),
        (False, "select a as x from t", f"select t.a as x from t left join {GROUPED} g on t.a = g.a + g.b"),
        (False, "select a as x from t", f"select t.a as x from t join {GROUPED} g on t.a = g.a"),
        (False, "select a as x from t", "select t.a as x from t left join u on t.a = u.a"),
        (False, f"select g.b as x from t left join {GROUPED} g on t.a = g.a", f"select g.b as x from t left join {GROUPED} g on t.c = g.a"),
        (True, f"select b as x from {GROUPED} where a > 1", "select sum(b) as x from u where a > 1 group by a"),
        (False, f"select b as x from {GROUPED} where b > 1", "select sum(b) as x from u where b > 1 group by a"),
        (False, "select sum(b) as x from u where false", "select * from (select sum(b) as x from u) where false"),
        (True, "select sum(b) as x from u group by a order by x limit 1", f"select b as x from {GROUPED} order by b limit 1"),
        (True, "select sum(sum(b)) over () as x from u group by a", f"select sum(b) over () as x from {GROUPED}"),
    ],
)  # fmt: skip
def test_what_moves_across_a_grouping(is_same, before, after):
    assert (meanings(composed(before))["x"] == meanings(composed(after))["x"]) == is_same
    results = [(result(c, before, ["x"]), result(c, after, ["x"])) for c in databases(8)]
    assert all(old == new for old, new in results) == is_same
