"""Three small tables, as Konstruct sees them and as DuckDB holds them."""

import random
from collections import Counter

import duckdb

from konstruct.core.sql.dialects import dialect_named
from konstruct.core.sql.records import Shape
from konstruct.core.sql.summary import analyse_query

TABLES = ("t", "u", "v")


def shape(parts):
    name = parts[-1]
    return Shape(name, name, dict.fromkeys("abc", "int")) if name in TABLES else Shape(name, name, open=True)


def analysed(sql, dialect="duckdb"):
    return analyse_query(sql, dialect_named(dialect), shape)


def databases(count, seed=1):
    """Databases whose tables have NULLs and duplicates, and are sometimes empty."""
    rng = random.Random(seed)
    made = []
    for number in range(count):
        connection = duckdb.connect(config={"threads": 1})
        for position, table in enumerate(TABLES):
            connection.execute(f"create table {table} (a int, b int, c int)")
            size = 0 if number == position + 1 else rng.randint(4, 8)
            rows = [[rng.choice([None, 0, 1, 1, 2, 3]) for _ in "abc"] for _ in range(size)]
            if rows:
                connection.executemany(f"insert into {table} values (?, ?, ?)", [*rows, rows[0]])
        made.append(connection)
    return made


def result(connection, sql, columns=None):
    """The rows as a bag, with the columns in the order of their names."""
    cursor = connection.execute(sql)
    names = [column[0] for column in cursor.description]
    order = [names.index(name) for name in sorted(names if columns is None else columns)]
    return Counter(tuple(str(row[position]) for position in order) for row in cursor.fetchall())
