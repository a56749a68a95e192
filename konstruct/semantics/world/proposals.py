"""Metrics that nothing defines, and that the code suggests."""

from __future__ import annotations

import re
from collections.abc import Iterator

from konstruct.core.graph import Graph, Node
from konstruct.semantics.composing import composer_of
from konstruct.semantics.ontology import Entity, Ontology, nouns
from konstruct.semantics.ontology.measures import measure_column
from konstruct.semantics.world.aggregation import Aggregation, aggregation_of
from konstruct.semantics.world.records import Metric

FLOWS = frozenset(
    {"amount", "amt", "revenue", "sale", "cost", "total", "subtotal", "fee", "tax", "quantity", "qty", "spend"}
    | {"profit", "discount", "paid", "count", "duration", "volume", "mrr", "arr", "gmv"}
)
# The sum of these means nothing, or depends on what they are.
_LEVELS = frozenset({"price", "balance", "rate", "ratio", "percent", "pct", "margin", "score", "value"})
_NOT_NUMBERS = frozenset(
    {"id", "key", "code", "name", "type", "status", "date", "at", "time", "flag", "currency", "description", "reason"}
    | {"category", "method", "unit", "url", "text", "label", "on", "by", "source"}
)
_NUMBER_TYPE = re.compile(r"int(?!erval)|numeric|number|decimal|float|double|real|money", re.I)


def proposals(graph: Graph, ontology: Ontology, defined: list[Metric]) -> list[Metric]:
    """One for a column and its copies, and none for what a defined metric holds."""
    held = {
        _origin(graph, graph.nodes[c.id]).id
        for metric in defined
        if not metric.declared
        for c in metric.columns
        if c.id
    }
    keys = {own for link in ontology.relationships for own, _ in link.pairs}
    keys |= {column for entity in ontology.entities for column in entity.key_ids}
    found: dict[str, Metric] = {}
    # A customer's total that is copied onto each order is still the customer's, so originals come first.
    candidates = [(entity, column, _origin(graph, column)) for entity, column in _columns(graph, ontology)]
    for entity, column, origin in sorted(candidates, key=lambda each: len(_copies(graph, each[1]))):
        if origin.id in held or column.id in keys:
            continue
        if (earlier := found.get(origin.id)) is not None:
            earlier.columns += [measure_column(graph, column)] if earlier.entity == entity.name else []
        elif metric := _of_column(graph, entity, column):
            found[origin.id] = metric
    metrics = [*found.values(), *(_count_of(graph, entity) for entity in ontology.entities)]
    return list(_named_apart(metrics, {nouns.matching_form(metric.name) for metric in defined}))


def _columns(graph: Graph, ontology: Ontology) -> Iterator[tuple[Entity, Node]]:
    for entity in ontology.entities:
        yield from ((entity, column) for key in entity.relation_keys for column in graph.columns_of(key.relation))


def _copies(graph: Graph, column: Node) -> list[Node]:
    """The column, and each that it is a plain copy of, nearest first."""
    chain = [column]
    while (
        len(edges := graph.out_edges(chain[-1].id, "derived_from")) == 1 and edges[0].attrs.get("transform") == "direct"
    ):
        if (source := graph.nodes[edges[0].target]) in chain:
            break
        chain.append(source)
    return chain


def _origin(graph: Graph, column: Node) -> Node:
    return _copies(graph, column)[-1]


def _of_column(graph: Graph, entity: Entity, column: Node) -> Metric | None:
    words = list(map(nouns.singular, nouns.words(column.name)))
    is_number = _NUMBER_TYPE.search(column.data_type) if column.data_type else words and words[-1] not in _NOT_NUMBERS
    if not is_number or words[:1] in (["is"], ["ha"], ["has"]) or nouns.identified(column.name, entity.name):
        return None
    kind, label = aggregation_of(composer_of(graph).composed(column)), graph.label(column)
    if kind.name:
        source, evidence = "aggregate", f"{label} is a {kind.name} for each {entity.name}"
    elif (FLOWS | _LEVELS).intersection(words):
        source, evidence = "measure column", f"{label} is named as a measure"
        kind = Aggregation(None, True) if kind.additive is None and _LEVELS.isdisjoint(words) else kind
    else:
        return None
    own = measure_column(graph, column)
    is_qualified = set(entity.name.split("_")) & set(words)
    title = " ".join([*([] if is_qualified else entity.name.split("_")), *nouns.words(column.name)])
    metric = _proposal(title, source, entity, own.formula or label, kind, evidence)
    metric.columns, metric.definition, metric.path = [own], column.description, graph.nodes[str(column.parent)].path
    return metric


def _count_of(graph: Graph, entity: Entity) -> Metric:
    title = f"{entity.name.replace('_', ' ')} count"
    metric = _proposal(
        title, "entity count", entity, "COUNT(*)", Aggregation("count", True), f"{entity.name} is an entity"
    )
    metric.columns = [measure_column(graph, graph.nodes[key.columns[0]]) for key in entity.relation_keys]
    return metric


def _proposal(title: str, source: str, entity: Entity, formula: str, kind: Aggregation, evidence: str) -> Metric:
    return Metric(
        title.capitalize(),
        source,
        "inferred",
        proposed=True,
        entity=entity.name,
        grain=f"one row per {entity.name}",
        grain_confidence="inferred",
        formula=formula,
        aggregation=kind.name,
        additive=kind.additive,
        evidence=[evidence],
    )


def _named_apart(metrics: list[Metric], taken: set[str]) -> Iterator[Metric]:
    """A count keeps its plain name before a column does."""
    for metric in sorted(metrics, key=lambda metric: metric.source != "entity count"):
        if nouns.matching_form(metric.name) in taken:
            if metric.source == "entity count":
                continue
            metric.name += f" ({metric.columns[0].column})"
        taken.add(nouns.matching_form(metric.name))
        yield metric
