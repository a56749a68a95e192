"""The values that a query's own clauses keep from repeating, given the keys of what it reads."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from konstruct.core.sql import printing, rows, terms
from konstruct.core.sql.terms import Term

_Readings = frozenset[tuple[str, ...]]  # each a relation's id, after the roles in which it is read

# Past these sizes a query proves nothing more, so that the cost stays linear.
_MOST_KEYS = 16
_MOST_READINGS = 200
_MOST_INPUTS = 60
_CAST_TO_TEXT = re.compile(r"CAST\(\{\} AS (TEXT|VARCHAR|STRING)\)", re.I)
_ONLY_DROP_ROWS = ("limit", "offset", "first", "sorted", "SAMPLE")


@dataclass(frozen=True)
class Proof:
    values: tuple[Term, ...]  # none when there is at most one row
    clause: str | None = None  # None when they are a key of a relation that is read


def identity(value: Term) -> bytes:
    """The same for two values of which one repeats only where the other does."""
    return uncast(value).digest


def uncast(value: Term) -> Term:
    while value.kind == terms.FORM and _CAST_TO_TEXT.fullmatch(value.text):
        value = value.args[0]
    return value


def equalities(parts: Iterable[Term]) -> Iterator[tuple[Term, Term]]:
    for part in parts:
        if part.kind == terms.CONDITION and part.args[0].kind == terms.OPERATOR and part.args[0].text == "=":
            yield part.args[0].args[0], part.args[0].args[1]


class Prover:
    """For one query. `keys_of` gives the names in each key of a relation."""

    def __init__(self, keys_of: Callable[[str], list[tuple[str, ...]]]) -> None:
        self._keys_of = keys_of
        self._proofs: dict[bytes, list[Proof]] = {}
        self._readings: dict[bytes, _Readings] = {}

    def prove(self, result: Term) -> list[Proof]:
        for term in terms.walk([result], printing.row_inputs):
            self._proofs[term.digest] = self._prove(term)[:_MOST_KEYS]
        return self._proofs[result.digest]

    def readings(self, root: Term) -> _Readings:
        """The tables that a value or a row set comes from."""
        known = self._readings
        for term in terms.walk([root], lambda term: () if term.digest in known else term.args):
            if term.digest not in known:
                found: _Readings = frozenset().union(*(known[arg.digest] for arg in term.args))
                if term.kind == terms.SCAN:
                    found = frozenset({(term.text,)})
                elif term.kind == terms.ROLE:
                    found = frozenset((term.text, *reading) for reading in found)
                known[term.digest] = found if len(found) <= _MOST_READINGS else frozenset({(term.digest.hex(),)})
        return known[root.digest]

    def _prove(self, term: Term) -> list[Proof]:
        if term.kind == terms.SCAN:
            keys = self._keys_of(term.text) if term.text else []
            return [Proof(tuple(Term(terms.COLUMN, name, (term,)) for name in key)) for key in keys]
        if term.kind == terms.BLOCK:
            return self._of_block(term)
        below = self._proofs.get(term.args[0].digest, []) if term.args else []
        if term.kind == terms.ROLE:
            return [Proof(tuple(rows.in_role(term.text, proof.values)), proof.clause) for proof in below]
        if term.kind == terms.STEP and term.text in ("group", "first"):
            return self._of_grouping(term, below)
        return below if term.kind == terms.STEP and term.text.startswith(_ONLY_DROP_ROWS) else []

    def _of_grouping(self, step: Term, below: list[Proof]) -> list[Proof]:
        values, clause = step.args[1].args[0].args, step.args[1].label
        present = set(map(identity, values))
        found = [proof for proof in below if step.text == "first" or present.issuperset(map(identity, proof.values))]
        # Grouping by a table's key and more of its columns makes the same groups as by the key alone.
        for part in rows.members(step.args[0]):
            for proof in self._proofs.get(part.digest, []) if part is not step.args[0] else []:
                is_grouped = proof.values and present.issuperset(map(identity, proof.values))
                if is_grouped and all(self._is_fixed_by(value, self.readings(part)) for value in values):
                    found.append(Proof(proof.values, clause))
        return [*found, Proof(values, clause)]

    def _is_fixed_by(self, value: Term, readings: _Readings) -> bool:
        """Whether one row of each of these tables settles the value."""
        parts = terms.walk([value], terms.value_args)
        varies = any(part.kind == terms.UNKNOWN or part.text.startswith("call ") for part in parts)
        return not varies and self.readings(value) <= readings

    def _of_block(self, block: Term) -> list[Proof]:
        inputs = [part for part in block.args if part.kind not in (terms.CONDITION, terms.ATTACHED)]
        joined = [(part, list(block.args)) for part in inputs]
        for part in block.args:
            # A semi or anti join only drops rows.
            if part.kind == terms.ATTACHED and not part.text.endswith(("SEMI JOIN", "ANTI JOIN")):
                joined.append((part.args[0], list(part.args[1].args)))
        if len(joined) > _MOST_INPUTS:
            return []
        starts = [({part.digest}, proof) for part in inputs for proof in self._with_picks(part, block.args)]
        for over, proof in _picks(block.args):
            # Numbered after a join, the rows of all that was joined by then are settled together.
            parts = [p.args[0] if p.kind == terms.ATTACHED else p for p in rows.members(over)]
            settled = {part.digest for part in parts if part.kind != terms.CONDITION}
            starts += [(settled, proof)] if len(settled) > 1 and settled <= {p.digest for p, _ in joined} else []
        if len({part.digest for part, _ in joined}) < len(joined):
            return []
        return [proof for settled, proof in starts if self._settles_all(settled, joined)]

    def _with_picks(self, part: Term, conditions: Iterable[Term]) -> list[Proof]:
        own = rows.split_filters(part)[0].digest
        picked = [proof for over, proof in _picks(conditions) if rows.split_filters(over)[0].digest == own]
        return [*self._proofs[part.digest], *picked]

    def _settles_all(self, settled: set[bytes], joined: list[tuple[Term, list[Term]]]) -> bool:
        """Whether one row of the `settled` inputs meets at most one row of each of the others."""
        waiting = [(part, on) for part, on in joined if part.digest not in settled]
        if not waiting:
            return True
        known: _Readings = frozenset().union(*(self.readings(part) for part, _ in joined if part.digest in settled))
        while waiting:
            found = [(part, on) for part, on in waiting if self._is_looked_up(part, on, known)]
            if not found:
                return False
            known = known.union(*(self.readings(part) for part, _ in found))
            waiting = [pair for pair in waiting if pair not in found]
        return True

    def _is_looked_up(self, part: Term, on: list[Term], known: _Readings) -> bool:
        sides = [side for a, b in equalities(on) for side in ((a, b), (b, a))]
        return any(
            all(any(identity(a) == identity(v) and self._is_fixed_by(b, known) for a, b in sides) for v in proof.values)
            for proof in self._with_picks(part, on)
        )


def _picks(conditions: Iterable[Term]) -> Iterator[tuple[Term, Proof]]:
    """For each `row_number() over (partition by ...) = 1`, the rows that are numbered, and the partition."""
    for pair in equalities(conditions):
        for window, number in (pair, pair[::-1]):
            if window.kind == terms.ANCHORED and window.text == "window" and number.kind == terms.LITERAL:
                call, over = window.args
                if call.text.startswith("{} OVER (PARTITION BY {}") and call.args[0].text == "ROW_NUMBER":
                    yield over, Proof(call.args[1].args, "filter on ROW_NUMBER")
