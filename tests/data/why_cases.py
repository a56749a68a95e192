"""A small library in a warehouse, and the engine's own answers to judge `why` by."""

import re
from contextlib import contextmanager

from konstruct.analysis.why.tracing import why

TABLES = {
    "members": (
        "member_id integer, town text, sponsor_id integer",
        [(1, "Ash", None), (2, "Oak", 1), (3, "Elm", 1), (4, "Oak", 2), (5, None, 2), (6, "O'Dell", None)],
    ),
    "loans": (
        "loan_id integer, member_id integer, days integer, state text",
        [
            (1, 1, 7, "back"), (2, 1, 14, "back"), (3, 1, 3, "void"), (4, 2, 21, "out"), (5, 2, 9, "back"),
            (6, 3, 28, "void"), (7, 9, 5, "back"), (8, 5, 11, "out"), (9, None, 2, "out"), (10, 1, 30, "out"),
        ],
    ),
    "fees": (
        "fee_id integer, loan_id integer, amount numeric(10, 2), kind text",
        [
            (1, 1, 2.5, "late"), (2, 1, 4, "damage"), (3, 2, 8, "late"), (4, 3, 16, "late"), (5, 4, 32, "late"),
            (6, 5, None, "late"), (7, 5, -1, "refund"), (8, 99, 64, "late"), (9, 8, 128, "damage"), (10, 2, 0.25, "x"),
        ],
    ),
}  # fmt: skip


def load(warehouse, tables=TABLES):
    with warehouse.connected() as connection:
        connection.execute("create schema raw")
        for name, (columns, rows) in tables.items():
            values = ", ".join(f"({', '.join(map(_literal, row))})" for row in rows)
            connection.execute(f"create table raw.{name} ({columns}); insert into raw.{name} values {values}")


def _literal(value):
    return "null" if value is None else "'" + str(value).replace("'", "''") + "'"


def write(repo, models, tables=TABLES):
    """`@x` is a model, and `#x` a source."""
    listed = ", ".join(f"{{name: {name}}}" for name in tables)
    repo.write({"seeds/loans.csv": None, "seeds/members.csv": None})
    repo.write({"models/sources.yml": f"sources: [{{name: raw, tables: [{listed}]}}]"})
    return repo.models(
        **{name: re.sub(r"#([a-z]\w+)", r"{{ source('raw', '\1') }}", sql) for name, sql in models.items()}
    )


@contextmanager
def asking(repo, warehouse):
    with repo.project._bench(warehouse.address) as bench:

        def ask(column, limit=1000, max_rows=1000, **where):
            where = {name: None if value is None else str(value) for name, value in where.items()}
            return why(bench, column, where, limit=limit, max_rows=max_rows)

        ask.bench = bench
        yield ask


def name_of(row):
    """Such as `fees 3`."""
    return f"{row.relation.rpartition('.')[2]} {next(iter(row.values.values()))}"


def shares(result):
    return {name_of(each.rows[0]): each.values[0] for each in result.contributions}


def left_out(result):
    return {name_of(each.row): each.reason for each in result.excluded}


def rebuilt(ask, models, column, where, without=(), tables=TABLES):
    """The column's values when the engine runs the models' own text, with some source rows deleted."""
    sql = {}
    for name, (columns, _) in tables.items():
        gone = [row.split()[1] for row in without if row.split()[0] == name]
        sql[f"raw_{name}"] = f"select * from raw.{name} where {columns.split()[0]} not in ({', '.join(['-1', *gone])})"
    for name, text in models.items():
        sql[name] = re.sub(r"#(?=[a-z])", "raw_", re.sub(r"\{\{.*?\}\}|@", "", text))
    model, output = column.split(".")
    key = " and ".join(f"{k} is null" if v is None else f"{k} = {_literal(v)}" for k, v in where.items()) or "true"
    ctes = ", ".join(f"{name} as ({text})" for name, text in sql.items())
    return [value for (value,) in ask.bench.sandbox.query(f"with {ctes} select {output} from {model} where {key}").rows]
