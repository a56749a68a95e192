"""Postgres. Each query has a read-only transaction of its own, which is rolled back.

Such a transaction allows no temporary table, so a copy is held here and sent with each query that reads it.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from konstruct.sandbox.base import (
    COPY_PREFIX,
    Column,
    Copy,
    Limits,
    Rows,
    Sandbox,
    SandboxError,
    StatementError,
    Unbuilt,
)
from konstruct.sandbox.quoting import quote

_SECONDS_TO_CONNECT = 10
_SECONDS_OF_GRACE = 5
# READ ONLY does not stop a function from reading a file, opening a connection or changing a setting.
# Those that can are volatile. The warehouse's own SQL functions are its owner's concern.
_ACTING_FUNCTIONS = """
select p.proname::text from pg_catalog.pg_proc p join pg_catalog.pg_language l on l.oid = p.prolang
where p.provolatile = 'v' and not 'internal'::regtype = any(p.proargtypes)
and (l.lanname not in ('sql', 'plpgsql') or p.pronamespace = 'pg_catalog'::regnamespace)
"""
_HARMLESS = re.compile(r"random\w*|clock_timestamp|timeofday|gen_random_\w+|uuid_?(generate_)?v\d\w*")
_SERVER_FILES = {
    "pg_authid", "pg_shadow", "pg_file_settings", "pg_hba_file_rules", "pg_ident_file_mappings", "crosstab",
    "connectby", "xpath_table",
}  # fmt: skip
_KEEPALIVE = {"keepalives_idle": 15, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 30_000}


def settings_from(url: str) -> dict[str, Any]:
    # libpq would take the rest of a password for the host or the database, and name that in its errors.
    if "://" in url and (url.count("@") > 1 or re.match(r"[^/]*//[^@]*:[^@]*/[^@]*@", url)):
        raise SandboxError("the Postgres URL is ambiguous. In a password, write @ as %40 and / as %2F.")
    try:
        return dict(conninfo_to_dict(url))
    except psycopg.Error:
        # Its message quotes the text.
        raise SandboxError("the Postgres URL does not parse. In a password, write % as %25 and @ as %40.") from None


class PostgresSandbox(Sandbox):
    engine = "postgres"

    def __init__(self, settings: Mapping[str, Any], limits: Limits) -> None:
        """`settings` are libpq's, and may have dbt's `role` and `search_path` too."""
        given = {key: value for key, value in settings.items() if value is not None}
        self._session = {key: str(given.pop(key)) for key in ("role", "search_path") if key in given}
        self._secrets = [str(given[key]) for key in ("password", "sslpassword") if given.get(key)]
        port = f":{given['port']}" if "port" in given else ""
        super().__init__(f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}", limits)
        self._copies: dict[str, tuple[Copy, str]] = {}
        self._types: dict[tuple[int, int], str] = {}
        self._refused = set(_SERVER_FILES)
        options = {"connect_timeout": _SECONDS_TO_CONNECT, "application_name": "konstruct", **_KEEPALIVE, **given}
        try:
            self._connection = psycopg.connect(cursor_factory=psycopg.RawCursor, prepare_threshold=None, **options)
        except psycopg.Error as error:
            is_login = re.search("password|authentication|pg_hba|role .* (does not exist|not permitted)", str(error))
            what = "refused the login" if is_login else "cannot be reached"
            advice = "Check the user and the password." if is_login else "Check the address, and that the server is up."
            raise SandboxError(f"{self.label} {what}: {self._said(error)}. {advice}") from None
        self._connection.read_only = True
        try:
            with self._transaction() as cursor:
                names = [name for (name,) in cursor.execute(_ACTING_FUNCTIONS)]
        except StatementError as error:
            self.close()
            raise SandboxError(f"{self.label} cannot be read: {error}") from None
        self._refused |= {name.lower() for name in names if not _HARMLESS.fullmatch(name)}

    def _fetch(self, sql: str, most_rows: int) -> Rows:
        return self._run(f"select * from (\n{sql}\n) as result limit $1", most_rows)

    def _keep(self, name: str, sql: str, most_rows: int) -> Copy:
        columns = self.columns(sql)
        if len({column.name for column in columns}) < len(columns):
            raise StatementError("two of its columns have the same name")
        # As text, every type comes back as it was, and a JSON null stays apart from NULL.
        places = [f"c{place}" for place in range(len(columns))]
        texts = ", ".join(f"{place}::text" for place in places)
        limited = f"select {texts} from (\n{sql}\n) as result({', '.join(places)}) limit $1"
        ((rows, data),) = self._run(
            f"select count(*), coalesce(json_agg(kept), '[]')::text from ({limited}) as kept", most_rows
        ).rows
        if len(data) + sum(len(other) for _, other in self._copies.values()) > self.limits.memory_mb * 1_000_000:
            raise self._out_of_memory()
        self._copies[name] = Copy(name, tuple(columns), rows), data
        return self._copies[name][0]

    def drop(self, copy: Copy) -> None:
        self._copies.pop(copy.name, None)

    def close(self) -> None:
        self._connection.close()

    def _run(self, sql: str, most_rows: int) -> Rows:
        # Every word counts, in a comment or a string too: no difference between two lexers can then hide a call.
        words = set(re.findall(r"\w+", sql.lower()))
        if refused := sorted(words & self._refused) or re.findall(r'(?i)u&"', sql):
            raise StatementError(f"the SQL was refused: {refused[0]} can write, or reach a file or the network")
        used = [self._copies[word] for word in sorted(words) if word.startswith(COPY_PREFIX) and word in self._copies]
        ctes = ", ".join(_as_cte(copy, place) for place, (copy, _) in enumerate(used, 2))
        with self._transaction(guesses_sizes=bool(used)) as cursor:
            # With a parameter, the protocol itself takes only one statement.
            cursor.execute(f"with {ctes} {sql}" if used else sql, [most_rows, *(data for _, data in used)])
            result = cursor.pgresult
            assert result is not None and cursor.description is not None
            names = [column.name for column in cursor.description]
            types = [(result.ftype(place), result.fmod(place)) for place in range(len(names))]
            rows = cursor.fetchall()
            return Rows(list(map(Column, names, self._type_names(cursor, types))), rows)

    def _type_names(self, cursor: psycopg.Cursor[Any], types: Sequence[tuple[int, int]]) -> list[str]:
        for key in set(types) - self._types.keys():
            self._types[key] = cursor.execute("select format_type($1::oid, $2::int)", key).fetchall()[0][0]
        return [self._types[key] for key in types]

    @contextmanager
    def _transaction(self, *, guesses_sizes: bool = False) -> Iterator[psycopg.Cursor[Any]]:
        settings = self._session | {
            "statement_timeout": str(max(round(self.limits.seconds * 1000), 1)),
            # It is a limit for each sort or hash, and a query may have many.
            "work_mem": f"{max(min(self.limits.memory_mb // 16, 64), 1)}MB",
            "standard_conforming_strings": "on",
            "extra_float_digits": "3",
            "jit": "off",
        }
        # The planner takes every copy for 100 rows, and would join large ones row by row.
        settings |= {"enable_nestloop": "off"} if guesses_sizes else {}
        timer = threading.Timer(self.limits.seconds + _SECONDS_OF_GRACE, self._cancel)
        timer.start()
        try:
            with self._connection.cursor() as cursor:
                cursor.execute(
                    "select set_config(name, value, true) from unnest($1::text[], $2::text[]) as s(name, value)",
                    [list(settings), list(settings.values())],
                )
                yield cursor
        except psycopg.Error as error:
            raise self._explained(error) from None
        finally:
            timer.cancel()
            with suppress(psycopg.Error):
                self._connection.rollback()

    def _cancel(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel_safe()

    def _explained(self, error: psycopg.Error) -> Exception:
        if self._connection.broken or self._connection.closed:
            return SandboxError(f"the connection to {self.label} was lost: {self._said(error)}. Nothing was changed.")
        if isinstance(error, errors.QueryCanceled):
            return self._out_of_time()
        if isinstance(error, errors.ReadOnlySqlTransaction) or "data-modifying" in str(error):
            return StatementError("the SQL was refused: it writes to the warehouse")
        # Class 42 is about SQL and names. One with no place in the query may be of a value, as in `name::regclass`.
        is_placed = error.diag.statement_position or isinstance(error, errors.InsufficientPrivilege)
        if not (error.sqlstate or "").startswith("42") or (self.withholds_values and not is_placed):
            return self._about_the_data(f"Postgres raised {type(error).__name__}", self._said(error))
        is_missing = isinstance(error, errors.UndefinedTable) and str(error).startswith("relation")
        return (Unbuilt if is_missing else StatementError)(self.masked(self._said(error)))

    def _said(self, error: psycopg.Error) -> str:
        message = error.diag.message_primary or str(error).splitlines()[0].rpartition("failed: ")[2]
        for secret in self._secrets:
            message = message.replace(secret, "***")
        return message.removeprefix("FATAL:").strip().rstrip(".")


def _as_cte(copy: Copy, parameter: int) -> str:
    typed = ", ".join(f"cast(c{n} as {column.type}) as {quote(column.name)}" for n, column in enumerate(copy.columns))
    texts = ", ".join(f"c{n} text" for n in range(len(copy.columns)))
    return f"{copy.name} as materialized (select {typed} from json_to_recordset(${parameter}::json) as kept({texts}))"
