"""Terms as SQL text, with named steps when the plain text would be too long to read."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from konstruct.core.sql import terms
from konstruct.core.sql.terms import Term

LONGEST_TEXT = 4000
# A term that is used once is still given a name past this length, so that a long chain reads line by line.
_LONGEST_STEP = 300
_SHORTEST_STEP = 40

_ATOM = 9
_COMPARISON = 4
_PRECEDENCE = {"OR": 1, "AND": 2, "NOT": 3, "||": 5, "+": 6, "-": 6, "JOIN+": 6, "*": 7, "/": 7, "//": 7, "%": 7}
_PLAIN_NAME = re.compile(r'\*|"[^"]*"|[^\W\d][\w$]*')
# A template that starts or ends with a slot, as `{} LIKE {}` does, binds like a comparison.
_OPEN_ENDED = re.compile(r"^\{\} |[ -]\{\}$")
_LOOSE_SLOT = re.compile(r"(?<=\()\{\}(?=[,)]| AS )|(?<=, )\{\}(?=[,)])")
_UNBRACKETED = ("CASE ", "DISTINCT ", "{} OVER", "{} ASC", "{} DESC", "{} FILTER", "{} WITHIN", "{} IGNORE")

_Text = tuple[str, int]


def to_sql(term: Term, *, context: bool = False, limit: int = LONGEST_TEXT) -> str:
    """`term` as SQL. With `context`, comments say which rows each part is computed over."""
    if term.size <= limit:
        text = _print(term, context, None)
        if len(text) <= limit:
            return text
    uses = Counter(arg.digest for part in terms.walk([term], terms.value_args) for arg in terms.value_args(part))
    return _print(term, context, uses)


def _print(root: Term, context: bool, uses: Mapping[bytes, int] | None) -> str:
    done: dict[bytes, _Text] = {}
    steps: list[str] = []
    for term in terms.walk([root], terms.value_args):
        text, binding = one(term, [done[arg.digest] for arg in terms.value_args(term)], context)
        if uses is not None and term is not root:
            longest = _SHORTEST_STEP if uses[term.digest] > 1 else _LONGEST_STEP
            if len(text) > longest and term.kind not in (terms.COLUMN, terms.SET):
                steps.append(f"step_{len(steps) + 1} = {text}")
                text, binding = f"step_{len(steps)}", _ATOM
        done[term.digest] = text, binding
    text = done[root.digest][0]
    if text == f"step_{len(steps)}":
        text = steps.pop().partition(" = ")[2]
    return "\n".join([text, "where", *reversed(steps)]) if steps else text


def one(term: Term, args: list[_Text], context: bool) -> _Text:
    """One term's text and how tightly it binds, from those of its arguments."""
    kind = term.kind
    if kind == terms.COLUMN:
        return f"{term.args[0].label}.{quoted(term.text)}", _ATOM
    if kind == terms.OPERATOR:
        return _operator(term.text, args)
    if kind == terms.FORM or (kind == terms.CALL and "{}" in term.label):
        return _form(term.label, args)
    if kind == terms.ROLE:
        return _role(term, args[0], context)
    if kind == terms.ANCHORED:
        if term.text == "subquery":
            return f"(SELECT {args[0][0]} FROM {relations_of(term.args[1])})", _ATOM
        if context:
            return f"{_bracketed(args[0], _ATOM)} /* {term.text} of {relations_of(term.args[1])} */", _ATOM
        return args[0]
    texts = [text for text, _ in args]
    if kind == terms.CALL:
        return f"{term.label or term.text}({', '.join(texts)})", _ATOM
    if kind == terms.SET:
        return ", ".join(texts), _ATOM
    if kind in (terms.BRANCHES, terms.EITHER):
        distinct = texts if context else list(dict.fromkeys(texts))
        name = "UNION" if kind == terms.BRANCHES else "ONE_OF"
        return args[0] if len(distinct) == 1 else (f"{name}({', '.join(distinct)})", _ATOM)
    return term.label or term.text, _ATOM


def _operator(operator: str, args: list[_Text]) -> _Text:
    binding = _PRECEDENCE.get(operator, _COMPARISON)
    if operator == "NOT":
        return f"NOT {_bracketed(args[0], _COMPARISON + 1)}", binding
    first = _bracketed(args[0], binding + (binding == _COMPARISON))
    rest = [_bracketed(arg, binding + 1) for arg in args[1:]]
    return f" {operator.removeprefix('JOIN')} ".join([first, *rest]), binding


def _form(template: str, args: list[_Text]) -> _Text:
    loose = {slot.start() for slot in _LOOSE_SLOT.finditer(template)}
    free = template.startswith(_UNBRACKETED) or " ORDER BY " in template
    pieces = template.split("{}", len(args))
    text, position = [pieces[0]], len(pieces[0])
    for arg, piece in zip(args, pieces[1:], strict=True):
        tight = piece.startswith((".", "[", ":")) or text[-1] == "-"
        text += [arg[0] if free or position in loose else _bracketed(arg, _ATOM if tight else _COMPARISON + 1), piece]
        position += 2 + len(piece)
    return "".join(text), _COMPARISON if not free and _OPEN_ENDED.search(template) else _ATOM


def _role(term: Term, inner: _Text, context: bool) -> _Text:
    column = term.args[0]
    if column.kind == terms.COLUMN and (context or term.text != terms.OUTER_QUERY):
        return f"{column.args[0].label}@{term.text}.{quoted(column.text)}", _ATOM
    return (f"{_bracketed(inner, _ATOM)}@{term.text}", _ATOM) if context else inner


def _bracketed(arg: _Text, at_least: int) -> str:
    return arg[0] if arg[1] >= at_least else f"({arg[0]})"


def quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else '"' + name.replace('"', '""') + '"'


def row_inputs(term: Term) -> tuple[Term, ...]:
    """The row sets that a row set is made from."""
    if term.kind == terms.CONDITION:
        return ()
    return tuple(arg for arg in term.args if arg.kind in terms.ROW_KINDS or arg.kind == terms.ROLE)


def relations_of(rows: Term) -> str:
    scans = (scan for scan in terms.walk([rows], row_inputs) if scan.kind == terms.SCAN)
    return ", ".join(scan.label or "(...)" for scan in scans) or "no table"
