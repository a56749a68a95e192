"""The first day of a period, in each dialect. A week starts on Monday in all of them, whatever the session's settings.

sqlglot's own translation starts it on Sunday in some, and gives others a function that they lack.
"""

from __future__ import annotations

GRAINS = ("day", "week", "month", "quarter", "year")

_STANDARD = {grain: f"CAST(DATE_TRUNC('{grain}', {{0}}) AS DATE)" for grain in GRAINS}
_TSQL = {grain: f"CAST(DATETRUNC({grain.replace('week', 'iso_week')}, {{0}}) AS DATE)" for grain in GRAINS}
_ORACLE_UNITS = dict(zip(GRAINS, ("DD", "IW", "MM", "Q", "YYYY"), strict=True))
_ORACLE = {grain: f"TRUNC({{0}}, '{unit}')" for grain, unit in _ORACLE_UNITS.items()}
_CLICKHOUSE_CALLS = ("toDate", "toMonday", "toStartOfMonth", "toStartOfQuarter", "toStartOfYear")
_USING_STANDARD = (
    "", "athena", "databricks", "dremio", "drill", "druid", "duckdb", "dune", "materialize", "postgres", "presto",
    "redshift", "risingwave", "singlestore", "spark", "spark2", "starrocks", "trino",
)  # fmt: skip

STARTS: dict[str, dict[str, str]] = {
    **dict.fromkeys(_USING_STANDARD, _STANDARD),
    **dict.fromkeys(("tsql", "fabric"), _TSQL),
    **dict.fromkeys(("oracle", "teradata", "exasol"), _ORACLE),
    # Its DATE_TRUNC follows the WEEK_START parameter.
    "snowflake": _STANDARD | {"week": "DATEADD(day, 1 - DAYOFWEEKISO({0}), CAST({0} AS DATE))"},
    "bigquery": {g: f"DATE_TRUNC(CAST({{0}} AS DATE), {g.replace('week', 'isoweek').upper()})" for g in GRAINS},
    "clickhouse": {grain: f"{call}({{0}})" for grain, call in zip(GRAINS, _CLICKHOUSE_CALLS, strict=True)},
    "doris": {grain: f"CAST(DATE_TRUNC({{0}}, '{grain}') AS DATE)" for grain in GRAINS},
    "hive": {grain: f"CAST({text} AS DATE)" for grain, text in _ORACLE.items()}
    | {"day": "CAST({0} AS DATE)", "week": "CAST(NEXT_DAY(DATE_SUB({0}, 7), 'MO') AS DATE)"},
    "mysql": {
        "day": "DATE({0})",
        "week": "DATE_SUB(DATE({0}), INTERVAL WEEKDAY({0}) DAY)",
        "month": "DATE_SUB(DATE({0}), INTERVAL (DAYOFMONTH({0}) - 1) DAY)",
        "quarter": "DATE_ADD(MAKEDATE(YEAR({0}), 1), INTERVAL (QUARTER({0}) - 1) QUARTER)",
        "year": "MAKEDATE(YEAR({0}), 1)",
    },
    "sqlite": {
        "day": "DATE({0})",
        "week": "DATE({0}, '-6 days', 'weekday 1')",
        "month": "DATE({0}, 'start of month')",
        "quarter": "DATE({0}, 'start of month', '-' || ((STRFTIME('%m', {0}) - 1) % 3) || ' months')",
        "year": "DATE({0}, 'start of year')",
    },
}
DIALECTS = tuple(sorted(filter(None, STARTS)))
