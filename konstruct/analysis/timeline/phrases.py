"""Puts SQL and English to a change of formula, rows or required filters, from the two commits' own models."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from konstruct.analysis.english import Wording
from konstruct.analysis.timeline.catalogue import Catalogue
from konstruct.analysis.timeline.formulas import Formula, Formulas, outline
from konstruct.analysis.timeline.worlds import Worlds
from konstruct.core.memo import digest
from konstruct.core.names import cut
from konstruct.core.sql import printing, terms
from konstruct.core.sql.conditions import Condition
from konstruct.core.sql.terms import Term
from konstruct.engine.edition import Edition
from konstruct.engine.meaning.ancestry import cones_by_id, row_settings
from konstruct.engine.naming import Target
from konstruct.inputs.dbt.models import analyses_of
from konstruct.semantics.world_facts import WorldChange
from konstruct.semantics.world_facts.records import Facts
from konstruct.semantics.world_facts.wording import READS

_WORDED = ("formula", "rows", "filters")


@dataclass
class Side:
    """One of the two commits of a change."""

    worlds: Worlds
    sha: str | None

    @cached_property
    def formulas(self) -> Formulas:
        edition = self.worlds.past.at(self.sha)
        return Formulas(Edition.of(edition.reader, edition.reading))

    @cached_property
    def declared(self) -> Catalogue:
        return Catalogue.of(self.formulas.edition)

    def filtered_by(self, facts: Facts) -> dict[str, list[Target]]:
        """The columns that each required filter reads, by what it means."""
        read = self.formulas.filters(facts.get("filters") or [], facts.get("columns", []))
        return {outline(self.formulas.composed(term)): self.formulas.read_by(term) for term in read if term}

    def has_no_sql(self, facts: Facts) -> bool:
        return "name" in facts and (metric := self.declared.with_facts(facts)) is not None and bool(metric.unsupported)

    def with_rows_of(self, formula: Formula, targets: list[Target]) -> Formula:
        more = (part for target in targets for part in self.formulas.of(target))
        return formula._replace(rows=terms.set_of([formula.rows, *more]))

    def relation(self, label: str) -> Target | None:
        found = self.worlds.at(self.sha).relations.get(label)
        return self.formulas.edition.directory.by_id.get(found.id) if found else None

    def targets(self, facts: Facts, label: str) -> list[Target]:
        """What a holder is or, for a declared metric, what it reads."""
        holders = self.worlds.at(self.sha).holders
        own = [holders[each] for each in (label, *(facts["columns"] if "name" in facts else [])) if each in holders]
        return [replace(relation, column=each.column) for each in own if (relation := self.relation(each.relation))]

    def formula(self, facts: Facts, label: str) -> Formula:
        if "name" in facts and (metric := self.declared.with_facts(facts)):
            return self.formulas.of_declared(metric, self.declared)
        return self.formulas.of(self.targets(facts, label)[0])


@dataclass
class _Phrases:
    fields: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    words: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    through: list[str] = field(default_factory=list)


def phrased(change: WorldChange, old: Side, new: Side) -> WorldChange:
    facts = [fact for fact in _WORDED if fact in change.fields]
    if not facts:
        return change
    worlds = new.worlds
    key = f"phrases {digest(worlds.key(old.sha), worlds.key(new.sha), change.kind, change.name, facts)}"
    memo = worlds.past.now.reader.memo
    found = memo.get(key, _Phrases, keep=False) or memo.put(key, _phrases(change, old, new), keep=False)
    return replace(change, fields=change.fields | found.fields, words=found.words, through=found.through).reworded()


def _phrases(change: WorldChange, old: Side, new: Side) -> _Phrases:
    found, before, after = _Phrases(), change.before or {}, change.after or {}
    if "filters" in change.fields:
        was, now = _filters(old, before), _filters(new, after)
        found.words["filters"] = (
            [was[key] for key in was if key not in now],
            [now[key] for key in now if key not in was],
        )
    if change.holders and {"formula", "rows"} & change.fields.keys():
        formulas = old.formula(before, change.holders[0]), new.formula(after, change.holders[1])
        if "formula" in change.fields:
            wording, (first, second) = Wording(each.value for each in formulas), formulas
            found.fields["formula"] = printing.to_sql(first.value), printing.to_sql(second.value)
            # English has no words for a formula that is partly a metric's own settings.
            if not any(side.has_no_sql(facts) for side, facts in ((old, before), (new, after))):
                found.words["formula"] = wording.value(first.value), wording.value(second.value)
        targets = [*old.targets(before, change.holders[0]), *new.targets(after, change.holders[1])]
        if "rows" in change.fields:
            filters = old.filtered_by(before), new.filtered_by(after)
            read = [[t for key in own if all(key in side for side in filters) for t in own[key]] for own in filters]
            found.fields["rows"], found.words["rows"] = _rows(*map(Side.with_rows_of, (old, new), formulas, read))
            targets += [*read[0], *read[1]]
        found.through = _edited(old, new, targets, with_rows="rows" in change.fields)
    return found


def _filters(side: Side, facts: Facts) -> dict[str, str]:
    """The English of each, by what it means."""
    texts, wording = facts.get("filters") or [], Wording()
    read = zip(texts, side.formulas.filters(texts, facts.get("columns", [])), strict=False)
    return {
        outline(side.formulas.composed(term)) if term else text: wording.predicate(term) if term else text
        for text, term in read
    }


def _row_parts(formula: Formula) -> dict[object, Condition | Term]:
    """Each source and condition that a value is computed over, by what it is, whatever rows it sees."""
    parts = list(terms.walk([formula.value, formula.rows]))
    effects: dict[bytes, str] = {}
    for part in parts:
        if part.kind == terms.ATTACHED:
            effects |= dict.fromkeys((condition.digest for condition in part.args[1].args), part.text)
    conditions = [part for part in parts if part.kind == terms.CONDITION]
    outlines = terms.outlines([condition.args[0] for condition in conditions], keep_roles=False)
    found: dict[object, Condition | Term] = {}
    for condition, shape in zip(conditions, outlines, strict=True):
        effect = effects.get(condition.digest, "filter")
        found[effect, shape] = Condition(condition.label, effect, condition.args[0], "")
    return found | {part.text: part for part in parts if part.kind == terms.SCAN and part.text}


def _rows(before: Formula, after: Formula) -> tuple[tuple[list[str], list[str]], tuple[list[str], list[str]]]:
    """What only one side has, as SQL and in English. The shortest come first, being nearest to the edit."""
    old, new, wording = _row_parts(before), _row_parts(after), Wording()
    sql: tuple[list[str], list[str]] = [], []
    english: tuple[list[str], list[str]] = [], []
    for side, (own, other) in enumerate(((old, new), (new, old))):
        only = [part for key, part in own.items() if key not in other]
        for part in sorted(only, key=lambda part: part.value.size if isinstance(part, Condition) else 0):
            if isinstance(part, Condition):
                sql[side].append(cut(part.text()))
                english[side].append(cut(" ".join(wording.condition(part).split())))
            else:
                sql[side].append(f"FROM: {part.label}")
                english[side].append(READS + part.label)
    return sql, english


def _edited(old: Side, new: Side, targets: list[Target], *, with_rows: bool) -> list[str]:
    """The relations upstream whose own SQL differs in its rows, or in a column that the targets rest on."""

    def own_logic(relation: Target, columns: set[str]) -> object:
        analyses = analyses_of(relation.project, relation.node)
        wanted = [[c for c in a.columns if c.name in columns or terms.STAR in (*columns, c.name)] for a in analyses]
        rows = with_rows and ([a.rows for a in analyses], row_settings(relation))
        return rows, [{c.name: c.digest for c in own} for own in wanted]

    found = []
    for key, columns in cones_by_id(targets).items():
        was, now = (side.formulas.edition.directory.by_id.get(key) for side in (old, new))
        if was and now and own_logic(was, columns) != own_logic(now, columns):
            found.append(now.label)
    return found
