"""Joins, filters and groupings: each as a sentence of its own, and together as the rows that a subquery reads."""

from __future__ import annotations

from konstruct.analysis.english.patterns import Filler, Pattern, Shape, joined, listed, one_or_listed, say
from konstruct.analysis.english.syntax import items
from konstruct.core.sql import printing, terms
from konstruct.core.sql.terms import Term

UNMATCHED = {
    "JOIN": "dropping rows with no match",
    "LEFT JOIN": "keeping rows on the left with no match",
    "RIGHT JOIN": "keeping rows on the right with no match",
    "FULL JOIN": "keeping rows on either side with no match",
    "ASOF JOIN": "taking the nearest match and dropping rows with none",
    "ASOF LEFT JOIN": "taking the nearest match and keeping rows on the left with none",
}
_TESTS = {
    "WHERE": "keeps only rows where",
    "PREWHERE": "keeps only rows where",
    "HAVING": "keeps only groups where",
    "QUALIFY": "keeps, once window functions are computed, only rows where",
    **{f"{join} ON": f"joins, {unmatched}, where" for join, unmatched in UNMATCHED.items()},
    **{f"{side}SEMI JOIN ON": "keeps only rows that have a match where" for side in ("", "LEFT ")},
    **{f"{side}ANTI JOIN ON": "keeps only rows that have no match where" for side in ("", "LEFT ")},
}
_LISTS = {
    "GROUP BY": "makes one row for each value of {of}",
    "PIVOT BY": "pivots to one row for each value of {of}",
    "DISTINCT": "drops duplicate rows, comparing {phrase}",
    "DISTINCT ON": "keeps the first row for each value of {of}",
    "UNION DISTINCT": "stacks the branches and drops duplicate rows, comparing {phrase}",
    "ORDER BY": "takes rows in order of {phrase}",
    "UNNEST": "makes one row for {phrase}",
    "UNPIVOT": "makes one row for each value present in {phrase}",
    "EXCEPT": "keeps the different rows of the first query that the second lacks, comparing {phrase}",
    "EXCEPT ALL": "drops a row of the first query for each equal row of the second, comparing {phrase}",
    "INTERSECT": "keeps the different rows that both queries have, comparing {phrase}",
    "INTERSECT ALL": "keeps each row as often as both queries have it, comparing {phrase}",
}
_BOUNDS = {
    ("LIMIT", "{}"): "keeps at most {} rows",
    ("LIMIT", "{} PERCENT"): "keeps {} percent of the rows",
    ("LIMIT", "{} WITH_TIES"): "keeps the first {} rows and any that tie with the last",
    ("OFFSET", "{}"): "skips the first {} rows, before any limit",
}
_ATTACHMENTS = {
    "LEFT JOIN": "with any matching rows of {}",
    "SEMI JOIN": "having a match in {}",
    "ANTI JOIN": "having no match in {}",
}


def clause(name: str, value: Term, effect: str = "") -> Pattern:
    """What one condition does, starting with a verb."""
    if name in _TESTS:
        # A filter on the optional side of a join decides what matches, and drops no row of the result.
        only_matches = effect in _ATTACHMENTS and name in ("WHERE", "PREWHERE", "HAVING", "QUALIFY", "JOIN ON")
        words = "counts as a match only rows where" if only_matches else _TESTS[name]
        return say(Shape.LOOSE, "{} {tests}", words, value)
    members = items(value)
    if name in ("AGGREGATE", "GROUP BY", "PIVOT BY") and not members:
        return say(Shape.LOOSE, "makes one row out of all rows")
    if name == "GROUP BY" and value.kind == terms.CALL:
        totals = " and a row of totals" if value.text == "WITH TOTALS" else ""
        return say(Shape.LOOSE, "groups, with subtotals{}, by {phrase}", totals, one_or_listed(value.args))
    if name in _LISTS and not (name == "UNPIVOT" and value.kind == terms.LITERAL):
        return say(Shape.LOOSE, _LISTS[name], one_or_listed(members))
    if (name, value.text) in _BOUNDS:
        return say(Shape.LOOSE, _BOUNDS[name, value.text], *value.args)
    if name == "VALUES":
        return say(Shape.LOOSE, "reads {} written in the query", value.text)
    if name == "UNION COLUMNS":
        return say(Shape.LOOSE, "stacks a branch by position, with the columns {}", value.text)
    if name == "FROM" and value.kind != terms.LITERAL:
        return say(Shape.LOOSE, "makes one row for {phrase}", value)
    sql = f"{name} {printing.to_sql(value)}"
    return Pattern(Shape.LOOSE, (f"applies {backticked(sql)}",), sql)


def backticked(sql: str) -> str:
    return f"`` {sql} ``" if "`" in sql else f"`{sql}`"


def row_set(term: Term) -> Pattern | None:
    if term.kind == terms.SCAN:
        return say(Shape.NAME, "{}", term.label) if term.text else say(Shape.PHRASE, "a single row")
    if term.kind == terms.CONDITION:
        return clause(term.label, term.args[0])
    if term.kind == terms.UNION_ALL:
        return say(Shape.PREFIX, "the stacked rows of {}", listed(term.args))
    if term.kind == terms.ATTACHED:
        matching = _where(say(Shape.PHRASE, "{}", term.args[0]), term.args[1].args)
        return say(Shape.PHRASE, _ATTACHMENTS[term.text], matching if term.args[1].args else term.args[0])
    conditions = tuple(arg for arg in term.args if arg.kind == terms.CONDITION)
    inputs = [arg for arg in term.args if arg.kind != terms.CONDITION]
    if term.kind == terms.BLOCK:
        attached = [arg for arg in inputs if arg.kind == terms.ATTACHED]
        paired = joined(Shape.PHRASE, " paired with ", [arg for arg in inputs if arg.kind != terms.ATTACHED], "")
        return _where(joined(Shape.PHRASE, " ", [paired, *attached]), conditions)
    if term.text in UNMATCHED:
        both = say(Shape.PHRASE, "{} joined to {}, {},", *inputs[:2], UNMATCHED[term.text])
        return _where(both, inputs[2].args)
    if term.text == "sorted":
        return say(Shape.PHRASE, "{} in order of {phrase}", inputs[0], one_or_listed(inputs[1:]))
    if not conditions:
        return say(Shape.PHRASE, "{}", inputs[0]) if term.text == "lateral" else None
    steps = joined(Shape.LOOSE, ", then ", conditions, "same")
    return say(Shape.LOOSE, "{}, from which it {same}", one_or_listed(inputs), steps)


def _where(rows: Pattern, conditions: tuple[Term, ...]) -> Pattern:
    if not conditions:
        return rows
    tests: list[Filler] = [condition.args[0] for condition in conditions]
    return say(Shape.LOOSE, "{same} where {same}", rows, joined(Shape.COMPOUND, " and ", tests, "test"))
