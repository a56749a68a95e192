"""Finds the one rule that words a term, and quotes the term when there is none."""

from __future__ import annotations

from konstruct.analysis.english import clauses, functions, naming, operators, syntax
from konstruct.analysis.english.context import is_said
from konstruct.analysis.english.patterns import Pattern, Shape, is_number, joined, listed, say, string_of
from konstruct.core.sql import printing, terms
from konstruct.core.sql.terms import Term

_CONSTANTS = {"NULL": "no value", "TRUE": "true", "FALSE": "false"}
# Past this many parts, only the outermost is quoted and the parts inside it are worded.
_LARGEST_QUOTE = 12


def pattern_of(term: Term) -> Pattern:
    """For any term but a column."""
    while term.kind == terms.ANCHORED and not is_said(term):
        term = term.args[0]
    if naming.is_column(term):
        return say(Shape.NAME, "{}", term)
    return _worded(term) or _quoted(term)


def _worded(term: Term) -> Pattern | None:
    kind = term.kind
    if kind == terms.LITERAL:
        if is_number(term) or string_of(term) is not None or term.text in _CONSTANTS:
            return say(Shape.NAME, "{}", _CONSTANTS.get(term.text, term.text))
        return functions.call(term.text, ()) if term.text.startswith("CURRENT_") else None
    if kind == terms.OPERATOR:
        return operators.operator(term)
    if kind == terms.CALL:
        return functions.call(term.text, term.args)
    if kind == terms.FORM:
        return syntax.form(term)
    if kind == terms.ANCHORED:
        return _anchored(term)
    if kind == terms.ROLE:
        return say(Shape.SUFFIX, "{subject} in {}", term.args[0], naming.role_words([term.text]))
    if kind == terms.SET:
        return listed(term.args)
    if kind == terms.BRANCHES:
        return say(Shape.PREFIX, "its union branch's value among {}", listed(term.args))
    if kind == terms.EITHER:
        return say(Shape.PREFIX, "whichever exists of {}", listed(term.args))
    return clauses.row_set(term) if kind in terms.ROW_KINDS else None


def _anchored(term: Term) -> Pattern:
    value, rows = term.args
    if term.text == "subquery":
        return say(Shape.PHRASE, "{} looked up in {}", value, rows)
    if term.text == "over":
        return say(Shape.PHRASE, "{} computed over {}", value, rows)
    if term.text == "matched rows":
        return say(Shape.LOOSE, "{phrase} where there is a row of {}, else no value", value, _side(rows))
    return say(Shape.PHRASE, "{phrase} from draw {}", value, term.text.removeprefix("call "))


def _side(rows: Term) -> str:
    relations = printing.relations_of(rows)
    return f"({relations})" if " " in relations else relations


def _quoted(term: Term) -> Pattern:
    if term.kind in terms.ROW_KINDS:
        sql = term.text.upper()
        return Pattern(Shape.PHRASE, say(Shape.PHRASE, "{} of {}", clauses.backticked(sql), _side(term)).parts, sql)
    # The SQL of a subquery or of an outer join's value leaves out its rows, which the wording keeps.
    if term.size <= _LARGEST_QUOTE and all(t.kind != terms.ANCHORED for t in terms.walk([term], terms.value_args)):
        sql = printing.to_sql(term)
        return Pattern(Shape.NAME, (clauses.backticked(sql),), sql)
    inner = terms.unique(arg for arg in term.args if arg.kind != terms.LITERAL)
    letters = {arg.digest: f"x{number}" for number, arg in enumerate(inner, 1)}
    shell = term.with_args(Term(terms.LITERAL, letters[a.digest]) if a.digest in letters else a for a in term.args)
    sql = printing.to_sql(shell)
    meanings = [say(Shape.PHRASE, "{} standing for {}", letters[arg.digest], arg) for arg in inner]
    words = joined(Shape.LOOSE, ", with ", [clauses.backticked(sql), *meanings])
    return Pattern(Shape.LOOSE, words.parts, sql)
