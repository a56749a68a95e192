"""Chooses one table for each entity, and the joins between those."""

from __future__ import annotations

from konstruct.analysis.compile import times
from konstruct.analysis.compile.knowledge import Knowledge, knowledge_of
from konstruct.analysis.compile.readings import Names
from konstruct.analysis.compile.results import RefusedError
from konstruct.analysis.compile.routes import Join, Routes
from konstruct.analysis.compile.routes import Link as Reference
from konstruct.analysis.compile.wholeness import has_every_row
from konstruct.core.graph import Graph, Node, business
from konstruct.core.sql.dialects import dialect_named
from konstruct.core.sql.writing.writer import Writer
from konstruct.outputs.compiled.measures import count_of, home_of, measure_of
from konstruct.outputs.compiled.records import Field, Link, Measure, Model, Table, identifier
from konstruct.outputs.exporting import ExportError, exportable_ontology, project_name
from konstruct.semantics.ontology import nouns
from konstruct.semantics.world.metrics import all_metrics, defined_metrics, dialect_of


def compiled(graph: Graph) -> Model:
    """Raises ExportError when it would have no table."""
    exportable_ontology(graph)
    model = _Builder(knowledge_of(graph)).build()
    if not model.tables:
        raise ExportError(" ".join(["The ontology has no entities or measures to export.", *model.left_out[:3]]))
    return model


class _Builder:
    def __init__(self, known: Knowledge) -> None:
        dialect = dialect_named(dialect_of(known.graph))
        self.known, self.writer = known, Writer(dialect, dialect.parser)
        self.model = Model(identifier(project_name(known.graph)), dialect)
        self.homes: dict[str, str] = {}  # each entity's relation
        self.relations: list[str] = []

    def build(self) -> Model:
        known, model = self.known, self.model
        for entity in known.ontology.entities:
            if home := home_of(known, self.writer, entity):
                self.homes[entity.name] = home
                self.relations.append(home)
            else:
                model.leave_out(f"the entity {entity.name}", "It is only in ephemeral models, which have no table.")
        metrics = defined_metrics(known.graph)
        # A name means what it does to a compiled query: the approved term, where there is one.
        ranked = sorted(metrics, key=lambda m: (m.status == "retired", m.status != "approved", m.term_id is None))
        meant = {business.name_key(metric.name): metric for metric in reversed(ranked)}
        for metric in metrics:
            with model.trying(f"the metric {metric.name}"):
                if (first := meant[business.name_key(metric.name)]) is not metric:
                    raise RefusedError(f"It is in {metric.path}, and the one in {first.path} has the same name.")
                self._add_measure(measure_of(known, self.writer, metric))
        taken = {measure.name for measure in model.measures}
        counts = (count_of(known, self.writer, home, self._lists_entity(home)) for home in self.homes.values())
        model.measures += [count for count in counts if count.name not in taken]
        self._add_links()
        self._add_tables()
        return model

    def _add_measure(self, measure: Measure) -> None:
        self.model.measures.append(measure)
        for total in measure.totals:
            self.relations += [] if total.relation in self.relations else [total.relation]
            self._add_joins(total.joins)

    def _add_joins(self, joins: list[Join]) -> None:
        known = self.known
        for join in joins:
            self.relations += [] if join.relation in self.relations else [join.relation]
            if all(link.pairs != join.pairs for link in self.model.links):
                via = " and ".join(f"{known.label(own)} = {known.label(to)}" for own, to in join.pairs)
                self.model.links.append(Link(known.owner(join.pairs[0][0]), join.relation, join.pairs, via))

    def _add_links(self) -> None:
        known, model = self.known, self.model
        waiting = {link.via: link for link in known.ontology.relationships}
        sources = [known.owner(link.pairs[0][0]) for link in waiting.values()]
        # A relation with no entity, such as a list of events, is still the near end of its relationships.
        unkeyed = [each for each in sources if each not in known.entities and "sql_name" in self._node(each).attrs]
        for base in dict.fromkeys([*self.homes.values(), *unkeyed]):
            routes = Routes(known, base)
            for link in routes.links(base):
                # A one-to-one relationship is offered backwards too.
                if shown := [
                    hop.via for hop in link.hops if hop.via in waiting and waiting[hop.via].pairs == hop.pairs
                ]:
                    with model.trying(f"the relationship {shown[0]}"):
                        self._add_joins(self._joins(routes, link))
                        self.relations += [] if base in self.relations else [base]
                    waiting = {via: other for via, other in waiting.items() if via not in shown}
        for via, left in waiting.items():
            if left.source != left.target or left.source not in self.homes:
                near = known.label(known.owner(left.pairs[0][0]))
                model.leave_out(f"the relationship {via}", f"No table that is exported has the columns of {near}.")
        for relation in list(self.relations):
            home = self.homes.get(known.thing(relation), relation)
            if not model.reaches(relation, home, model.links) and not model.reaches(home, relation, model.links):
                with model.trying(f"the join of {known.label(relation)} to {known.label(home)}"):
                    join, _ = Routes(known, relation).reach((), [home])
                    self._add_joins(join.chain if join else [])

    def _joins(self, routes: Routes, link: Reference) -> list[Join]:
        """To the entity's own table, unless a row could then lose its match."""
        known = self.known
        targets = [known.owner(hop.pairs[0][1]) for hop in link.hops]
        home = self.homes.get(known.thing(link.target), link.target)
        is_whole = any(has_every_row(known, home, target) for target in targets)
        try:
            join, _ = routes.reach((link,), [home] if is_whole else targets)
        except RefusedError:
            join, _ = routes.reach((link,), targets)
        return join.chain if join else []

    def _node(self, key: str) -> Node:
        return self.known.graph.nodes[key]

    def _key(self, relation: str) -> tuple[str, ...]:
        key = self.known.keys.get(relation)
        return key.columns if key and key.check != "failed" and self.known.key_fact(relation, key.columns) else ()

    def _lists_entity(self, relation: str) -> bool:
        """Whether its rows are all of the entity's, each once. A table of some encounters does not count them."""
        known = self.known
        is_named = nouns.relation_noun(known.name(relation)) == known.thing(relation)
        if not is_named or not (key := self._key(relation)):
            return False
        parents = (each for each in known.family(relation) if known.is_copy(key[0], known.keys[each].columns[0]))
        return all(has_every_row(known, relation, parent) for parent in parents)

    def _add_tables(self) -> None:
        known, model, names = self.known, self.model, Names()
        numbers = {
            column.id
            for metric in all_metrics(known.graph)
            if not metric.declared and metric.source != "entity count"
            for column in metric.columns
        }
        joining = {column for link in known.ontology.relationships for pair in link.pairs for column in pair}
        joining |= {column for key in known.keys.values() for column in key.columns}
        for relation in map(self._node, self.relations):
            entity, key = known.entities.get(relation.id), self._key(relation.id)
            dates = {column.id for column in times.time_columns(known, relation.id)}
            fields = [
                Field(
                    column, column.id in numbers - joining - dates and self._may_be_a_number(column), column.id in dates
                )
                for column in known.columns(relation.id)
            ]
            # A format asks for the very columns that a join matches to be a key.
            matched = (tuple(to for _, to in link.pairs) for link in model.links if link.target == relation.id)
            others = list({frozenset(found): found for found in matched if set(found) != set(key)}.values())
            is_home = entity is not None and self.homes.get(entity.name) == relation.id
            model.tables[relation.id] = Table(
                names.new(identifier(relation.name), identifier(known.label(relation.id))),
                relation,
                entity.name if entity else None,
                (entity.description if entity and is_home else None) or relation.description,
                key,
                others,
                fields,
            )

    def _may_be_a_number(self, column: Node) -> bool:
        data_type = times.type_of(self.known, column)
        return not times.NOT_NUMBERS.search(data_type) if data_type else not nouns.identified(column.name, "")
