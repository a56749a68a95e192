"""Totals over rows that a join or a model repeats, and measures shown on rows finer than their own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from konstruct.analysis.checksql.aggregates import SUMS
from konstruct.analysis.checksql.blocks import Block, opened, side
from konstruct.analysis.checksql.definitions import Definition, Definitions
from konstruct.analysis.checksql.problems import Problem
from konstruct.analysis.checksql.repeats import Repeat, Repeats, Total, addends, nearest, totals_in
from konstruct.analysis.checksql.results import Finding
from konstruct.core.names import joined
from konstruct.core.sql import printing, terms
from konstruct.core.sql.checking.reading import Read, relation_of
from konstruct.core.sql.terms import Term
from konstruct.core.sql.totals import keys, values
from konstruct.core.sql.totals.context import shown
from konstruct.semantics.ontology import nouns

# Adding a product's price for each item sold is how a total is made.
_PER_UNIT = frozenset({"price", "cost", "rate", "fee", "weight", "unit", "size", "duration"})
_TOTALS = frozenset({"total", "subtotal", "amount", "revenue", "sale", "balance", "count", "paid", "spend", "budget"})
_COUNTING = frozenset({"count", "cnt", "n", "num", "number", "nb", "of", "total"})


def findings(definitions: Definitions, read: Read) -> Iterator[Problem]:
    check = _Check(definitions)
    for total in totals_in(read):
        yield from check.total(total)
    for output in read.outputs:
        if not output.starred and opened(output.term).kind == terms.COLUMN:
            yield from check.shown_value(output.name, opened(output.term), read.rows)


class _Check:
    def __init__(self, definitions: Definitions) -> None:
        self.definitions, self.catalog, self.uniques = definitions, definitions.catalog, definitions.measuring.uniques

    def _repeats(self, *, guessing: bool) -> Repeats:
        return Repeats(self.catalog, self.uniques.context(guessing=guessing))

    def total(self, total: Total) -> Iterator[Problem]:
        for value, tests in addends(total.value, total.tests):
            for is_guessing in (True, False):
                if values.atoms(value):
                    repeat = self._repeats(guessing=is_guessing).of(value, total.over, total.given, tests)
                else:
                    repeat = self._of_count(total, tests, is_guessing)
                if repeat and (problem := self._problem(total, repeat, is_sure=is_guessing and self._is_sure(repeat))):
                    yield problem
                if repeat:
                    break

    def _of_count(self, total: Total, tests: tuple[Term, ...], is_guessing: bool) -> Repeat | None:
        """A count of rows is right for the finest of them, so only its name or the lack of any can fault it."""
        block = Block.of(self.uniques.context(guessing=is_guessing), total.over, tests)
        words = [nouns.singular(word) for word in nouns.words(total.column or "") if word not in _COUNTING]
        named = [member for member in block.members if words and "_".join(words) in self._nouns(side(member))]
        start = named[:1] if named else [] if block.finest(total.given) else block.members[:1]
        if any(member.kind == terms.ATTACHED for member in start):
            block = Block.of(block.context, total.over, tests, [side(start[0])])
            start = block.holding(block.context.scans(side(start[0])))
        loose = block.settle(start, total.given)[0] if start else []
        return Repeat(values.ONE, block, start, nearest(block, loose)) if loose else None

    def _nouns(self, member: Term) -> set[str]:
        relation = self.catalog.relation(member) if member.kind == terms.SCAN else None
        entity = self.catalog.ontology.entity_of(self.catalog.graph, relation) if relation else None
        return {entity.name} if entity else {nouns.relation_noun(relation.name)} if relation else set()

    def _joined_on(self, repeat: Repeat) -> list[Term]:
        context, by = repeat.block.context, side(repeat.by or repeat.value)
        pairs = keys.equalities(repeat.block.all_tests())
        return list(terms.unique(a for a, b in pairs if context.reads(a, by) and context.scans(b) - context.scans(by)))

    def _is_sure(self, repeat: Repeat) -> bool:
        """Whether something shows that the other side has several rows, beyond nothing ruling it out."""
        if repeat.by is None:
            return True
        on = [node for key in self._joined_on(repeat) if key.kind == terms.COLUMN and (node := self.catalog.node(key))]
        for member in keys.split(side(repeat.by))[0]:
            relation = relation_of(member.text)
            has_key = self.uniques.shown.get(relation) or self.uniques.failed.get(relation)
            # A column that identifies the relation's own entity refers to nothing.
            refers = any(node.parent == relation and self.uniques.entities(node) - self._nouns(member) for node in on)
            is_listed = keys.is_step(member, "values") and not self._joined_on(repeat)
            is_scan = member.kind == terms.SCAN and (has_key or refers)
            if is_scan or is_listed or keys.is_step(member, "group", "first", "generated"):
                return True
        return False

    def _evidence(self, repeat: Repeat, definition: Definition | None) -> list[str]:
        found = [definition.evidence] if definition else []
        for key in self._joined_on(repeat) if repeat.by else []:
            node = self.catalog.node(key) if key.kind == terms.COLUMN else None
            links = self.uniques.links(node)[:1] if node else []
            found += [f"{link.via} is {link.cardinality or 'a relationship'} ({link.confidence})" for link in links]
        for member in keys.split(side(repeat.by))[0] if repeat.by else []:
            if member.kind == terms.SCAN:
                known = self.uniques.evidence(relation_of(member.text))
                found += [f"the key of {member.label}: {own}" for own in known] or [f"{member.label} has no known key"]
            elif keys.is_step(member, "group"):
                found.append(f"it is grouped by {joined(list(map(shown, keys.step_keys(member))))}")
        return found or ["the SQL alone"]

    def _problem(self, total: Total, repeat: Repeat, *, is_sure: bool) -> Problem | None:
        definition = self.definitions.concerned(total.column, total.value)
        columns = [
            term for term in terms.walk([repeat.inside or repeat.value], terms.value_args) if term.kind == terms.COLUMN
        ]
        words = {nouns.singular(word) for column in columns for word in nouns.words(column.text)}
        is_measure = any(map(self.definitions.holding, columns)) or not words.isdisjoint(_TOTALS)
        is_per_unit = total.name in SUMS and not words.isdisjoint(_PER_UNIT) and not is_measure
        is_declared = any(map(self.definitions.is_summed, columns))
        if repeat.inside is None and repeat.by is not None:
            # A price counts once for each row that has it, and not for each of several that have several.
            is_per_unit &= not is_declared and not any(own in _loose_beside(repeat) for own in repeat.carriers)
        elif is_declared:
            return None
        severity = definition.severity if definition else "warning"
        if repeat.inside is not None or repeat.by is None:
            is_total = any(t.text in (*SUMS, "COUNT") for t in terms.walk([self.catalog.composed(repeat.value)]))
            if not is_sure or is_per_unit or not (is_measure or is_total) or total.name == "COUNT":
                return None
            rule, (message, fix, detail) = "coarse-measure", self._copied(total.subject, repeat)
        else:
            rule, (message, fix, detail) = "fan-out", self._joined(total.subject, total, repeat, is_sure)
            severity = severity if is_sure and not is_per_unit else "info"
            fix = f"Nothing, if it is meant to count once for each of those rows. {fix}" if is_per_unit else fix
        term, evidence = definition.term if definition else None, self._evidence(repeat, definition)
        finding = Finding(rule, severity, message, fix, total.column, term, detail, None, evidence)
        is_mendable = rule == "fan-out" and severity != "info" and bool(values.atoms(repeat.value))
        return Problem(finding, None, total.term if is_mendable else None, self._counts_key(total, repeat))

    def _counts_key(self, total: Total, repeat: Repeat) -> bool:
        if total.name != "COUNT" or len(repeat.carriers) != 1:
            return False
        return keys.unique(self.uniques.context(), repeat.carriers[0], [opened(total.value)]) is not None

    def _joined(self, subject: str, total: Total, repeat: Repeat, is_sure: bool) -> tuple[str, str, str]:
        own, other = _names(repeat.carriers), _names([repeat.by or repeat.value])
        on = joined([shown(key) for key in self._joined_on(repeat)])
        if is_sure:
            why = f"{other} can have several rows for one {on}" if on else "it matches no key"
            message = f"{subject}, over a join to {other} that repeats the rows of {own}: {why}."
        else:
            why = f"nothing shows that {on} is unique" if on else "it matches no key"
            message = f"{subject}, over a join to {other} that may repeat the rows of {own}: {why}."
        fix = f"Reduce {other} to one row for each {on or 'row that it meets'} before the join, or filter with EXISTS."
        if total.name == "COUNT":
            fix = f"Count the distinct keys of {own}. Or r{fix[1:]}"
        if on and not is_sure:
            fix = f"If {on} is unique, add a unique test. If not, {fix[0].lower()}{fix[1:]}"
        return message, fix, f"{own} repeated by {other}"

    def _copied(self, subject: str, repeat: Repeat) -> tuple[str, str, str]:
        origin, holder = shown(repeat.value), shown(repeat.inside or repeat.value)
        if repeat.by is None:
            message = f"{subject}, but {holder} is already a total, copied onto every row of its window."
            return message, "Aggregate the rows themselves, or keep one row of each window.", holder
        own, other = _names(repeat.carriers), _names([repeat.by])
        message = f"{subject}, but {holder} copies {origin} onto each matching row of {other}."
        return message, f"Aggregate it in {own}, where each value is held once.", holder

    def shown_value(self, name: str, column: Term, over: Term) -> Iterator[Problem]:
        definition = next(iter(self.definitions.holding(column)), None)
        repeat = self._repeats(guessing=True).of(column, over, ()) if definition else None
        if definition and repeat and repeat.by and repeat.inside is None and self._is_sure(repeat):
            own, other = _names(repeat.carriers), _names([repeat.by])
            message = f"{name} is {definition.title}, held once in {own} and repeated here for each row of {other}."
            fix = f"Do not add it up across these rows. Select it from {own} alone, or reduce {other} to that grain."
            evidence = self._evidence(repeat, definition)
            yield Problem(
                Finding("coarse-measure", "warning", message, fix, name, definition.term, shown(column), None, evidence)
            )


def _loose_beside(repeat: Repeat) -> list[Term]:
    assert repeat.by is not None
    block = Block.of(repeat.block.context, Term(terms.BLOCK, "", tuple(repeat.block.members)), repeat.block.all_tests())
    return block.settle(block.holding(block.scans(repeat.by)))[0]


def _names(members: Sequence[Term]) -> str:
    names = ("an unnest" if keys.is_step(side(m), "generated") else printing.relations_of(side(m)) for m in members)
    return joined([name.replace("no table", "generated rows") for name in dict.fromkeys(names)])
