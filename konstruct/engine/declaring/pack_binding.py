"""The keys, relationships and measures that an ontology pack suggests, going by names alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from konstruct.core.errors import located
from konstruct.core.sql import outlines
from konstruct.engine.declaring.columns import Declaring, Mistake, bare, did_you_mean, outlined
from konstruct.engine.declaring.pack_files import PackFile, by_subject, columns_called, holding, relations_of
from konstruct.engine.naming import Target
from konstruct.semantics.declared import PACK, DeclaredKey, DeclaredLink, DeclaredMetric
from konstruct.semantics.ontology import nouns
from konstruct.semantics.ontology.keys import SCOPES, VALIDITY
from konstruct.semantics.packs import PackEntity, PackMeasure

_EARLY_LAYERS = {"int": 1, "intermediate": 1, "stg": 2, "staging": 2, "base": 3, "src": 3, "raw": 3}
_KEY = "key"


@dataclass
class _Home:
    """A relation that seems to have one row for each of an entity."""

    entity: PackEntity
    relation: Target
    key: Target

    def column(self, name: str) -> Target | None:
        own = (one for one in self.entity.properties if one.name.lower() == name.lower())
        found = (column for one in own for column in holding(self.relation, self.entity, one))
        return next(found, self.key if name == _KEY else None)

    @property
    def scopes(self) -> dict[str | None, Target]:
        return {column.column: column for column in columns_called(self.relation, sorted(SCOPES))}


# By the outside system that they come from, and the most finished first.
_Homes = dict[str | None, list[_Home]]


def declare_packs(declaring: Declaring, files: list[PackFile], taken: set[str]) -> None:
    """`taken` has the matching form of each name that the project itself defines, which a pack does not take."""
    subjects = by_subject(declaring.directory)
    for file in files:
        homes = {entity.name: _homes(entity, subjects) for entity in file.pack.entities}
        for system, home in ((system, own[0]) for found in homes.values() for system, own in found.items()):
            _declare_key(declaring, file, home)
            _declare_links(declaring, file, home, system, homes)
        for measure in file.pack.measures:
            entity = next((entity for entity in file.pack.entities if entity.name == measure.entity), None)
            if entity and nouns.matching_form(measure.name) not in taken:
                with declaring.leaving_out(f"the measure {measure.name}", located(file.path, measure.line)):
                    _declare_measure(declaring, file, measure, entity, homes[entity.name], taken)


def _homes(entity: PackEntity, subjects: dict[str, list[Target]]) -> _Homes:
    found = []
    for relation in relations_of(entity, subjects):
        node, subject = relation.node, nouns.relation_noun(relation.node.name)
        keys = columns_called(relation, [f"{subject}_id", f"{entity.name}_id", *entity.key, "id"])
        keeps_history = node.kind == "snapshot" or any(map(VALIDITY.search, relation.shape.columns))
        found += [_Home(entity, relation, keys[0])] if keys and not keeps_history else []
    built = [home for home in found if home.relation.node.kind == "model"]
    homes: _Homes = {}
    for home in sorted(built or found, key=_rawness):
        node = home.relation.node
        homes.setdefault(node.source_name or nouns.system_of(node.name), []).append(home)
    return homes


def _rawness(home: _Home) -> tuple[object, ...]:
    node, words = home.relation.node, nouns.words(home.relation.node.name)
    return node.materialized == "ephemeral", node.version != node.latest, _EARLY_LAYERS.get(words[0], 0), len(words)


def _declare_key(declaring: Declaring, file: PackFile, home: _Home) -> None:
    evidence = f"the {file.name} pack, by the name of {home.key.label}"
    key = DeclaredKey(declaring.ids([home.key, *home.scopes.values()]), evidence, PACK, home.entity.name)
    declaring.declared.keys += [] if key in declaring.declared.keys else [key]


def _declare_links(
    declaring: Declaring, file: PackFile, home: _Home, system: str | None, homes: dict[str, _Homes]
) -> None:
    for own in home.entity.properties:
        targets, column = homes.get(own.refers_to or "", {}), home.column(own.name)
        # Two systems number their customers apart.
        near = [found for other, found in targets.items() if None in (system, other)]
        found = targets.get(system) or (near[0] if len(near) == 1 else None)
        if column and found and column != (target := found[0]).key:
            shared = [name for name in home.scopes if name in target.scopes]
            ends = (
                [column, *map(home.scopes.__getitem__, shared)],
                [target.key, *map(target.scopes.__getitem__, shared)],
            )
            evidence = f"the {file.name} pack, by the name of {column.label}"
            declaring.declared.links.append(
                DeclaredLink(declaring.ids(ends[0]), declaring.ids(ends[1]), evidence, PACK)
            )


def _declare_measure(
    declaring: Declaring, file: PackFile, measure: PackMeasure, entity: PackEntity, homes: _Homes, taken: set[str]
) -> None:
    dialect = declaring.directory.reading.projects[0].dialect
    texts = [outlined(text, dialect) for text in (measure.expression, *measure.filters)]
    if not texts[0][1].aggregates:
        raise Mistake("its expression aggregates nothing")
    names = [[name for name in outline.names if not name.may_be_a_word] for _, outline in texts]
    known = [_KEY, *(own.name.lower() for own in entity.properties)]
    if unknown := [used for own in names for name in own if (used := ".".join(name.parts).lower()) not in known]:
        raise Mistake(f"{entity.name} has no property {unknown[0]}{did_you_mean(unknown[0], known)}")

    def written(home: _Home, position: int, spell: Callable[[Target], str]) -> str:
        edits = [(n.spans[0], spell(column)) for n in names[position] if (column := home.column(n.parts[0]))]
        return outlines.edited(texts[position][0], edits)

    able = {
        system: home
        for system, own in homes.items()
        for home in reversed(own)
        if all(home.column(name.parts[0]) for used in names for name in used)
    }
    for system, home in ({None: able[None]} if None in able else able).items():
        name = measure.name if system is None or len(able) == 1 else f"{measure.name} ({system})"
        synonyms = [other for other in measure.synonyms if nouns.matching_form(other) not in taken]
        metric = DeclaredMetric(name, PACK, located(file.path, measure.line), measure.definition, synonyms)
        metric.relation, metric.expression, metric.unit = home.relation.node.id, written(home, 0, bare), measure.unit
        metric.filters = [written(home, position, declaring.in_full) for position in range(1, len(texts))]
        metric.conditions = list(metric.filters)
        read = [column for used in names[0] if (column := home.column(used.parts[0]))]
        metric.columns = declaring.ids(read or [home.key])
        metric.time = declaring.ids([time])[0] if (time := home.column(measure.time or entity.time or "")) else None
        declaring.declared.metrics.append(metric)
        _declare_key(declaring, file, home)
    taken.update([nouns.matching_form(measure.name)] if able else [])
