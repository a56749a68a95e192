"""The world of one edition, from that edition's own files."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count

from konstruct.analysis.timeline.catalogue import Catalogue
from konstruct.analysis.timeline.formulas import Formula, Formulas, outline, rows_digest
from konstruct.analysis.timeline.gaps import broken_because, unparsed_files
from konstruct.core.graph import Graph, Node, business
from konstruct.core.memo import digest
from konstruct.core.names import joined
from konstruct.core.sql import printing, terms
from konstruct.core.sql.terms import STAR
from konstruct.engine.cache import code_version
from konstruct.engine.edition import Edition
from konstruct.engine.graphing import graph_of
from konstruct.engine.meaning.ancestry import checksum, is_unread
from konstruct.engine.naming import Target
from konstruct.semantics.declared import DeclaredMetric
from konstruct.semantics.ontology import Entity, Relationship, ontology_of
from konstruct.semantics.ontology.records import CONFIDENCES
from konstruct.semantics.term import Owner, one_line, plain_sql
from konstruct.semantics.world import Metric, all_metrics, properties_of
from konstruct.semantics.world_facts.records import Facts, Holder, Relation, World


@dataclass
class _Column:
    meaning: str
    formula: str
    copies: str
    rows: str
    source_column: str | None  # the name of the one that it is a plain copy of


def own_code() -> int:
    """The version of what makes and words a world, beyond the code that every key of the cache depends on."""
    return code_version("engine", "analysis/timeline", "analysis/english")


def world_of(edition: Edition) -> World:
    reading = edition.reading
    graph = graph_of(reading, edition.workspace.shown, terms=edition.glossary.terms)
    unparsed = unparsed_files(edition, graph.warnings)
    dialect = next((project.settings.dialect for project in reading.projects), None)
    world = World(dialect=dialect, notes=list(unparsed.values()), unparsed=sorted(unparsed))
    survey = _Survey(edition, graph, world, Formulas(edition))
    for node in graph.relations():
        if target := edition.directory.by_id.get(node.id):
            survey.add_relation(node, target)
    ontology = ontology_of(graph)
    for entity in ontology.entities:
        survey.add_entity(entity)
    survey.add_relationships(ontology.relationships)
    for metric in all_metrics(graph):
        survey.add_metric(metric)
    return world


def _of_formula(formula: Formula, meaning: bytes) -> _Column:
    value = formula.value
    while value.kind in (terms.ANCHORED, terms.ROLE):
        value = value.args[0]
    outlines = outline(formula.value), outline(formula.value, keep_roles=True)
    return _Column(digest(meaning), *outlines, rows_digest(formula), value.text if value.kind == terms.COLUMN else None)


@dataclass
class _Survey:
    edition: Edition
    graph: Graph
    world: World
    formulas: Formulas

    @cached_property
    def _columns(self) -> dict[str, dict[str, _Column]]:
        """By relation id and name. The empty name is that of the rows."""
        return {}

    @cached_property
    def _declared(self) -> Catalogue:
        return Catalogue(self.graph)

    def add_relation(self, node: Node, relation: Target) -> None:
        graph, edition, label = self.graph, self.edition, self.graph.label(node)
        columns = graph.columns_of(node.id)
        names = ["", *dict.fromkeys([*(column.name for column in columns), *([STAR] if relation.shape.open else [])])]
        targets = {name: Target(relation.project, relation.node, name or None) for name in names}
        # Most relations are as they were in the commit before, and a stamp shows that without composing them.
        stamps = [(name, edition.stamps.of(target)) for name, target in targets.items()]
        key = f"timeline columns {digest(own_code(), node.id, stamps)}"
        if (found := edition.reader.memo.get(key, dict[str, _Column], keep=False)) is None:
            found = {n: _of_formula(self.formulas.of(t), edition.meanings.of(t).digest) for n, t in targets.items()}
            edition.reader.memo.put(key, found, keep=False)
        self._columns[node.id] = found
        readers = (graph.nodes[edge.target] for edge in graph.out_edges(node.id, "feeds"))
        broken = broken_because(relation)
        self.world.relations[label] = Relation(
            node.id,
            found[""].meaning,
            {name: found[name].meaning for name in names if name in (STAR, *relation.shape.columns)},
            sorted({reader.id if reader.kind == "exposure" else graph.label(reader) for reader in readers}),
            [c.name for c in columns if graph.in_edges(c.id, "derived_from") or graph.out_edges(c.id, "feeds")],
            broken,
            checksum(relation) if is_unread(relation) else None,
        )
        self.world.notes += [f"{label} cannot be read: {broken}"] if broken else []

    def _column(self, column_id: str) -> _Column | None:
        node = self.graph.nodes[column_id]
        return self._columns.get(node.parent or "", {}).get(node.name)

    def _formula_digests(self, ids: list[str] | tuple[str, ...]) -> str:
        return digest([column.formula if (column := self._column(key)) else key for key in ids])

    def _hold(self, label: str, relation: str, name: str | None, column: _Column, *, is_carried: bool = False) -> None:
        self.world.holders[label] = Holder(relation, name, column.meaning, column.rows, column.copies, is_carried)
        self.world.digests[label] = column.formula

    def _relation_of(self, column_id: str) -> str:
        return self.graph.label(self.graph.nodes[self.graph.nodes[column_id].parent or ""])

    def _places(self, column_ids: list[str]) -> Facts:
        nodes = [self.graph.nodes[key] for key in column_ids]
        for node in nodes:
            if column := self._column(node.id):
                is_guessed = self.graph.nodes[node.parent or ""].attrs.get("columns_guessed") and (
                    node.attrs.get("starred") or "formula" not in node.attrs
                )
                is_carried = bool(is_guessed) or column.source_column == node.name
                self._hold(self.graph.label(node), self._relation_of(node.id), node.name, column, is_carried=is_carried)
        relations = sorted(set(map(self._relation_of, column_ids)))
        return {"columns": list(map(self.graph.label, nodes)), "relations": relations}

    def add_entity(self, entity: Entity) -> None:
        facts: Facts = {"key": entity.key, "confidence": entity.confidence, "relations": entity.relations}
        for term in (term for term in business.all_terms(self.graph) if term.name == entity.term):
            owner = str(Owner(**term.attrs["owner"])) if term.attrs.get("owner") else None
            facts |= {"definition": one_line(term.description), "status": term.attrs.get("status", "draft")}
            facts |= {"owner": owner, "approved": term.attrs.get("approved")}
        identity = sorted({self._formula_digests(key.columns) for key in entity.relation_keys})
        self.world.entities[entity.name] = facts | {"digests": {"identity": identity}}
        for own in properties_of(self.graph, entity):
            self.world.properties[f"{entity.name}.{own.name}"] = {"entity": entity.name, **self._places(own.column_ids)}

    def add_relationships(self, links: list[Relationship]) -> None:
        """Those between the same two entities, through columns of the same names, are one."""
        same: dict[str, list[Relationship]] = {}
        for link in links:
            if link.confidence != "inferred" or {link.source, link.target} <= self.world.entities.keys():
                names = ", ".join(self.graph.nodes[own].name.lower() for own, _ in link.pairs)
                same.setdefault(f"{link.source} to {link.target} by {names}", []).append(link)
        for name, group in same.items():
            best = min(group, key=lambda link: (CONFIDENCES.index(link.confidence), link.cardinality or "unknown"))
            ends = [[key for pair in link.pairs for key in pair] for link in group]
            self.world.relationships[name] = {
                "source": best.source,
                "target": best.target,
                "via": [link.via for link in group],
                "cardinality": best.cardinality,
                "confidence": best.confidence,
                "tested": any(link.tested for link in group),
                "relations": sorted({self._relation_of(key) for own in ends for key in own}),
                "digests": {"identity": sorted(set(map(self._formula_digests, ends)))},
            }

    def add_metric(self, metric: Metric) -> None:
        numbered = (f"{metric.name} ({metric.source}, {number})" for number in count(2))
        names = chain([metric.name, f"{metric.name} ({metric.source})"], numbered)
        name = next(name for name in names if name not in self.world.metrics)
        ids = [column.id for column in metric.columns if column.id]
        if metric.term_id:
            written = [t.id for term, bound in self.edition.bindings if term.name == metric.name for t in bound.targets]
            ids.sort(key=[*written, *ids].index)
        facts: Facts = {"source": metric.source, "proposed": metric.proposed, "entity": metric.entity}
        facts |= {"formula": metric.formula, **self._places(ids)}
        self.world.metrics[name] = facts
        if metric.declared:
            self._add_declared(name, metric.declared, facts)
        for column in (column for column in metric.columns if column.column in self.world.digests):
            self.world.texts[self.world.digests[column.column]] = column.formula or column.column
        if metric.source == "entity count":
            facts["holders"] = self._hold_rows(facts["relations"])
        if metric.proposed:
            return
        facts |= {fact: getattr(metric, fact) for fact in ("confidence", "status", "owner", "approved", "filters")}
        facts |= {"definition": one_line(metric.definition), "synonyms": sorted(metric.synonyms)}
        facts |= {"unit": metric.unit, "currency": metric.currency}
        if metric.term_id:
            term = self.graph.nodes[metric.term_id]
            facts |= {fact: one_line(term.attrs.get(fact)) for fact in ("grain", "exceptions")}
            whole = [node for node in business.bound_to(self.graph, term) if node.kind != "column"]
            labels = self._hold_rows(list(map(self.graph.label, whole)))
            facts |= {"columns": facts["columns"] + labels, "relations": sorted({*facts["relations"], *labels})}
            ids += [node.id for node in whole]
        if metric.declared:
            as_sql = next((each.conditions for each in (metric.declared, *metric.declared.uses) if each.conditions), [])
            facts["filters"] = as_sql if len(as_sql) >= len(metric.filters) else metric.filters
        self._add_filters(facts, ids)

    def _add_filters(self, facts: Facts, homes: list[str]) -> None:
        """What each means, and the rows that its columns are computed over, which may be another relation's."""
        rows: dict[str, str] = {}
        relations = set(facts.get("rests_on", []))
        for text, term in zip(facts["filters"], self.formulas.filters(facts["filters"], homes), strict=False):
            read = self.formulas.read_by(term) if term else []
            meant = outline(self.formulas.composed(term)) if term else plain_sql(text)
            rows[meant] = digest(sorted({rows_digest(self.formulas.of(target)) for target in read}))
            relations.update(self.graph.label(self.graph.nodes[target.node.id]) for target in read)
        facts.setdefault("digests", {}).update(filters=sorted(rows), filter_rows=rows)
        facts["rests_on"] = sorted(relations)

    def _hold_rows(self, relations: list[str]) -> list[str]:
        """For a metric that has rows and no formula: an entity's count, or a term that is bound to a relation."""
        labels = [label for label in relations if label in self.world.relations]
        for label in labels:
            self._hold(label, label, None, self._columns[self.world.relations[label].id][""])
        return labels

    def _add_declared(self, name: str, declared: DeclaredMetric, facts: Facts) -> None:
        formula, label = self.formulas.of_declared(declared, self._declared), f"the metric {name}"
        home = self.graph.label(self.graph.nodes[declared.relation]) if declared.relation in self.graph.nodes else ""
        self._hold(label, home, None, _of_formula(formula, formula.value.digest))
        self.world.texts[self.world.digests[label]] = printing.to_sql(formula.value)
        facts |= {"holders": [label], "relations": sorted({*facts["relations"], home} - {""}), "name": declared.name}
        facts["path"], parts = declared.path, self._declared.parts_of(declared)
        if times := [(part, time) for part in parts if (time := self.formulas.time_of(part))]:
            shown = {part.computed_time or self.graph.label(self.graph.nodes[str(part.time)]) for part, _ in times}
            facts["time"] = joined(sorted(shown))
            facts["digests"] = {"time": digest(sorted({outline(time) for _, time in times}))}
        # Whether its rows can be told also depends on the relations that its inputs count, or are filtered by.
        conditions = self.formulas.filters([text for part in parts for text in part.conditions], [])
        read = {target.node.id for term in conditions if term for target in self.formulas.read_by(term)}
        read.update(part.relation for part in parts if part.relation)
        facts["rests_on"] = sorted(self.graph.label(self.graph.nodes[key]) for key in read if key in self.graph.nodes)
