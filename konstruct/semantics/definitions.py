"""definitions.yml: reading one file, and checking all the terms against each other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from konstruct.core.errors import FileError, located
from konstruct.core.names import closest
from konstruct.core.tree import Tree, read_from
from konstruct.semantics.term import Owner, Term, TermFile, by_name, name_key

__all__ = ["Owner", "Term", "parse", "parse_file", "validate"]


def parse(text: str, path: str) -> tuple[list[Term], list[str]]:
    """The terms in `text`, and its problems as `path:line: message`. One bad term does not hide the rest."""
    from konstruct.semantics import parsing  # loads YAML, which a remembered file does not need

    found = parsing.read(text, path)
    return found.terms, [*found.problems, *without_definition(found.terms)]


def parse_file(path: str | Path, relative: str | None = None) -> tuple[list[Term], list[str]]:
    """As `parse`, for a file on disk. Terms and problems name it as `relative`."""
    path, shown = Path(path), relative or str(path)
    try:
        return parse(Tree({}, read_from(path.parent)).text(path.name), shown)
    except FileError as error:
        return [], [f"{located(shown, error.line or 1)}: {error}"]


def read(tree: Tree, path: str, shown: str) -> TermFile:
    """One file of a tree. A missing definition is not yet a problem, since a vocabulary may give it."""
    from konstruct.semantics import parsing

    return parsing.read(tree.text(path), shown)


def validate(terms: Sequence[Term]) -> list[str]:
    """The problems that show only when every term is at hand. The build checks the columns."""
    return [*clashes_and_gaps(terms), *unknown_terms(terms)]


def without_definition(terms: Sequence[Term]) -> list[str]:
    return [f"{term.where}: '{term.name}' has no definition" for term in terms if term.line and not term.definition]


def clashes_and_gaps(terms: Sequence[Term]) -> list[str]:
    named = by_name(terms)
    problems = []
    for term in terms:
        for name in {name_key(name): name for name in reversed(term.names)}.values():
            if (first := named[name_key(name)][0]) is not term:
                problems.append(
                    f"{term.where}: '{term.name}' shares the name '{name}' with '{first.name}' ({first.where})"
                )
        if term.status == "approved" and term.owner is None:
            problems.append(f"{term.where}: '{term.name}' is approved but has no owner")
        if term.status == "approved" and term.approved is None:
            problems.append(f"{term.where}: '{term.name}' is approved but has no approval date")
    return [*problems, *_cycles(terms, named)]


def unknown_terms(terms: Sequence[Term]) -> list[str]:
    named = by_name(terms)
    problems = []
    for term in terms:
        for how, names in (("related", term.related), ("broader", term.broader)):
            for name in (name for name in names if name_key(name) not in named):
                others = (known for other in terms if other is not term for known in other.names)
                meant = "".join(f"; did you mean '{near}'?" for near in closest(name, others, 1))
                problems.append(f"{term.where}: the {how} term '{name}' of '{term.name}' is not defined{meant}")
    return problems


def _cycles(terms: Sequence[Term], named: dict[str, list[Term]]) -> Iterator[str]:
    def wider(term: Term) -> Iterator[Term]:
        return (named[key][0] for key in dict.fromkeys(map(name_key, term.broader)) if key in named)

    seen: set[int] = set()
    for start in (term for term in terms if term.broader and id(term) not in seen):
        seen.add(id(start))
        trail = {id(start): (start, wider(start))}
        while trail:
            term = next(trail[next(reversed(trail))][1], None)
            if term is None:
                trail.popitem()
            elif id(term) in trail:
                names = [step.name for step, _ in trail.values()][list(trail).index(id(term)) :]
                yield f"{term.where}: broader terms form a cycle: {' -> '.join([*names, term.name])}"
            elif id(term) not in seen:
                seen.add(id(term))
                trail[id(term)] = term, wider(term)
