"""`erasure`, with its conditions run on DuckDB."""

import duckdb
import pytest

from konstruct import QueryError
from tests.repo import with_refs

SEEDS = {
    "people": "id,email,referrer\n1,a@example.com,\n2,b@example.com,1\n3,c@example.com,2\n",
    "sales": "id,buyer,seller,state\n10,1,2,paid\n11,1,3,void\n12,2,1,paid\n13,2,3,paid\n",
    "parts": "id,sale,sku\n100,10,x\n101,11,x\n102,12,y\n103,13,y\n",
    "notes": "part,text\n100,a\n103,b\n",
    "vendors": "id\n1\n",
}
MODELS = {
    "persons": "select id + 500 as person_id, email, referrer + 500 as referrer_id from @people",
    "orders": "select id as order_id, buyer + 500 as buyer_id, seller + 500 as seller_id from @sales where state = 'paid'",
    "lines": "select id as line_id, sale as order_id, sku from @parts",
    "remarks": "select part as line_id, text from @notes",
    "tokens": "select md5(cast(person_id as text)) as token from @persons",
    "parties": "select person_id as party from @persons union all select id from @vendors",
    "products": "select sku as product_id, max(buyer_id) as last_buyer from @lines join @orders using (order_id) group by 1",
    "letters": "select email from @persons",
    "totals": "select count(distinct person_id) as n from @persons",
}


def link(column, to, field):
    return f"{{name: {column}, data_tests: [{{relationships: {{to: ref('{to}'), field: {field}}}}}]}}"


TESTS = f"""\
models:
  - name: persons
    columns: [{{name: person_id, data_tests: [unique]}}, {{name: email, tags: [pii]}}, {link("referrer_id", "persons", "person_id")}]
  - name: orders
    columns: [{{name: order_id, data_tests: [unique]}}, {link("buyer_id", "persons", "person_id")}, {link("seller_id", "persons", "person_id")}]
  - name: lines
    columns: [{{name: line_id, data_tests: [unique]}}, {link("order_id", "orders", "order_id")}, {link("sku", "products", "product_id")}]
  - name: remarks
    columns: [{link("line_id", "lines", "line_id")}]
  - name: products
    columns: [{{name: product_id, data_tests: [unique]}}]
  - name: totals
    config: {{materialized: table}}
  - name: letters
    config: {{materialized: incremental}}
exposures: [{{name: mail, depends_on: [ref('letters')]}}, {{name: board, depends_on: [ref('totals')]}}]
"""


@pytest.fixture
def market(repo):
    repo.write({f"seeds/{name}.csv": text for name, text in SEEDS.items()})
    return repo.write({"models/s.yml": TESTS}).models(**MODELS)


def holdings(repo, ref="person", **options):
    return {holding.relation: holding for holding in repo.project.erasure(ref, **options).holdings}


def built(market, models):
    connection = duckdb.connect()
    for name in SEEDS:
        connection.execute(f"create table {name} as from read_csv(?)", [str(market.root / f"seeds/{name}.csv")])
    for name, sql in models.items():
        connection.execute(f"create view {name} as {sql.replace('@', '')}")
    return connection


def test_each_condition_finds_the_persons_rows(market):
    connection = built(market, MODELS)

    def rows(holding, others=False):
        where = " or ".join(key.condition for key in holding.keys if key.in_others_rows == others)
        found = connection.execute(f"select * from {holding.relation} where {where.replace(':key', '501')}")
        return sorted(row[0] for row in found.fetchall())

    found = holdings(market)
    assert {name: rows(holding) for name, holding in found.items() if holding.keys} == {
        **{"people": [1], "persons": [501], "parties": [501], "products": ["x"]},
        **{"sales": [10, 11, 12], "orders": [10, 12], "parts": [100, 101, 102], "lines": [100, 101, 102]},
        **{"notes": [100], "remarks": [100], "tokens": [connection.execute("select md5('501')").fetchone()[0]]},
    }
    assert rows(found["people"], others=True) == [2]


@pytest.mark.parametrize(
    ("value", "own", "others"),
    [
        ("'p' || person_id", 1, 0),
        ("max(distinct person_id)", 1, 0),
        ("lag(person_id ignore nulls) over (order by person_id)", 0, 1),
        ("person_id % 2", None, None),
        ("list(person_id)", None, None),
        ("sum(person_id) over ()", None, None),
    ],
)
def test_a_condition_never_finds_someone_elses_row(market, value, own, others):
    more = {"more": f"select {value} as k from @persons group by person_id"}
    (key,) = holdings(market.models(**more))["more"].keys
    if own is None:
        assert key.condition is None
    else:
        rows = built(market, MODELS | more).execute(f"from more where {key.condition.replace(':key', '501')}")
        assert (len(rows.fetchall()), key.in_others_rows) == (own + others, bool(others))


@pytest.mark.parametrize(
    ("column", "shops", "visits"), [("manager_id", [True], [False]), ("owner_id", [False], [False, True])]
)
def test_a_shop_does_not_make_its_visitors_rows_the_persons(market, column, shops, visits):
    market.models(shops=f"select 1 as shop_id, 2 as {column}", visits="select 1 as visitor_id, 2 as shop_id")
    key, person = "{name: shop_id, data_tests: [unique]}", link(column, "persons", "person_id")
    links = link("visitor_id", "persons", "person_id"), link("shop_id", "shops", "shop_id")
    described = f"[{{name: shops, columns: [{key}, {person}]}}, {{name: visits, columns: [{', '.join(links)}]}}]"
    found = holdings(market.write({"models/t.yml": f"models: {described}"}))
    assert [[key.in_others_rows for key in found[name].keys] for name in ("shops", "visits")] == [shops, visits]


def test_other_ways_to_the_persons_rows(market):
    more = {
        "dim_persons": "select row_number() over (order by email desc) as person_key, person_id from @persons",
        "facts": "select d.person_key from @orders join @dim_persons as d on buyer_id = person_id",
        "typed": "select * from main.persons",
        "mailed": "select person_id from @notes as n join @persons as p on lower(n.text) = p.email",
    }
    described = (
        "models: [{name: dim_persons, columns: [{name: person_key, data_tests: [unique]}]},"
        f" {{name: facts, columns: [{link('person_key', 'dim_persons', 'person_key')}]}}]\n"
        "sources: [{name: up, schema: main, tables: [{name: tokens}]}]"
    )
    market.models(**more).write({"models/t.yml": described})
    found = holdings(market)
    assert found.keys() >= {"typed", "up.tokens"}
    condition = found["facts"].keys[0].condition.replace(":key", "501")
    assert built(market, MODELS | more).execute(f"from facts where {condition}").fetchall() == [(3,)]
    assert (
        market.project.erasure("person", levels=1).not_followed[-1]
        == "notes.text, which mailed matches to persons.email"
    )


def test_the_map(market):
    result, found = market.project.erasure("Persons"), holdings(market)
    assert (result.key, result.entity, result.exposures) == ("persons.person_id", "person", ["mail"])
    how = {name: (holding.keys[0].how, holding.level) for name, holding in found.items() if holding.keys}
    assert [how[name] for name in ("persons", "people", "tokens", "orders", "parts", "remarks")] == [
        *[("key", 0), ("transformed", 0), ("hashed", 0), ("foreign key", 0), ("copy", 1), ("foreign key", 2)]
    ]
    assert found["parts"].path == [
        "persons.person_id",
        "orders.buyer_id",
        "orders.order_id",
        "lines.order_id",
        "parts.sale",
    ]
    assert [(found[name].action, found[name].personal) for name in ("people", "persons", "letters")] == [
        *[("delete", ["email"]), ("none", ["email"]), ("full refresh", ["email"])]
    ]
    assert [(holding.relation, holding.action) for holding in result.derived] == [("totals", "rebuild")]
    assert "no key" in market.cli("erasure", "person").stdout
    assert (
        market.json("erasure", "person")["actions"] == result.actions() == {"delete": 4, "full refresh": 1, "none": 7}
    )


def test_levels(market):
    result = market.project.erasure("person", levels=1)
    assert "notes" not in holdings(market, levels=1) and "parts" in holdings(market, levels=1)
    assert result.not_followed == ["what refers to the person's line rows: it is past the last level"]


@pytest.mark.parametrize("ref", ["people.id", "orders.buyer_id"])
def test_any_copy_of_the_key_gives_the_same_relations(market, ref):
    own, usual = ({name: each.level for name, each in holdings(market, key).items()} for key in (ref, "person"))
    assert own == usual


def test_stars_snapshots_and_unknown_lineage(repo):
    config = "{{ config(unique_key='id', strategy='check', check_cols='all') }}"
    repo.write({"models/s.yml": "sources: [{name: crm, tables: [{name: leads}]}]"})
    repo.write({"snapshots/h.sql": with_refs(f"{{% snapshot h %}}{config} select * from @wide{{% endsnapshot %}}")})
    repo.write({"models/scores.py": "def model(dbt, session):\n    return dbt.ref('wide')\n"})
    repo.models(wide="select * from {{ source('crm', 'leads') }}", narrow="select * exclude (id) from @wide")
    assert {name: h.action for name, h in holdings(repo, "wide.id").items()} == {
        "wide": "none",
        "crm.leads": "delete",
        "h": "delete",
    }
    assert [holding.relation for holding in repo.project.erasure("wide.id").uncertain] == ["scores"]


@pytest.mark.parametrize(
    ("ref", "options", "message"),
    [("persn", {}, "Did you mean person"), ("totals", {}, "no key"), ("person", {"levels": -1}, "at least 0")],
)
def test_what_is_refused(market, ref, options, message):
    with pytest.raises(QueryError, match=message):
        market.project.erasure(ref, **options)
