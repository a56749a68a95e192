"""Arithmetic, comparisons and other tests. A comparison with a missing value never holds, and no wording implies so."""

from __future__ import annotations

from konstruct.analysis.english.patterns import Pattern, Rule, Shape, is_number, joined, listed, say, string_of
from konstruct.core.sql import logic, terms
from konstruct.core.sql.terms import Term

_CHAINS = {"+": "plus", "JOIN+": "plus", "-": "minus", "*": "times", "/": "divided by", "||": "followed by"}
_COMPARISONS = {"=": "is", "<": "is less than", "<=": "is at most", ">": "is more than", ">=": "is at least"}
_OTHERS: dict[str, Rule] = {
    "%": (Shape.PHRASE, "the remainder of {} divided by {}"),
    "//": (Shape.PHRASE, "{} integer-divided by {}"),
    "IS DISTINCT FROM": (Shape.COMPOUND, "{phrase} differs from {phrase}, counting a missing value as a value"),
    "IS NOT DISTINCT FROM": (Shape.COMPOUND, "{phrase} is the same as {phrase}, counting a missing value as a value"),
}
_QUANTIFIERS = {"ANY": "some member of {}", "SOME": "some member of {}", "ALL": "every member of {}"}
_STATES: dict[tuple[str, str], Rule] = {
    ("{} IS {}", "NULL"): (Shape.TEST, "{phrase} has no value"),
    ("{} IS NOT {}", "NULL"): (Shape.TEST, "{phrase} has a value"),
    ("{} IS {}", "TRUE"): (Shape.TEST, "{phrase} is known to be true"),
    ("{} IS {}", "FALSE"): (Shape.TEST, "{phrase} is known to be false"),
    ("{} IS NOT {}", "TRUE"): (Shape.TEST, "{phrase} is not known to be true"),
    ("{} IS NOT {}", "FALSE"): (Shape.TEST, "{phrase} is not known to be false"),
}
_MATCHES = {
    "{} LIKE {}": "{phrase} matches the pattern {}",
    "{} ILIKE {}": "{phrase} matches the any-case pattern {}",
    "{} NOT LIKE {}": "{phrase} has a value that does not match the pattern {}",
    "{} NOT ILIKE {}": "{phrase} has a value that does not match the any-case pattern {}",
}


def operator(term: Term) -> Pattern | None:
    name, args = term.text, term.args
    if name in ("AND", "OR"):
        return joined(Shape.COMPOUND, f" {name.lower()} ", args, "test")
    if name == "NOT":
        if args[0].kind == terms.FORM and args[0].text == "EXISTS {}" and (rows := _searched(args[0])):
            return say(Shape.TEST, "there is no row in {}", rows)
        return say(Shape.COMPOUND, "it is false that {test}", args[0])
    if name in _CHAINS:
        continues = args[0].kind == terms.OPERATOR and args[0].text == name
        return say(Shape.PHRASE, f"{'{phrase}' if continues else '{}'} {_CHAINS[name]} {{}}", *args)
    if name in _OTHERS:
        return say(*_OTHERS[name], *args)
    return _comparison(name, *args) if name in (*_COMPARISONS, "<>") else None


def _comparison(name: str, left: Term, right: Term) -> Pattern | None:
    if logic.NULL.digest in (left.digest, right.digest):
        return None  # it never holds, and any wording would pass for IS NULL
    several = _quantified(right)
    if name != "<>":
        return say(Shape.TEST, f"{{phrase}} {_COMPARISONS[name]} {{phrase}}", left, several or right)
    if several:
        return say(Shape.TEST, "{phrase} is known to differ from {phrase}", left, several)
    if _is_value(left) and not _is_value(right):
        left, right = right, left
    other = "{}" if _is_value(right) else "that of {phrase}"
    return say(Shape.TEST, f"{{phrase}} has a value other than {other}", left, right)


def _is_value(term: Term) -> bool:
    return (
        is_number(term)
        or string_of(term) is not None
        or (term.kind == terms.LITERAL and term.text in ("TRUE", "FALSE"))
    )


def _quantified(term: Term) -> Pattern | None:
    if term.kind == terms.CALL and term.text in _QUANTIFIERS and len(term.args) == 1:
        return say(Shape.PREFIX, _QUANTIFIERS[term.text], _collection(term.args[0]))
    return None


def _collection(term: Term) -> Term | Pattern:
    if term.kind == terms.ANCHORED and term.text == "subquery":
        return say(Shape.PHRASE, "the values of {} in {}", *term.args)
    return term


def _searched(exists: Term) -> Term | None:
    subquery = exists.args[0]
    return subquery.args[1] if subquery.kind == terms.ANCHORED else None


def predicate(term: Term) -> Pattern | None:
    """The tests that are syntax rather than operators."""
    syntax, args = term.text, term.args
    if syntax in ("{} IS {}", "{} IS NOT {}"):
        rule = _STATES.get((syntax, args[1].text)) if args[1].kind == terms.LITERAL else None
        return say(*rule, args[0]) if rule else None
    if syntax in _MATCHES:
        if several := _quantified(args[1]):
            # Warehouses disagree on what NOT LIKE ANY denies.
            return (
                None
                if "NOT" in syntax
                else say(Shape.TEST, _MATCHES[syntax].replace("{}", "of {of}"), args[0], several)
            )
        return say(Shape.TEST, _MATCHES[syntax], *args)
    if syntax == "EXISTS {}" and (rows := _searched(term)):
        return say(Shape.TEST, "there is a row in {}", rows)
    if syntax == "{} IN ({})":
        return say(Shape.TEST, "{phrase} is one of {}", args[0], listed(args[1].args))
    if syntax == "{} IN {}":
        return say(Shape.TEST, "{phrase} is among {}", args[0], _collection(args[1]))
    # One missing value among the options makes NOT IN hold for no row, hence "known to".
    if syntax == "{} NOT IN ({})":
        words = "has a value other than" if all(map(_is_value, args[1].args)) else "is known to differ from"
        return say(Shape.TEST, f"{{phrase}} {words} each of {{}}", args[0], listed(args[1].args))
    if syntax == "{} NOT IN {}":
        return say(Shape.TEST, "{phrase} is known to differ from all of {}", args[0], _collection(args[1]))
    return None
