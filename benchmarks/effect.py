"""Edits the shop, and holds each figure of `diff --effect` to the tables that `dbt build` makes of both versions."""

import argparse
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from decimal import Decimal
from pathlib import Path

import duckdb
import psycopg
from psycopg.conninfo import conninfo_to_dict

from konstruct import Project

SHOP = Path(__file__).parents[1] / "integration_projects" / "shop"
CUSTOMERS, ORDERS = "models/marts/customers.sql", "models/marts/orders.sql"
PAYMENTS, METHODS = "models/staging/stg_payments.sql", "models/marts/methods.sql"
# The shop gains a model with no key, repeated rows and NULLs, and loses the forms that only DuckDB has.
UNKEYED = "select nullif(payment_method, 'voucher') as method, nullif(floor(amount / 10), 1) as tens from {{ ref('stg_payments') }}"  # noqa: E501
PORTABLE = [
    (ORDERS, "paid.* exclude (order_id)", "paid.voucher_amount, paid.amount"),
    ("models/marts/customer_ltv.yml", "enforced: true", "enforced: false"),
]
EDITS = {
    "formula": (CUSTOMERS, "sum(p.amount)", "sum(case when p.payment_method <> 'voucher' then p.amount end)"),
    "filter": (ORDERS, "= paid.order_id", "= paid.order_id where o.status = 'completed'"),
    "join": (CUSTOMERS, "left join spending", "inner join spending"),
    "fan-out": (CUSTOMERS, "left join spending", "cross join (values (1), (2)) as twice(n) left join spending"),
    "upstream": (PAYMENTS, "'raw_payments') }}", "'raw_payments') }} where amount > 1500"),
    "macro": ("macros/in_dollars.sql", "/ 100", "/ 70.0"),
    "seed": ("seeds/raw_payments.csv", "3,2,credit_card,1400\n", "3,2,voucher,\n99,4,voucher,725\n"),
    "columns": (CUSTOMERS, "c.last_name", "length(c.first_name) as letters"),
    "no key": (METHODS, "nullif(floor(amount / 10), 1)", "nullif(floor(amount / 20), 0)"),
    "distinct": (METHODS, "select ", "select distinct "),
}


def run(root, *command):
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def edit(root, name, old, new):
    text = (root / name).read_text()
    assert old in text, name
    (root / name).write_text(text.replace(old, new))


def built(root, url):
    """Each table's rows after a real build, each row by column."""
    dbt = [sys.executable, "-c", "from dbt.cli.main import cli; cli()"]
    run(
        root, *dbt, "build", "--full-refresh", "--exclude-resource-type", "test", "--exclude-resource-type", "unit_test"
    )
    tables = {}
    with psycopg.connect(url) if url else duckdb.connect(root / "shop.duckdb", read_only=True) as connection:
        for path in [*root.glob("models/**/*.sql"), *root.glob("seeds/*.csv")]:
            result = connection.execute(f"select * from {path.stem}")
            names = [column[0] for column in result.description]
            tables[path.stem] = [dict(zip(names, map(rounded, row), strict=True)) for row in result.fetchall()]
    return tables


def rounded(value):
    return round(float(value), 9) if isinstance(value, float | Decimal) else value


def figures(effect, before, after):
    """Each figure's name, what Konstruct says, and what the built tables say."""
    yield "rows", (effect.rows_before, effect.rows_after), (len(before), len(after))
    old, new = ({tuple(row[name] for name in effect.key): row for row in rows} for rows in (before, after))
    if effect.key:
        yield "unique", (len(before), len(after)), (len(old), len(new))
        yield "keys", (effect.lost, effect.gained), (len(old.keys() - new), len(new.keys() - old))
    elif effect.every_column:
        shared = [name for name in before[0] if name in after[0]]
        yield "whole rows", (effect.only_before, effect.only_after), unmatched(before, after, shared)
    for column in effect.columns:
        name = column.column
        yield f"{name} sums", (column.total_before, column.total_after), (total(before, name), total(after, name))
        if column.status == "kept" and effect.key:
            both = old.keys() & new
            changed = sum(old[key][name] != new[key][name] for key in both)
            yield f"{name} rows", (column.matched, column.changed), (len(both), changed)
        elif column.status == "kept":
            yield f"{name} values", (column.only_before, column.only_after), unmatched(before, after, [name])


def total(rows, name):
    values = [row[name] for row in rows if isinstance(row.get(name), int | float)]
    return sum(values) if values else None


def unmatched(before, after, names):
    old, new = (Counter(tuple(row[name] for name in names) for row in rows) for rows in (before, after))
    return (old - new).total(), (new - old).total()


def agree(said, true):
    return all(a == b or (None not in (a, b) and math.isclose(a, b)) for a, b in zip(said, true, strict=True))


def start(root, url):
    shutil.copytree(SHOP, root, ignore=shutil.ignore_patterns("target", "*.duckdb", "konstruct-out"))
    (root / METHODS).write_text(UNKEYED)
    for change in PORTABLE:
        edit(root, *change)
    if url:
        output = {"type": "postgres", "schema": "public", "password": "", "port": 5432, **conninfo_to_dict(url)}
        output["port"] = int(output["port"])
        (root / "profiles.yml").write_text(str({"shop": {"target": "dev", "outputs": {"dev": output}}}))
    run(root, "git", "init", "-q")
    run(root, "git", "add", ".")
    run(root, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "Start")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="an empty database, which dbt builds the shop in")
    url, faults, count = parser.parse_args().postgres, [], 0
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "shop")
        start(root, url)
        before = built(root, url)
        for title, change in EDITS.items():
            edit(root, *change)
            after, started = built(root, url), time.process_time()
            found = Project(root).diff("HEAD", effect=True, warehouse=url or root / "shop.duckdb").effect.relations
            print(f"{title}: {time.process_time() - started:.1f} s of CPU")
            faults += [] if found else [f"{title}: nothing was measured"]
            for each in found:
                print(f"  {each.relation}: {each.effect.summary()}")
                for name, said, true in figures(each.effect, before[each.relation], after[each.relation]):
                    count += len(said)
                    faults += [] if agree(said, true) else [f"{title}: {each.relation}: {name}: {said}, not {true}"]
            run(root, "git", "restore", ".")
    print(*faults, f"{count} figures, {len(faults)} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
