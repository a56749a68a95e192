"""How each warehouse resolves names, where that differs."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

_LOWER_CASE_WORD = re.compile(r"[a-z_][a-z0-9_$]*")


@dataclass(frozen=True)
class Dialect:
    parser: str  # sqlglot's name for it
    letter_case: str = "ignored"  # ignored, lower or upper (unless quoted), or kept
    lateral_aliases: bool = False  # a select item may read an earlier one's alias
    aliases_win: bool = False  # ...even over a real column
    aliases_win_in_group: bool = False
    struct_dots: bool = False  # `a.b` may be field b of column a
    whole_rows: bool = False  # a table's alias is a value
    renames_duplicates: bool = False  # a second column `x` becomes `x_1`
    first_match_wins: bool = False  # a bare name in two joined tables is not an error
    checks_unused_ctes: bool = False
    bare_date_parts: bool = False  # DATEADD(day, ...)
    has_unordered_nan: bool = False  # NOT (a < b) is not a >= b
    plus_joins_text: bool = False  # a + b is not b + a
    fills_with_defaults: bool = False  # the unmatched side of a join has 0 and '', not NULL
    drops_idle_casts: bool = False  # only for shapes whose types come from a catalog
    refuses: frozenset[str] = frozenset()  # the mistakes that only some warehouses are known to refuse

    def fold(self, name: str, quoted: bool = False) -> str:
        """The one spelling of a column or alias: lower case wherever the warehouse would accept that."""
        if self.letter_case == "kept":
            return name
        if not quoted or self.letter_case == "ignored":
            return name.lower()
        if self.letter_case == "upper":
            if name == name.upper():
                return name.lower()
            # On Snowflake "amount" is another column than amount, so its quotes are part of its name.
            return f'"{name}"' if _LOWER_CASE_WORD.fullmatch(name) else name
        return name

    def stored(self, name: str) -> str:
        """A folded name as the warehouse's own catalog spells it."""
        if self.letter_case == "upper" and _LOWER_CASE_WORD.fullmatch(name):
            return name.upper()
        return name[1:-1] if len(name) > 1 and name[0] == name[-1] == '"' else name


_REFUSED_BY_MOST = frozenset({"loose grouping", "repeated cte", "early having"})
_REFUSED_BY_STANDARD = _REFUSED_BY_MOST | {"cte without as", "join without on"}
_REFUSED_BY_POSTGRES = _REFUSED_BY_STANDARD | {"trailing comma", "repeated alias"}
_SPARK = Dialect(
    "spark", lateral_aliases=True, struct_dots=True, bare_date_parts=True, refuses=_REFUSED_BY_MOST | {"trailing comma"}
)
_TRINO = Dialect("trino", struct_dots=True, has_unordered_nan=True, refuses=_REFUSED_BY_STANDARD | {"trailing comma"})
_DIALECTS = {
    "duckdb": Dialect(
        "duckdb",
        lateral_aliases=True,
        struct_dots=True,
        whole_rows=True,
        renames_duplicates=True,
        refuses=_REFUSED_BY_STANDARD,
    ),
    "postgres": Dialect("postgres", "lower", whole_rows=True, checks_unused_ctes=True, refuses=_REFUSED_BY_POSTGRES),
    "redshift": Dialect(
        "redshift",
        lateral_aliases=True,
        struct_dots=True,
        bare_date_parts=True,
        plus_joins_text=True,
        refuses=_REFUSED_BY_POSTGRES,
    ),
    "snowflake": Dialect(
        "snowflake",
        "upper",
        lateral_aliases=True,
        bare_date_parts=True,
        refuses=frozenset({"loose grouping", "repeated alias"}),
    ),
    "bigquery": Dialect(
        "bigquery",
        aliases_win_in_group=True,
        struct_dots=True,
        whole_rows=True,
        has_unordered_nan=True,
        refuses=_REFUSED_BY_STANDARD | {"repeated alias"},
    ),
    "databricks": replace(_SPARK, parser="databricks"),
    "spark": _SPARK,
    "trino": _TRINO,
    "athena": _TRINO,
    "clickhouse": Dialect(
        "clickhouse",
        "kept",
        lateral_aliases=True,
        aliases_win=True,
        struct_dots=True,
        first_match_wins=True,
        fills_with_defaults=True,
        bare_date_parts=True,
        has_unordered_nan=True,
    ),
}
# For a warehouse with no entry: accept whatever any of them would, and normalise only what all of them allow.
_GENERIC = Dialect(
    "", lateral_aliases=True, struct_dots=True, bare_date_parts=True, has_unordered_nan=True, plus_joins_text=True
)
DIALECT_NAMES = tuple(_DIALECTS)


def dialect_named(name: str | None) -> Dialect:
    return _DIALECTS.get((name or "").lower(), _GENERIC)
