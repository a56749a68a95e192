"""Plans for awkward projects, run on a warehouse. Konstruct's renderer stands in for dbt."""

import pytest

from konstruct.engine.config import ConfigError
from konstruct.inputs.dbt.builtins import NAMES
from tests.dbt_package.conftest import rendered, vendored
from tests.privacy.test_erasure import link

SEEDS = {
    "people": "id,email\n1,a@example.com\n2,b@example.com\n",
    "sales": "id,user\n10,1\n11,2\n",
    "parts": "id,sale\n100,10\n101,11\n",
    "notes": "part,sale,text\n100,10,a\n101,11,b\n",
}
PROPERTIES = f"""\
models:
  - name: persons
    columns: [{{name: person_id, data_tests: [unique]}}, {{name: email, tags: [pii]}}]
  - name: orders
    columns: [{{name: order_id, data_tests: [unique]}}, {link("buyer_id", "persons", "person_id")}]
  - name: lines
    columns: [{link("order_id", "orders", "order_id")}]
"""


@pytest.fixture
def market(repo):
    repo.write({f"seeds/{name}.csv": text for name, text in SEEDS.items()} | {"models/s.yml": PROPERTIES})
    return vendored(repo).models(
        persons="select id as person_id, email from @people",
        orders='select id + 0 as order_id, "user" as buyer_id from @sales',
        lines="select id as line_id, sale as order_id from @parts",
    )


def plan(repo, adapter="duckdb", key="1"):
    repo.project.dbt_sync()
    asked = f"{{{{ konstruct.erasure_sql({key}) }}}}"
    return rendered(repo, adapter, asked)[asked]


def left(warehouse):
    return [row[0] for name in ("people", "sales", "parts") for row in warehouse.run(f"select id from {name}")]


@pytest.mark.parametrize("materialized", ["view", "ephemeral"])
def test_a_subquery_runs_while_its_rows_exist(market, warehouse, materialized):
    market.append("models/orders.sql", f" {{{{ config(materialized='{materialized}') }}}}")
    warehouse.build(market)
    if materialized == "view":
        warehouse.run('drop table orders; create view orders as select id as order_id, "user" as buyer_id from sales')
    warehouse.run(plan(market, warehouse.engine))
    assert left(warehouse) == [2, 11, 101]


def test_keys_are_put_aside_when_two_deletes_read_each_other(market, warehouse):
    orders = 'select id + 0 as order_id, "user" as buyer_id from @sales where id in (select sale from @parts) and id in (select sale from @notes)'
    market.models(orders=orders, remarks="select sale as order_id, text from @notes")
    market.append("models/s.yml", f"  - name: remarks\n    columns: [{link('order_id', 'orders', 'order_id')}]\n")
    warehouse.build(market)
    warehouse.run(f"drop table orders; create view orders as {orders.replace('@', '')}")
    sql = plan(market, warehouse.engine)
    warehouse.run(sql)
    assert "create temporary table" in sql
    assert left(warehouse) == [2, 11, 101] and warehouse.run("select sale from notes") == [(11,)]


def test_it_says_where_no_condition_is_known(market):
    kept = "{{ config(materialized='incremental', full_refresh=false) }}"
    market.models(
        letters=f"{kept} select email from @persons",
        tokens=f"{kept} select md5(person_id || email) as token from @persons",
        mail="{{ config(materialized='incremental') }} select * from @persons",
    )
    sql = plan(market)
    assert "--   letters: it has email, and no key" in sql and "--   tokens.token: it is hashed from persons." in sql
    assert "dbt run --full-refresh --select mail" in sql and '"tokens"' not in sql


@pytest.mark.parametrize("key", ["none", "1.5", "true", "''", "'a\\n delete'", "[1]"])
def test_a_key_is_one_value(market, key):
    assert "`key` is " in str(plan(market, key=key))


def test_a_key_that_yaml_may_have_changed_is_refused(market, monkeypatch):
    typed = "dbt run-operation konstruct.erasure_plan --args {key: %s}"
    for text, is_refused in (("010", True), ("1:30", True), ("8", False), ("0", False)):
        monkeypatch.setitem(NAMES, "invocation_args_dict", {"invocation_command": typed % text})
        assert isinstance(plan(market, key="8"), Exception) == is_refused, text


@pytest.mark.parametrize(
    ("var", "said"), [("[persn]", "lists 'persn'.*Did you mean person"), ("{person: all}", "levels")]
)
def test_a_wrong_subject_is_named(market, var, said):
    with pytest.raises(ConfigError, match=said):
        market.append("dbt_project.yml", f"vars: {{konstruct_erasure: {var}}}").project.dbt_sync()


def test_a_key_in_a_sum_is_a_number(market, warehouse):
    market.models(kept="{{ config(materialized='incremental', full_refresh=false) }} select id + 500 as n from @people")
    warehouse.build(market)
    warehouse.run(plan(market, warehouse.engine))
    assert warehouse.run("select n from kept") == [(502,)]


def assert_nothing_runs(sql, reason):
    assert reason in sql and "-- delete from" in sql
    assert all(line.startswith("--") for line in sql.splitlines() if line)


@pytest.mark.parametrize("key", ["1.5", "1e3", "1_0", "0x10"])
def test_a_key_that_an_integer_would_misread_is_not_run(market, key):
    assert_nothing_runs(plan(market, key=repr(key)), f"may read {key} as another key")


def test_a_key_within_a_tenant_is_not_run(market):
    market.write({"seeds/people.csv": "id,tenant_id,email\n1,1,a@example.com\n1,2,b@example.com\n"})
    market.models(persons="select id as person_id, tenant_id, max(email) as email from @people group by 1, 2")
    market.edit("models/s.yml", "{name: person_id, data_tests: [unique]}, ", "")
    assert_nothing_runs(plan(market), "Add the person's tenant_id")
    tenant = "select id, '{}' as tenant_id, email from @people".format
    market.edit("models/persons.sql", "people", "tenants")
    assert_nothing_runs(plan(market.models(tenants=f"{tenant('a')} union all {tenant('b')}")), "tenant_id")
    assert "\ndelete from" in plan(market.models(tenants=tenant("a")))


@pytest.mark.parametrize(
    ("query", "is_safe"),
    [
        ("owner_id as buyer_id from @sales where owner_type = 'person'", False),
        ("case when owner_type = 'person' then owner_id end as buyer_id from @sales", False),
        ("owner_id as buyer_id, owner_type from @sales", True),
    ],
)
def test_a_key_of_several_kinds_is_not_run(market, query, is_safe):
    market.write({"seeds/sales.csv": "id,owner_id,owner_type\n10,1,person\n11,1,firm\n"})
    sql = plan(market.models(orders=f"select id as order_id, {query}"))
    if is_safe:
        assert "\ndelete from" in sql
    else:
        assert_nothing_runs(sql, "sales.owner_id names a person only for some values of owner_type")


def test_an_unlinked_column_with_the_keys_name_is_listed(market):
    market.write({"models/web.yml": "sources: [{name: web, tables: [{name: visits}, {name: pages}]}]"}).models(
        seen="select * from {{ source('web', 'visits') }}",
        pages="select * from {{ source('web', 'pages') }}",
        reach="select count(distinct person_id) as n from @seen",
    )
    sql = plan(market)
    assert "--   web.visits.person_id, which is named like the key" in sql and "pages" not in sql


def test_levels_limit_the_plan(market):
    sql = plan(market.append("dbt_project.yml", "vars: {konstruct_erasure: {person: 0}}"))
    assert '"sales"' in sql and '"parts"' not in sql and "past the last level" in sql
