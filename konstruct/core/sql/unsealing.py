"""A composed value in words that people can compare: its formula, sources and conditions, down to source columns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from konstruct.core.sql import printing, rows, terms
from konstruct.core.sql.terms import Term

_LONGEST_CONDITION = 400
_LONGEST_PART = 1500


@dataclass(frozen=True, order=True)
class Placed:
    """A condition, and where it applies."""

    relation: str  # the first, alphabetically, of the sources that it reads
    side: str  # LEFT, when it filters the optional side of a join
    before: tuple[str, ...]  # WINDOW or LIMIT, when one sees only the rows that it keeps
    text: str


@dataclass
class Unsealed:
    """Each term is printed once, however many values share it."""

    inside: Mapping[bytes, Term]
    _texts: dict[bytes, tuple[str, int]] = field(default_factory=dict)
    _first_sources: dict[bytes, str] = field(default_factory=dict)

    def _values(self, term: Term) -> tuple[Term, ...]:
        return (self.inside[term.digest],) if term.digest in self.inside else terms.value_args(term)

    def _everything(self, term: Term) -> tuple[Term, ...]:
        return (self.inside[term.digest],) if term.digest in self.inside else term.args

    def text(self, value: Term) -> str:
        """As SQL. A long part is cut, and ends in its digest so that a change to it still shows."""
        for term in terms.walk([value], lambda term: () if term.digest in self._texts else self._values(term)):
            if term.digest in self._texts:
                continue
            args = self._values(term)
            printed = [self._texts[arg.digest] for arg in args]
            if term.digest in self.inside or (term.kind == terms.ROLE and term.args[0].digest in self.inside):
                text, binding = printed[0]
            else:
                text, binding = printing.one(term, printed, False)
            self._texts[term.digest] = _cut(text, term, _LONGEST_PART), binding
            own = [term.args[0].label] if term.kind == terms.COLUMN else []
            self._first_sources[term.digest] = min(
                filter(None, [*own, *(self._first_sources[arg.digest] for arg in args)]), default=""
            )
        return self._texts[value.digest][0]

    def sources(self, value: Term) -> list[str]:
        leaves = (term for term in terms.walk([value], self._values) if term.kind == terms.COLUMN)
        return sorted({self.text(leaf) for leaf in leaves if leaf.digest not in self.inside})

    def columns_read(self, value: Term, over: Term) -> set[tuple[str, str]]:
        """Each (scan, column) that the value or its rows rest on."""
        parts = terms.walk([value, over], self._everything)
        return {(t.args[0].text, t.text) for t in parts if t.kind == terms.COLUMN and t.digest not in self.inside}

    def conditions(self, value: Term, over: Term) -> list[Placed]:
        found: dict[bytes, Term] = {}
        optional: set[bytes] = set()
        seen_by: dict[bytes, set[str]] = {}
        for term in terms.walk([value, over], self._everything):
            if term.kind == terms.CONDITION:
                found[term.digest] = term
            elif term.kind == terms.ATTACHED and term.text == "LEFT JOIN":
                optional.update(part.digest for part in term.args[1].args if "JOIN" not in part.label)
            elif (term.kind, term.text.partition(" ")[0]) in ((terms.ANCHORED, "window"), (terms.STEP, "limit")):
                for part in rows.members(term.args[term.kind == terms.ANCHORED]):
                    seen_by.setdefault(part.digest, set()).add(term.text.partition(" ")[0].upper())
        placed = set()
        for key, condition in found.items():
            (predicate,) = condition.args
            text = _cut(self.text(predicate), predicate, _LONGEST_CONDITION) or "all rows as one"
            relation, before = self._first_sources[predicate.digest], tuple(sorted(seen_by.get(key, ())))
            placed.add(Placed(relation, "LEFT" if key in optional else "", before, f"{condition.label}: {text}"))
        return sorted(placed)


def _cut(text: str, term: Term, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest // 3]}…#{term.digest.hex()[:8]}"
