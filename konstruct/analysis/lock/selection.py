"""The columns that some names stand for, for pins and receipts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from konstruct.analysis.lock.pins import Pin, pin_of
from konstruct.analysis.lock.upstream import ROWS, Estate, Place
from konstruct.core.errors import QueryError
from konstruct.core.names import closest, joined
from konstruct.core.sql.terms import STAR
from konstruct.engine.binding import bind
from konstruct.engine.edition import Edition
from konstruct.engine.meaning.ancestry import cone_of, parents_of
from konstruct.engine.naming import Target
from konstruct.inputs.dbt.models import analyses_of
from konstruct.semantics.term import Term


@dataclass
class Chosen:
    place: Place
    used_by: set[str] = field(default_factory=set)
    read_as: set[str] = field(default_factory=set)


@dataclass
class Selection:
    estate: Estate
    columns: dict[str, Chosen] = field(default_factory=dict)  # by key
    terms: list[Term] = field(default_factory=list)  # those that were named
    missing: list[str] = field(default_factory=list)

    def add(self, place: Place) -> Chosen:
        return self.columns.setdefault(place.key, Chosen(place))

    def add_input(self, input_id: str, column: str) -> None:
        each = self.estate.inputs[input_id]
        places = self.estate.places(input_id, column)
        if not places and input_id in self.estate.builders:
            self.missing.append(f"{each.label}.{column}")
        for place in places:
            chosen = self.add(place)
            chosen.used_by |= each.readers.get(column, set())
            chosen.read_as |= {each.label} if place.repository else set()

    def pin(self, key: str) -> Pin:
        chosen = self.columns[key]
        edition = self.estate.edition(chosen.place.repository)
        assert isinstance(edition, Edition)
        pin = pin_of(edition, chosen.place.target)
        if edition.lacks_packages and not pin.complete:
            where = f" in {chosen.place.repository}" if chosen.place.repository else ""
            raise QueryError(f"{key} cannot be worked out while packages are missing. Run `dbt deps`{where}.")
        pin.column, pin.repository, pin.table = key, chosen.place.repository, chosen.place.table
        pin.used_by, pin.read_as = sorted(chosen.used_by), sorted(chosen.read_as)
        return pin


def every_upstream_column(estate: Estate) -> Selection:
    selection = Selection(estate)
    for input_id, each in estate.inputs.items():
        for column in each.readers:
            selection.add_input(input_id, column)
    return selection


def named_columns(estate: Estate, refs: Sequence[str]) -> Selection:
    """A column of this project brings with it the columns of other repositories that it rests on."""
    selection = Selection(estate)
    for ref in refs:
        places = _places(selection, ref)
        if not places:
            raise QueryError(f"'{ref}' has no known column to rest on.")
        for place in places:
            if place.repository is None and place.target.node.id in estate.builders:
                selection.add_input(place.target.node.id, place.target.column or STAR)
                continue
            selection.add(place)
            if place.repository is None and estate.builders:
                for input_id, column in _inputs_under(place.target):
                    if input_id in estate.builders:
                        selection.add_input(input_id, column)
    return selection


def _inputs_under(target: Target) -> list[tuple[str, str]]:
    cone = cone_of(target)
    declared = [(relation.node.id, name) for relation, names in cone.items() for name in names or [ROWS]]
    typed = [
        pair for r in cone for a in analyses_of(r.project, r.node) for pair in a.reads if pair[0].startswith("table.")
    ]
    return sorted({*declared, *typed})


def _places(selection: Selection, ref: str) -> list[Place]:
    estate = selection.estate
    repository, _, rest = ref.strip().partition(".")
    # This project first; then another, by its name if that is given.
    attempts = [(None, ref), *([(repository, rest)] if repository in estate.neighbours else [])]
    for name, wanted in [*attempts, *((other, ref) for other in estate.neighbours)]:
        edition = estate.edition(name)
        if isinstance(edition, str):
            if name == repository:
                raise QueryError(f"'{ref}' cannot be found: {edition}.")
            continue
        found = edition.directory.resolve(wanted)
        if len(found) > 1:
            ids = [target.id for target in found]
            raise QueryError(f"'{ref}' could be {joined(ids, 5, by='or')}.", suggestions=ids)
        if not found and (terms := edition.glossary.find(wanted)[:1]):
            selection.terms += terms if name is None else []
            binding = bind(edition.directory, terms[0])
            found = [*binding.targets, *binding.filter_columns]
        elif not found:
            continue
        relations = [r for t in found for r in (parents_of(t) if t.node.kind == "exposure" else [t])]
        if name is None and len(relations) == 1 and relations[0].node.id in estate.builders and not relations[0].column:
            return estate.places(relations[0].node.id, STAR)
        return [Place(name, column) for relation in relations for column in relation.columns()]
    names = [name for term in estate.own.glossary.terms for name in term.names]
    suggestions = [*estate.own.directory.suggestions(ref), *closest(ref, names)][:5]
    meant = f" Did you mean {joined(suggestions, by='or')}?" if suggestions else ""
    raise QueryError(f"No column, relation, exposure or term is named '{ref}'.{meant}", suggestions=suggestions)
