"""The formulas of one edition's columns, filters and declared metrics, composed down to the sources."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from konstruct.analysis.timeline.catalogue import Catalogue
from konstruct.core.memo import digest
from konstruct.core.sql import terms
from konstruct.core.sql.records import Shape, SqlError
from konstruct.core.sql.terms import Term
from konstruct.engine.binding import bind
from konstruct.engine.edition import Edition
from konstruct.engine.naming import Target
from konstruct.semantics import term as business
from konstruct.semantics.declared import DeclaredMetric


class Formula(NamedTuple):
    value: Term
    rows: Term


@dataclass
class Formulas:
    edition: Edition
    _opened: dict[bytes, Term] = field(default_factory=dict)

    def of(self, target: Target) -> Formula:
        """With every sealed grouping opened again, so that a formula can be told from the rows that it is over."""
        meaning, inside = self.edition.meanings.of(target), self.edition.meanings.unsealed(target).inside
        done = self._opened

        def parts(term: Term) -> tuple[Term, ...]:
            return () if term.digest in done else (inside[term.digest],) if term.digest in inside else term.args

        for term in terms.walk([meaning.value, meaning.rows], parts):
            if term.digest not in done:
                args = [done[part.digest] for part in parts(term)]
                done[term.digest] = args[0] if term.digest in inside else term.with_args(args)
        return Formula(done[meaning.value.digest], done[meaning.rows.digest])

    def filters(self, conditions: Sequence[str], homes: Sequence[str]) -> list[Term | None]:
        """Each condition over the columns that it names, or None if it cannot be read. `homes` are ids."""
        asked = business.Term("", "", "", 0, columns=list(homes), filters=list(conditions))
        packed = bind(self.edition.directory, asked).filter_formulas if conditions else []
        return [terms.unpack(each)[0] if each else None for each in packed]

    def composed(self, term: Term, named: Mapping[str, Term] | None = None) -> Term:
        """`term` with a formula in place of each column, which is one of `named` or else a relation's."""

        def substitute(part: Term) -> Term:
            if part.kind != terms.COLUMN:
                return part
            if named is not None:
                return named.get(part.text.lower(), part)
            owner = self.edition.directory.by_id.get(part.args[0].text)
            return self.of(Target(owner.project, owner.node, part.text)).value if owner else part

        return terms.rewrite([term], substitute)[0]

    def read_by(self, condition: Term) -> list[Target]:
        owners = ((self.edition.directory.by_id.get(key), name) for key, name in terms.columns_in(condition))
        return [Target(owner.project, owner.node, name) for owner, name in owners if owner]

    def of_declared(self, metric: DeclaredMetric, others: Catalogue, path: tuple[str, ...] = ()) -> Formula:
        """One that no SQL can be written for goes by its words, and by what it uses."""
        directory = self.edition.directory
        inputs = {
            own.lower(): self.of_declared(used, others, (*path, used.name))
            for own, used in others.inputs_of(metric).items()
            if used.name not in path
        }
        # Only as an input does it have its conditions among its rows. Otherwise they are its required filters.
        uses = [self.of_declared(used, others, path) for used in metric.uses]
        read = uses or [self.of(target) for key in metric.columns for target in directory.resolve(key)]
        home = directory.by_id.get(metric.relation or "")
        value = self._expression(metric, home)
        if value is None:
            words = metric.in_words or metric.written or metric.expression or ""
            parts = [each.value for each in (*read, *inputs.values())]
            value = terms.form(
                "{}" + ", computed from " * bool(parts) + " and ".join(["{}"] * len(parts)), _words(words), *parts
            )
        else:
            value = self.composed(value, {own: each.value for own, each in inputs.items()} if metric.inputs else None)
        rows = [self.of(home).rows] if home else [each.rows for each in (*inputs.values(), *read)]
        rows += [each.rows for each in uses]
        kept = [_words(text) for text in metric.filters] if path and metric.unsupported else []
        for condition in filter(None, self.filters(metric.conditions, []) if path else []):
            kept.append(self.composed(condition))
            rows += [self.of(target).rows for target in self.read_by(condition)]
        over = terms.set_of([*rows, *(Term(terms.CONDITION, "", (each,), "WHERE") for each in kept)])
        return Formula(terms.anchored("rows", value, over), over)

    def time_of(self, metric: DeclaredMetric) -> Term | None:
        """What dates its own rows."""
        directory = self.edition.directory
        for target in directory.resolve(metric.time) if metric.time else []:
            return self.of(target).value
        as_metric = replace(metric, expression=metric.computed_time, unsupported=None)
        value = self._expression(as_metric, directory.by_id.get(metric.relation or ""))
        return self.composed(value) if value else None

    def _expression(self, metric: DeclaredMetric, home: Target | None) -> Term | None:
        from konstruct.core.sql import summary  # it loads the parser

        if metric.expression and not metric.unsupported and (home or metric.inputs):
            shape = home.shape if home and not metric.inputs else Shape("t", "t", open=True)
            dialect = (home.project if home else self.edition.reading.projects[0]).dialect
            with suppress(SqlError):
                analysis = summary.analyse_query(f"select {metric.expression}\nfrom t", dialect, lambda parts: shape)
                # Its own anchors name the relation, and not what the relation means.
                return terms.rewrite(terms.unpack(analysis.terms)[:1], _unanchored)[0]
        return None


def _words(text: str) -> Term:
    return Term(terms.LITERAL, re.sub(r" (?=[(),])|(?<=\() ", "", business.plain_sql(text)))


def _unanchored(term: Term) -> Term:
    return term.args[0] if term.kind == terms.ANCHORED else term


def outline(value: Term, *, keep_roles: bool = False) -> str:
    """A digest of a formula, whatever rows it is computed over."""
    return terms.outlines([value], keep_roles=keep_roles)[0].hex()


def rows_digest(formula: Formula) -> str:
    """Of the rows of its relation, and of each grouping, window and subquery that its value is computed over."""
    anchors = (part for part in terms.walk([formula.value], terms.value_args) if part.kind == terms.ANCHORED)
    # Whether a value needs marking as unmatched, or as a random draw, depends on its formula alone.
    over = {part.args[1].digest for part in anchors if not part.text.startswith(("matched rows", "call "))}
    return digest(sorted({formula.rows.digest, *over}))
