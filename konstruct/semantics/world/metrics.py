"""Every metric: the ontology's measures, those that other tools define, and those that the code suggests."""

from __future__ import annotations

from contextlib import suppress

from konstruct.core.errors import QueryError
from konstruct.core.graph import Graph, business
from konstruct.core.names import closest, joined
from konstruct.core.sql.records import SqlError
from konstruct.semantics.composing import composer_of
from konstruct.semantics.declared import DeclaredMetric, declared_in
from konstruct.semantics.ontology import Measure, Ontology, kept_with, nouns, ontology_of
from konstruct.semantics.ontology.measures import confidence_of, measure_column
from konstruct.semantics.world.aggregation import Aggregation, aggregation_of
from konstruct.semantics.world.proposals import proposals
from konstruct.semantics.world.records import Metric, Metrics


def all_metrics(graph: Graph) -> list[Metric]:
    """The defined ones and then the proposals, each by name."""
    return list(kept_with(graph, "metrics", _all_metrics))


def defined_metrics(graph: Graph) -> list[Metric]:
    return list(kept_with(graph, "defined metrics", _defined_metrics))


def _all_metrics(graph: Graph) -> list[Metric]:
    defined = defined_metrics(graph)
    return [*defined, *sorted(proposals(graph, ontology_of(graph), defined), key=lambda metric: metric.name.casefold())]


def _defined_metrics(graph: Graph) -> list[Metric]:
    ontology = ontology_of(graph)
    found = [_of_measure(graph, ontology, measure) for measure in ontology.measures if measure.term_id]
    found += [_of_declared(graph, ontology, metric) for metric in declared_in(graph).metrics if not metric.is_part]
    return sorted(found, key=lambda metric: metric.name.casefold())


def find_metrics(graph: Graph, name: str | None = None, limit: int | None = None) -> Metrics:
    """Raises QueryError when `name` finds none."""
    if limit is not None and limit < 1:
        raise QueryError(f"limit must be at least 1, not {limit}.")
    metrics = all_metrics(graph) if name is None else _named(graph, name)
    return Metrics(name, metrics[:limit], len(metrics))


def _named(graph: Graph, name: str) -> list[Metric]:
    """By name, then synonym, then column, and only then by some of a name's words. An approved one comes first."""
    metrics, wanted, words = all_metrics(graph), nouns.matching_form(name), set(map(nouns.singular, nouns.words(name)))
    ids = {node.id for node in graph.resolve(name)}
    # `Margin` and `Margin %` have the same words.
    spelt = [m for m in metrics if not m.proposed and business.name_key(m.name) == business.name_key(name)]
    called = [m for m in metrics if wanted and wanted in map(nouns.matching_form, (m.name, *m.synonyms))]
    holding = [m for m in metrics if any(column.id in ids for column in m.columns)]
    partly = [m for m in metrics if words and words <= set(map(nouns.singular, nouns.words(m.name)))]
    by_column = [m for m in holding if not m.declared] or holding
    found = (
        spelt or ("." in name and by_column) or [m for m in called if not m.proposed] or called or by_column or partly
    )
    if not found:
        meant = closest(name, (known for metric in metrics for known in (metric.name, *metric.synonyms)))
        advice = f" Did you mean {joined(meant, by='or')}?" if meant else ""
        raise QueryError(f"There is no metric '{name}'.{advice}", suggestions=meant, hint="konstruct metric")
    return sorted(found, key=lambda m: (m.proposed, m.status == "retired", m.status != "approved"))


def _of_measure(graph: Graph, ontology: Ontology, measure: Measure) -> Metric:
    nodes = [graph.nodes[column.id] for column in measure.columns if column.id]
    formulas = {column.formula or column.column for column in measure.columns}
    kinds = {aggregation_of(composer_of(graph).composed(node)) for node in nodes}
    kind = (
        kinds.pop()
        if len(kinds) == 1
        else Aggregation(None, False if any(k.additive is False for k in kinds) else None)
    )
    metric = Metric(
        measure.name,
        measure.source,
        measure.confidence,
        False,
        measure.synonyms,
        measure.definition,
        measure.status,
        measure.owner,
        measure.approved,
        measure.entity,
        measure.grain,
        "declared" if measure.grain else None,
        measure.unit,
        measure.currency,
        measure.filters,
        formulas.pop() if len(formulas) == 1 else None,
        *kind,
        measure.columns,
        measure.evidence,
        measure.path,
        term_id=measure.term_id,
    )
    return _with_grain(metric, graph, ontology, [str(node.parent) for node in nodes])


def _of_declared(graph: Graph, ontology: Ontology, declared: DeclaredMetric) -> Metric:
    columns = [measure_column(graph, graph.nodes[key]) for key in declared.columns if key in graph.nodes]
    confidence, checked = confidence_of(columns, declared.source)
    kind = _declared_aggregation(graph, declared)
    metric = Metric(
        declared.name,
        declared.source,
        confidence,
        synonyms=declared.synonyms,
        definition=declared.definition,
        unit=declared.unit,
        filters=declared.filters,
        formula=declared.written or declared.expression,
        aggregation=kind.name,
        additive=kind.additive if declared.additive is None else declared.additive,
        columns=columns,
        evidence=[f"the {declared.source} metric" + (f" in {declared.path}" if declared.path else ""), *checked],
        path=declared.path,
        declared=declared,
    )
    return _with_grain(metric, graph, ontology, [declared.relation] if declared.relation else [])


def _declared_aggregation(graph: Graph, declared: DeclaredMetric) -> Aggregation:
    # The parser is loaded only for a project that has such metrics.
    from konstruct.core.sql import summary, terms
    from konstruct.core.sql.dialects import dialect_named
    from konstruct.core.sql.records import Shape

    if declared.expression and declared.relation:
        with suppress(SqlError):
            sql, dialect = f"select {declared.expression}\nfrom t", dialect_named(dialect_of(graph))
            analysis = summary.analyse_query(sql, dialect, lambda parts: Shape("t", "t", open=True))
            return aggregation_of(terms.unpack(analysis.terms)[0])
    return Aggregation(None, None)


def dialect_of(graph: Graph) -> str:
    return next((str(project["dialect"]) for project in graph.meta.get("dbt_projects", [])), "duckdb")


def _with_grain(metric: Metric, graph: Graph, ontology: Ontology, relations: list[str]) -> Metric:
    """Where its definition gives no grain, it has that of the relations that hold it, if they agree."""
    entities = [ontology.entity_of(graph, graph.nodes[relation]) for relation in relations if relation in graph.nodes]
    names = {entity.name for entity in entities if entity}
    if metric.grain is None and len(names) == 1:
        metric.entity = names.pop()
        metric.grain, metric.grain_confidence = f"one row per {metric.entity}", "inferred"
    return metric
