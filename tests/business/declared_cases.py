"""A lending library whose rows have NULLs and an orphan, and a way to run a metric on them."""

import duckdb

from konstruct.semantics.declared import declared_in

SEEDS = {
    "seeds/members.csv": "member_id,town,email\n1,Ash,a@example.com\n2,Oak,b@example.com\n3,Oak,\n",
    "seeds/loans.csv": (
        "loan_id,member_id,fee,days,lent_at\n1,1,2,7,2026-01-05 10:00:00\n2,1,,14,2026-01-20 11:00:00\n"
        "3,2,5,21,2026-02-01 09:00:00\n4,9,8,14,2026-02-02 09:00:00\n"
    ),
}


def declared(graph):
    return {metric.name: metric for metric in declared_in(graph).metrics}


def value_of(repo, name, **options):
    compiled = repo.project.compile_metric(name, **options)
    assert compiled.sql, compiled.refused
    with duckdb.connect() as connection:
        connection.execute("attach ':memory:' as p")
        for seed in (repo.root / "seeds").glob("*.csv"):
            connection.execute(f"create table p.main.{seed.stem} as from read_csv(?)", [str(seed)])
        rows = connection.execute(compiled.sql).fetchall()
    return rows if options else rows[0][0]
