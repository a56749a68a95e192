"""One entity, with what describes it."""

from __future__ import annotations

from konstruct.core.errors import QueryError
from konstruct.core.graph import Graph, business
from konstruct.core.names import closest, joined
from konstruct.core.sql.terms import STAR
from konstruct.semantics.ontology import Entity, Ontology, ontology_of
from konstruct.semantics.world.metrics import outlined_metrics
from konstruct.semantics.world.proposals import completed
from konstruct.semantics.world.records import EntityDetail, Property


def entity_named(ontology: Ontology, name: str) -> Entity:
    """Raises QueryError, with the names that may have been meant."""
    if entity := ontology.entity(name):
        return entity
    names = [entity.name for entity in ontology.entities]
    meant = closest(name, names)
    advice = f" Did you mean {joined(meant, by='or')}?" if meant else f" There are {joined(names)}." if names else ""
    raise QueryError(
        f"There is no entity '{name}'.{advice}", suggestions=meant or names[:20], hint="konstruct ontology"
    )


def entity_detail(graph: Graph, name: str) -> EntityDetail:
    ontology = ontology_of(graph)
    entity = entity_named(ontology, name)
    return EntityDetail(
        entity,
        properties_of(graph, entity),
        [link for link in ontology.relationships if entity.name in (link.source, link.target)],
        [completed(graph, metric) for metric in outlined_metrics(graph) if metric.entity == entity.name],
    )


def properties_of(graph: Graph, entity: Entity) -> list[Property]:
    """The columns of its relations by name, without its keys."""
    links = (link for link in ontology_of(graph).relationships if link.source == entity.name)
    targets = {link.pairs[0][0]: link.target for link in links if link.pairs}
    found: dict[str, Property] = {}
    for key in entity.relation_keys:
        for column in graph.columns_of(key.relation):
            # One column of a key of several still describes: an order line has its order.
            if column.name == STAR or key.columns == (column.id,):
                continue
            own = found.setdefault(column.name.lower(), Property(column.name.lower()))
            own.columns.append(graph.label(column))
            own.column_ids.append(column.id)
            own.description, own.data_type = own.description or column.description, own.data_type or column.data_type
            own.terms += [term.name for term in business.terms_defining(graph, column) if term.name not in own.terms]
            own.refers_to = own.refers_to or targets.get(column.id)
    return sorted(found.values(), key=lambda each: each.name)
