"""Resolves a column reference to a column, an alias or a struct field, as the warehouse would."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto

from sqlglot import exp

from konstruct.core.sql import parsing, rows, structs, terms, vocabulary
from konstruct.core.sql.records import UNKNOWN_VALUE, Problem
from konstruct.core.sql.scope import Output, Scope, Source
from konstruct.core.sql.terms import Term


class Aliases(Enum):
    """Whether a bare name may be an alias of the select list."""

    HIDDEN = auto()
    AFTER_COLUMNS = auto()
    AFTER_GROUP_KEYS = auto()
    FIRST = auto()


# Binds the select item with this alias, if there is one.
AliasBinder = Callable[[str], Output | None]


def resolve(path: Sequence[str], node: exp.Expr, scope: Scope, aliases: Aliases, alias: AliasBinder) -> Output:
    """The value of `a`, `a.b` or a longer path. One that names nothing is recorded as a problem."""
    depth, level = 0, scope
    while True:
        found = _in_scope(path, node, level, aliases if level is scope else None, alias)
        if found is not None:
            level.correlations += depth > 0
            for _ in range(depth):
                found = found.valued(rows.in_role(terms.OUTER_QUERY, [found.term])[0])
            return found
        if level.outer is None:
            return _unresolved(path, node, scope)
        depth, level = depth + 1, level.outer


def _in_scope(
    path: Sequence[str], node: exp.Expr, scope: Scope, aliases: Aliases | None, alias: AliasBinder
) -> Output | None:
    """`aliases` is None in the scope of an outer query."""
    groups = scope.groups if aliases else None
    for split in range(min(len(path) - 1, 3), 0, -1):
        if named := scope.sources_named(path[:split]):
            name = path[split]
            found = _pick(name, [output for source in named for output in source.find(name)], node, scope)
            found = found or _guessed(name, [output for source in named for output in source.guess(name)], scope)
            if found is not None:
                if groups and split == len(path) - 1:
                    groups.note(found, node)
                return _fields(found, path[split + 1 :], node, scope)
            if not scope.statement.dialect.struct_dots or _known(path[0], node, scope) is None:
                return _missing(name, node, scope, named)
    if len(path) > 1 and (not scope.statement.dialect.struct_dots or _names_outer_source(path, scope)):
        return None
    found = _bare(path[0], node, scope, aliases or Aliases.HIDDEN, alias)
    # Warehouses differ on whether a name that is also an alias means the column.
    if found and groups and len(path) == 1 and (aliases is Aliases.HIDDEN or path[0] not in scope.aliases):
        groups.note(found, node)
    return found and _fields(found, path[1:], node, scope)


def _names_outer_source(path: Sequence[str], scope: Scope) -> bool:
    level = scope.outer
    while level is not None and not any(level.source_named(path[:split]) for split in range(1, len(path))):
        level = level.outer
    return level is not None


def _bare(name: str, node: exp.Expr, scope: Scope, aliases: Aliases, alias: AliasBinder) -> Output | None:
    if aliases is Aliases.FIRST and (found := alias(name)):
        return found
    if aliases is Aliases.AFTER_GROUP_KEYS:
        columns = [output for source in scope.sources for output in source.find(name) or source.guess(name)]
        if not any(output.term.digest in scope.group_keys for output in columns) and (found := alias(name)):
            return found
    if found := _known(name, node, scope):
        return found
    if aliases is not Aliases.HIDDEN and (found := alias(name)):
        # An unknown column would win over the alias. One exists if the alias's own formula reads it.
        guesses = [output for source in scope.sources for output in source.guess(name)]
        read = {part.digest for part in terms.walk([found.term], terms.value_args)} if guesses else set()
        # So does one that is read where the alias's aggregate could not be.
        if not any(guess.term.digest in read for guess in guesses) and read.isdisjoint(scope.over_rows or ()):
            return found
    if scope.statement.dialect.whole_rows and (source := scope.source_named([name])) and not source.find("*"):
        return Output(name, whole_row(source.outputs))
    if name in vocabulary.PSEUDO_COLUMNS and name.startswith(("current_", "sysdate", "localtime")):
        return None
    return _guessed(name, [output for source in scope.sources for output in source.guess(name)], scope)


def _known(name: str, node: exp.Expr, scope: Scope) -> Output | None:
    matches = [output for source in scope.sources if name not in source.merged for output in source.find(name)]
    if name in scope.keys:
        matches.insert(0, scope.keys[name])
    return _pick(name, matches, node, scope)


def _pick(name: str, matches: list[Output], node: exp.Expr, scope: Scope) -> Output | None:
    if not matches:
        return None
    if len(matches) > 1 and not scope.statement.dialect.first_match_wins:
        read = terms.columns_in(*(match.term for match in matches))
        relations = tuple(sorted({relation for relation, _ in read}))
        scope.statement.notes.problems[Problem("ambiguous", name, relations, parsing.line_of(node))] = None
    _note_read(matches[0].term, scope)
    return matches[0]


def _guessed(name: str, guesses: list[Output], scope: Scope) -> Output | None:
    if not guesses or name == UNKNOWN_VALUE or name in scope.pseudo_columns:
        return None
    for guess in guesses:
        _note_read(guess.term, scope)
    if len(guesses) == 1:
        return guesses[0]
    return Output(name, Term(terms.EITHER, "", tuple(guess.term for guess in guesses)))


def _note_read(term: Term, scope: Scope) -> None:
    if term.kind == terms.COLUMN:
        scope.statement.notes.reads[term.args[0].text, term.text] = None
    else:
        scope.statement.notes.reads.update(dict.fromkeys(passed_through(term)))


def passed_through(term: Term) -> list[tuple[str, str]]:
    """The columns whose values `term` hands on unchanged."""

    def carried(part: Term) -> tuple[Term, ...]:
        passes = part.kind in (terms.ROLE, terms.BRANCHES, terms.EITHER) or (
            part.kind == terms.ANCHORED and part.text != "subquery"
        )
        return terms.value_args(part) if passes else ()

    return [(part.args[0].text, part.text) for part in terms.walk([term], carried) if part.kind == terms.COLUMN]


def _fields(output: Output, path: Sequence[str], node: exp.Expr, scope: Scope) -> Output:
    if not path:
        return output
    written = [part.name for part in node.parts[-len(path) :]] if isinstance(node, exp.Column | exp.Dot) else path
    for name, spelling in zip(path, written if len(written) == len(path) else path, strict=True):
        output = structs.field(output, name, spelling, scope.statement.dialect)
    return output


def whole_row(outputs: Sequence[Output]) -> Term:
    named = [terms.form("{} AS {}", output.term, Term(terms.LITERAL, output.name)) for output in outputs]
    return Term(terms.CALL, "ROW", tuple(named))


def _unresolved(path: Sequence[str], node: exp.Expr, scope: Scope) -> Output:
    name = path[-1]
    if UNKNOWN_VALUE in ".".join(path).lower():
        return _unknown(".".join(path))
    if len(path) == 1 and name in scope.pseudo_columns:
        return Output(name, Term(terms.LITERAL, name.upper()))
    return _missing(".".join(path), node, scope, scope.sources)


def _unknown(written: str) -> Output:
    """What stands round the unknown part still counts, as the name of an unset variable does."""
    return Output(written.rpartition(".")[2], Term(terms.UNKNOWN, written.lower().replace(UNKNOWN_VALUE, "?")))


def _missing(name: str, node: exp.Expr, scope: Scope, sources: Sequence[Source]) -> Output:
    # A unit may be the argument of a function that Konstruct has not heard of, but is seldom a lost column there.
    is_unit = name in vocabulary.DATE_UNITS and _is_argument_of_date_function(node)
    if is_unit or name.lower() in vocabulary.PSEUDO_COLUMNS - {"user"} or "$" in name:
        return Output(name, Term(terms.LITERAL, name.upper()))
    if name == "user" and scope.statement.dialect.parser in ("duckdb", "postgres", "redshift"):
        return Output(name, Term(terms.LITERAL, "USER"))
    if UNKNOWN_VALUE in name.lower():
        return _unknown(name)
    relations = tuple(sorted({relation for source in sources for relation in source.relations if relation}))
    scope.statement.notes.problems[Problem("missing", name, relations, parsing.line_of(node))] = None
    return Output(name, Term(terms.UNKNOWN, name))


def _is_argument_of_date_function(node: exp.Expr) -> bool:
    call = node.parent
    return isinstance(call, exp.Anonymous) and call.name.upper() in ("LAST_DAY", "TRUNC", "TIME_SLICE")
