"""What a proof about one query may ask of its project, and how it says that there is none."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from konstruct.core.names import cut
from konstruct.core.sql import printing, terms
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.terms import Term

# The ids of the tests, and of the other models, that a claim rests on. None, in its place, means no proof.
Support = frozenset[str]
NOTHING: Support = frozenset()
Place = tuple[str, str]  # a relation's id, and a column

_MOST_WORK = 20_000
_LONGEST_QUOTE = 120


class NoLaw(Exception):
    """The message says what in the SQL stops the law."""


@dataclass(frozen=True)
class Kind:
    """As much of a type as the files show."""

    family: str = ""  # number, time or other; nothing when it is not known
    scale: int | None = None  # the most decimals that a value has
    is_fractional: bool = False  # whether its type is known not to be an integer


class Facts(Protocol):
    def unique(self, relation: str, columns: frozenset[str]) -> Support | None:
        """That no two rows have the same values in `columns`, rows with a NULL in one of them aside."""

    def not_null(self, relation: str, column: str) -> Support | None: ...

    def included(self, child: Place, parent: Place) -> Support | None:
        """That every value of `child` but NULL is a value of `parent`."""

    def kind(self, relation: str, column: str) -> Kind: ...


@dataclass(eq=False)
class Context:
    dialect: Dialect
    facts: Facts
    work: int = 0
    typed: set[Place] = field(default_factory=set)  # the columns whose types were asked for
    _scans: dict[bytes, frozenset[bytes]] = field(default_factory=dict)

    def spend(self) -> None:
        """Unions of unions, and CTEs that are read twice, can branch without end."""
        self.work += 1
        if self.work > _MOST_WORK:
            raise NoLaw("its SQL branches too often to be followed")

    def scans(self, root: Term) -> frozenset[bytes]:
        """The readings of relations that a value or a row set is made from, those of its subqueries aside."""
        known = self._scans

        def below(term: Term) -> tuple[Term, ...]:
            return () if term.digest in known or (term.kind, term.text) == (terms.ANCHORED, "subquery") else term.args

        if root.digest not in known:
            for term in terms.walk([root], below):
                if term.digest not in known:
                    own = [term.digest] if term.kind == terms.SCAN else []
                    known[term.digest] = frozenset(own).union(*(known[arg.digest] for arg in below(term)))
        return known[root.digest]

    def reads(self, value: Term, rows: Term) -> bool:
        return not self.scans(value).isdisjoint(self.scans(rows))


def all_of(proofs: Iterable[Support | None]) -> Support | None:
    found = NOTHING
    for proof in proofs:
        if proof is None:
            return None
        found |= proof
    return found


def any_of(proofs: Iterable[Support | None]) -> Support | None:
    return next((proof for proof in proofs if proof is not None), None)


def shown(value: Term) -> str:
    return cut(printing.to_sql(value).partition("\n")[0], _LONGEST_QUOTE)
