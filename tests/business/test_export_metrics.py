"""Each exported metric is run on DuckDB as its format would run it, against an answer worked out in Python."""

import re
from statistics import median

import pytest
import sqlglot
import yaml

from konstruct.outputs.export import export
from konstruct.semantics.declared import DBT, Declared, DeclaredMetric
from tests.business.star import TABLES, flat, grouped, total, write_star
from tests.data.conftest import duck  # noqa: F401

FORMATS = ("ossie", "semantic-view", "metric-view")
SALES, LINES = "seed.p.sales", "seed.p.lines"
PAID, GOLD = ["sales.status = 'paid'"], ["customers.tier = 'gold'", "sales.amount > 0 or sales.amount is null"]
DECLARED = [
    DeclaredMetric("paid_sales", DBT, relation=SALES, expression="COUNT(*)", conditions=PAID),
    DeclaredMetric("gold_sales", DBT, relation=SALES, expression="SUM(1)", conditions=GOLD[:1]),
    DeclaredMetric("buyers", DBT, relation=SALES, expression="COUNT(DISTINCT customer_id)", conditions=GOLD),
    DeclaredMetric("middle", DBT, relation=SALES, expression="PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY amount)", conditions=PAID),
    DeclaredMetric("middle_of_all", DBT, relation=SALES, expression="QUANTILE_CONT(amount, 0.5)"),
    DeclaredMetric("all_sales", DBT, relation=SALES, expression="COUNT(*)"),
    DeclaredMetric("paid_share", DBT, expression="a / b", inputs={"a": "paid_sales", "b": "all_sales"}),
    DeclaredMetric("units", DBT, relation=LINES, expression="SUM(quantity)"),
    DeclaredMetric("units_each", DBT, expression="a / b", inputs={"a": "units", "b": "all_sales"}),
    DeclaredMetric("top_buyer", DBT, relation=SALES, expression="MAX_BY(customer_id, amount)", conditions=PAID),
    DeclaredMetric("running", DBT, unsupported="it is cumulative"),
]  # fmt: skip


def paid(rows):
    return [row for row in rows if row["sale.status"] == "paid"]


def gold(rows):
    return [row for row in rows if row["customer.tier"] == "gold"]


def amounts(rows):
    return [row["sale.amount"] for row in rows if row["sale.amount"] is not None]


ANSWERS = {
    "takings": ("sales", lambda rows: total(amounts(rows))),
    "net_takings": ("sales", lambda rows: total(amounts(paid(rows)))),
    "northern_units": ("lines", lambda rows: total(r["line.quantity"] for r in rows if r["region.zone"] != "south")),
    "paid_sales": ("sales", lambda rows: len(paid(rows))),
    "gold_sales": ("sales", lambda rows: len(gold(rows)) or None),
    "buyers": ("sales", lambda rows: len({r["sale.customer_id"] for r in gold(rows) if r["sale.amount"] != -3})),
    "middle": ("sales", lambda rows: float(median(amounts(paid(rows)))) if amounts(paid(rows)) else None),
    "middle_of_all": ("sales", lambda rows: float(median(amounts(rows)))),
    "paid_share": ("sales", lambda rows: len(paid(rows)) / len(rows)),
    "sale_count": ("sales", len),
    "line_count": ("lines", len),
}


def read_ossie(text):
    """Each metric's table, SQL and joins, as a consumer would find them."""
    (model,) = yaml.safe_load(text)["semantic_model"]

    def sql(part):
        return part["expression"]["dialects"][0]["expression"]

    tables = {
        d["name"]: f"(select {', '.join(sql(f) + ' as ' + f['name'] for f in d['fields'])} from {d['source']})"
        for d in model["datasets"]
    }
    links = [(r["from"], r["from_columns"][0], r["to"], r["to_columns"][0]) for r in model.get("relationships", [])]
    found = {}
    for metric in model["metrics"]:
        named = set(re.findall(r"(\w+)\.[a-z]", sql(metric)))
        (home,) = [table for table in named if named <= set(re.findall(r" as (\w+) ", joined(table, tables, links)))]
        found[metric["name"]] = sql(metric), joined(home, tables, links)
    return found


def joined(home, tables, links):
    reached, clause = [home], f"{tables[home]} as {home} "
    for table in reached:
        for _, own, other, to in (link for link in links if link[0] == table and link[2] not in reached):
            reached.append(other)
            clause += f"left join {tables[other]} as {other} on {table}.{own} = {other}.{to} "
    return clause


def read_semantic_view(text):
    text = re.sub(r'"(\w+)"', lambda name: name[1].lower(), text)
    tables = dict(re.findall(r"(?m)^    (\w+) AS (\w+\.\w+\.\w+)", text))
    links = re.findall(r"AS (\w+) \((\w+)\) REFERENCES (\w+) \((\w+)\)", text)
    entries = re.findall(
        r"(?m)^    (\w+)\.(\w+) AS (.*?)(?: WITH SYN.*| COMMENT.*|,)?$", text.partition("METRICS (")[2]
    )
    return {name: (in_duckdb(sql, "snowflake"), joined(home, tables, links)) for home, name, sql in entries}


def read_metric_views(text):
    def joins(parent):
        return "".join(
            f"left join {j['source']} as {j['name']} on {j['on']} {joins(j)}" for j in parent.get("joins", [])
        )

    return {
        m["name"]: (in_duckdb(re.sub(r"(?:[a-z]+\.)+(?=[a-z]+\.)", "", m["expr"]), "databricks"), f"{view['source']} as source {joins(view)}")
        for view in map(yaml.safe_load, text.split("$$")[1::2])
        for m in view["measures"]
    }  # fmt: skip


def in_duckdb(sql, dialect):
    return sqlglot.transpile(sql, dialect, "duckdb")[0]


READERS = dict(zip(FORMATS, (read_ossie, read_semantic_view, read_metric_views), strict=True))


def left_out(text):
    return dict(re.findall(r"(?m)^(?:--|#) Left out: the (?:metric|relationship|column) (.*?)\. (.*)", text))


@pytest.fixture
def star(repo):
    return write_star(repo)


@pytest.mark.parametrize("fmt", FORMATS)
def test_the_numbers(star, duck, fmt):  # noqa: F811
    graph = duck.build(star).graph()
    Declared(metrics=DECLARED).keep_in(graph)
    text = export(graph, fmt)
    metrics, zone = READERS[fmt](text), "region.zone" if fmt == "metric-view" else "regions.zone"
    for name, (table, answer) in ANSWERS.items():
        rows = [flat(table, row) for row in TABLES[table]]
        sql, source = metrics[name]
        for by in ([], [zone]):
            query = f"select {', '.join([*by, sql])} from {source.replace('p.main.', '')} group by all"
            assert sorted(duck.run(query), key=repr) == grouped(rows, ["region.zone"] if by else [], answer), name
    assert " ".join(text.split()).count("PERCENTILE_CONT(0.5) WITHIN GROUP") == 2
    assert set(left_out(text)) == {"top_buyer", "running", *([] if fmt == "semantic-view" else ["units_each"])}


def test_snowflake_aggregates_each_table_of_a_metric_apart(star):
    graph = star.graph()
    Declared(metrics=DECLARED).keep_in(graph)
    text = export(graph, "semantic-view").replace('"LINES"', "lines")
    assert (
        "PRIVATE lines.units_each_part AS SUM(lines.quantity),\n    PRIVATE sales.units_each_part AS COUNT(*)," in text
    )
    assert "units_each AS (lines.units_each_part) / (COALESCE(sales.units_each_part, 0))" in text
    assert re.findall(r"(?m)^  ([A-Z]+) \(", text) == ["TABLES", "RELATIONSHIPS", "FACTS", "DIMENSIONS", "METRICS"]


@pytest.mark.parametrize("fmt", FORMATS)
def test_what_would_be_a_wrong_number_is_left_out(star, fmt):
    star.models(
        spend="select customer_id, sum(amount) as amount, avg(amount) as mean, count(distinct status) as kinds from @sales group by 1",
        wide="select l.line_id, s.amount from @lines l join @sales s on l.sale_id = s.sale_id",
    )
    wrong = {
        "Mean": "columns: [spend.mean]",
        "Kinds": "columns: [spend.kinds]",
        "Copied": "columns: [wide.amount]",
        "Finer": "columns: [spend.amount], filters: [\"sales.status = 'paid'\"]",
        "Unread": "columns: [sales.amount], filters: [sales.gone = 1]",
        "Old": "columns: [sales.amount], status: retired",
        "Unsure": "columns: [customers.region_id]",
    }
    star.append(
        "definitions.yml", "".join(f"  - {{name: {name}, kind: measure, {rest}}}\n" for name, rest in wrong.items())
    )
    star.edit("seeds/keys.yml", "region_id, data_tests: [unique]", "region_id").graph()
    text = star.project.export(fmt)
    reasons = left_out(text)
    assert set(reasons) == {*wrong, "Northern units", "customers.region_id = regions.region_id"}
    assert "could repeat rows" in reasons["Northern units"] and "does not add up" in reasons["Mean"]
    assert set(READERS[fmt](text)) == {
        "takings",
        "net_takings",
        "sale_count",
        "line_count",
        "customer_count",
        "regions_rows",
    }
    assert not re.search(r"REFERENCES regions|to: regions|= region\.", text)


def test_a_join_stays_on_the_relation_that_has_every_row(repo):
    write_star(repo).write({"definitions.yml": None}).models(
        dim_customer="select * from @customers where tier = 'gold'"
    )
    repo.write({"seeds/customers.csv": None, "seeds/stg_customers.csv": "customer_id,tier,region_id\n1,gold,1\n"})
    repo.edit("seeds/keys.yml", "customers", "stg_customers").edit(
        "models/dim_customer.sql", "customers", "stg_customers"
    ).graph()
    text = repo.project.export("semantic-view")
    assert "sales (customer_id) REFERENCES stg_customers" in text and "customer_count" not in text
    repo.models(dim_customer="select * from @stg_customers").graph()
    text = repo.project.export("semantic-view")
    assert "sales (customer_id) REFERENCES dim_customer" in text and "dim_customer.customer_count" in text


def test_roles_and_cycles(star):
    star.write({"seeds/customers.csv": "customer_id,tier,region_id,parent_id,billing_region_id\n1,gold,1,1,2\n"})
    link = "      - {{name: {}, data_tests: [{{relationships: {{to: ref('{}'), field: {}}}}}]}}\n"
    links = link.format("parent_id", "customers", "customer_id") + link.format(
        "billing_region_id", "regions", "region_id"
    )
    star.edit("seeds/keys.yml", "  - name: sales\n", f"{links}  - name: sales\n").graph()
    assert (
        "back to itself"
        in left_out(star.project.export("semantic-view"))["customers.parent_id = customers.customer_id"]
    )
    views = [yaml.safe_load(body) for body in star.project.export("metric-view").split("$$")[1::2]]
    assert {join["name"] for join in views[0]["joins"]} == {"parent", "region", "billing_region"}
    assert all("Northern units" in left_out(star.project.export(fmt)) for fmt in FORMATS)


def test_a_division_that_would_change_is_not_translated(star):
    graph = star.graph(dialect="postgres")
    exact = DeclaredMetric("exact", DBT, expression="a * 1.0 / b", inputs={"a": "paid_sales", "b": "all_sales"})
    Declared(metrics=[*DECLARED, exact]).keep_in(graph)
    assert "paid_share" not in left_out(export(graph, "ossie"))
    for fmt in FORMATS[1:]:
        reasons = left_out(export(graph, fmt))
        assert "may drop a remainder" in reasons["paid_share"] and "exact" not in reasons


def test_a_quantile_that_would_change_is_not_translated(star):
    graph = star.graph()
    Declared(metrics=[DeclaredMetric("q", DBT, relation=SALES, expression="QUANTILE(amount, 0.5)")]).keep_in(graph)
    assert "interpolates" in left_out(export(graph, "metric-view"))["q"]


def test_a_view_shows_no_sensitive_column(star):
    star.append(
        "definitions.yml", "  - {name: Money, sensitivity: personal, columns: [customers.tier, sales.amount]}\n"
    ).graph()
    view, views = star.project.export("semantic-view"), star.project.export("metric-view")
    assert set(left_out(view)) == {"customers.tier", "sales.amount"} and "PRIVATE sales.amount AS amount" in view
    assert "AS tier" not in view and not re.search(r"expr: .*tier", views)


def test_an_ossie_export_reads_back(star, duck):  # noqa: F811
    def facts(project):
        ontology = project.ontology()
        return [(e.name, e.keys) for e in ontology.entities], [(r.via, r.cardinality) for r in ontology.relationships]

    duck.build(star).graph()
    before, text = facts(star.project), star.project.export("ossie")
    graph = star.write({"seeds/keys.yml": None, "definitions.yml": None, "p.ossie.yml": text}).graph()
    assert graph.warnings == [] and facts(star.project) == before
    names = [metric["name"] for metric in yaml.safe_load(text)["semantic_model"][0]["metrics"]]
    assert [measure.name for measure in star.project.ontology().measures] == sorted(names)
    for name in ("takings", "net_takings", "sale_count", "line_count"):
        table, answer = ANSWERS[name]
        sql = star.project.compile_metric(name).sql.replace('"p"."main".', "")
        assert duck.run(sql) == [(answer([flat(table, row) for row in TABLES[table]]),)]
