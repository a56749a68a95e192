"""CPU time and peak memory of confirming laws on a large DuckDB table, beside the plain aggregate queries."""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
FILES = {
    "dbt_project.yml": "name: p\nprofile: p\n",
    "profiles.yml": "p:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: p.duckdb}\n",
    "models/sources.yml": "sources:\n  - name: raw\n    schema: main\n    tables: [{name: sales}]\n",
}
SALES = """select n as sale_id, n % 50 as shop_id, date '2024-01-01' + cast(hash(n) % 730 as int) as sold_on,
    cast(hash(n, 1) % 10000 as int) as cents, cast(hash(n, 2) % 9 as int) as quantity,
    hash(n, 3) % 1000 / 7 as weight from range({rows}) as t(n)"""
MODELS = {
    "stg_sales": "select sale_id, shop_id, sold_on, cents / 100 as amount, quantity, weight from {sales}",
    "daily": """select sold_on, shop_id, sum(amount) as amount, sum(quantity) as quantity, sum(weight) as weight,
        count(*) as sales from {stg_sales} group by 1, 2""",
}
# What someone would write by hand to compare the same totals: one query for each table.
PLAIN = [
    "select sold_on, sum(cents), sum(quantity), sum(weight), count(*) from sales group by 1",
    "select sold_on, sum(amount), sum(quantity), sum(weight), count(*) from stg_sales group by 1",
    "select sold_on, sum(amount), sum(quantity), sum(weight), sum(sales) from daily group by 1",
]


def write(root: Path, rows: int) -> None:
    import duckdb

    refs = {"sales": "{{ source('raw', 'sales') }}", "stg_sales": "{{ ref('stg_sales') }}"}
    for name, text in (FILES | {f"models/{name}.sql": sql.format(**refs) for name, sql in MODELS.items()}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    with duckdb.connect(root / "p.duckdb") as connection:
        for name, sql in {"sales": SALES, **MODELS}.items():
            connection.execute(f"create table {name} as {sql.format(rows=rows, sales='sales', stg_sales='stg_sales')}")


def plain(root: Path) -> None:
    import duckdb

    with duckdb.connect(root / "p.duckdb", read_only=True) as connection:
        for sql in PLAIN:
            connection.execute(sql).fetchall()


def laws(root: Path) -> None:
    from konstruct import Project

    found = Project(root).laws(confirm=True, warehouse=root / "p.duckdb")
    assert found.laws and all(law.always_held for law in found.laws), found
    assert all(law.partition for law in found.laws if law.kind != "additivity"), found


def measure_here(work: str, root: Path) -> None:
    """The first call pays for imports too. Each call opens the file anew, so none finds its blocks in memory."""
    seconds = []
    for _ in range(1 + ROUNDS):
        started = time.process_time()
        {"plain": plain, "laws": laws}[work](root)
        seconds.append(time.process_time() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    print(json.dumps([statistics.median(seconds[1:]), seconds[0], peak]))


def in_a_process(root: Path, *args: str) -> str:
    env = os.environ | {"XDG_CACHE_HOME": str(root.parent / "cache"), "XDG_CONFIG_HOME": str(root.parent / "config")}
    command = [sys.executable, __file__, "--root", str(root), *args]
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--root", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--work", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.root:
        return measure_here(options.work, options.root) if options.work else write(options.root, options.rows[0])
    print("| Rows | Work | CPU seconds | With imports | Peak MB |\n|---|---|---|---|---|")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch, "bench")
            in_a_process(root, "--rows", str(rows))
            for work in ("plain", "laws"):
                warm, first, peak = json.loads(in_a_process(root, "--work", work))
                print(f"| {rows:,} | {work} | {warm:.2f} | {first:.2f} | {peak:.0f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
