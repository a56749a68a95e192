"""A project for the SQL checks, whose data has duplicates, NULLs and orphans."""

from dataclasses import dataclass

import duckdb
import pytest

from konstruct import Project
from tests.data.conftest import Warehouse
from tests.repo import PROJECT, Repo

SEEDS = {
    "raw_customers": "id,region\n1,north\n2,north\n3,south\n4,\n5,west",
    # Orders 1 and 2 are alike, 6 has no customer, 7 has one that does not exist, and 8 is a test.
    "raw_orders": "id,customer_id,status,cents,refund,is_test,day\n1,1,paid,1000,,false,2025-01-01\n"
    "2,1,paid,1000,2,false,2025-01-01\n3,2,returned,700,7,false,2025-01-02\n4,3,,300,,false,2025-01-02\n"
    "5,3,shipped,,,false,2025-02-01\n6,,paid,400,1,false,2025-02-01\n7,99,shipped,900,,false,2025-02-02\n"
    "8,4,paid,5000,,true,2025-02-02\n9,4,returned,200,,false,2025-02-03",
    "payments": "payment_id,order_id,method,paid\n1,1,card,5\n2,1,card,5\n3,2,cash,10\n4,3,card,3\n5,3,cash,4\n"
    "6,77,card,8\n7,,cash,1\n8,4,,\n9,7,card,9\n10,7,card,9",
    "items": "item_id,order_id,product_id,quantity\n1,1,1,1\n2,1,1,1\n3,2,2,\n4,3,1,2\n5,3,2,1\n6,88,2,1\n7,7,9,3\n"
    "8,7,,1\n9,,1,1",
    "products": "product_id,price\n1,5\n2,5\n3,",
    "visits": "customer_id,page\n1,home\n1,home\n2,cart\n,home",
    "regions": "region_id,region\n1,north\n2,south",
}
MODELS = {
    "customers": "select id as customer_id, region from @raw_customers",
    "stg_orders": "select id as order_id, customer_id, status, cents / 100.0 as amount, refund, is_test, day"
    " from @raw_orders",
    "orders": "select order_id, customer_id, status, amount, refund, day, amount - coalesce(refund, 0) as kept,"
    " amount * 1.1 as old_gross from @stg_orders where not is_test",
    "good_orders": "select * from @orders where status <> 'returned'",
    "customer_totals": "select customer_id, sum(amount) as lifetime_value, count(*) as order_count,"
    " avg(amount) as average_order, sum(case when status = 'returned' then amount else 0 end) as returned_value"
    " from @orders group by 1",
    "lines": "select i.item_id, i.order_id, o.amount as order_total, p.price,"
    " row_number() over (partition by i.order_id order by i.item_id) as place"
    " from @items i left join @orders o on o.order_id = i.order_id left join @products p using (product_id)",
}
KEYS = """\
models:
  - {name: customers, columns: [{name: customer_id, data_tests: [unique]}]}
  - {name: stg_orders, columns: [{name: order_id, data_tests: [unique, not_null]}]}
  - name: orders
    columns: [{name: customer_id, data_tests: [{relationships: {to: ref('customers'), field: customer_id}}]}]
seeds:
  - {name: products, columns: [{name: product_id, data_tests: [unique]}]}
  - {name: items, columns: [{name: item_id, data_tests: [unique]}]}
  - name: payments
    columns:
      - {name: payment_id, data_tests: [unique]}
      - {name: order_id, data_tests: [{relationships: {to: ref('orders'), field: order_id}}]}
sources:
  - {name: web, schema: web, tables: [{name: clicks}, {name: views}]}
"""
APPROVED = "definition: d, kind: measure, status: approved, approved: 2025-01-01, owner: Finance"
TERMS = f"""\
version: 1
terms:
  - {{name: Revenue, synonyms: [sales], {APPROVED}, columns: [orders.amount], filters: ["orders.status <> 'returned'"]}}
  - {{name: Lifetime value, synonyms: [LTV], {APPROVED}, columns: [customer_totals.lifetime_value]}}
  - {{name: Kept, {APPROVED}, columns: [orders.kept]}}
  - {{name: Orders placed, {APPROVED}, columns: [customer_totals.order_count]}}
  - {{name: AOV, definition: d, kind: measure, columns: [customer_totals.average_order]}}
  - {{name: Gross takings, definition: d, status: retired, columns: [orders.old_gross], related: [Revenue]}}
"""


@dataclass
class Checked:
    repo: Repo
    project: Project
    connection: duckdb.DuckDBPyConnection

    def check(self, sql):
        return self.project.check_sql(sql)

    def found(self, sql):
        return [(finding.severity, finding.rule) for finding in self.check(sql).findings]

    def rows(self, sql):
        rounded = (
            tuple(round(v, 6) if isinstance(v, float) else v for v in r) for r in self.connection.sql(sql).fetchall()
        )
        return sorted(rounded, key=repr)


def store_in(repo):
    files = {name: text for name, text in PROJECT.items() if not name.startswith("seeds/")}
    files |= {f"seeds/{name}.csv": f"{text}\n" for name, text in SEEDS.items()}
    return repo.write(files | {"models/keys.yml": KEYS, "definitions.yml": TERMS}).models(**MODELS)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"):
            patch.setenv(name, str(folder / "home"))
        repo = store_in(Repo.create(folder / "repo"))
        project = repo.project
        assert project.build().graph.warnings == []
        Warehouse("duckdb", str(folder / "warehouse.duckdb")).build(repo)
    with duckdb.connect(folder / "warehouse.duckdb", read_only=True, config={"threads": 1}) as connection:
        yield Checked(repo, project, connection)
