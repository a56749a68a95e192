"""The query for a metric that a column holds, or that counts an entity."""

from __future__ import annotations

from copy import deepcopy

from konstruct.analysis.compile import adding, required
from konstruct.analysis.compile.knowledge import Knowledge
from konstruct.analysis.compile.placing import Place
from konstruct.analysis.compile.readings import Reading, attempting
from konstruct.analysis.compile.results import Compiled, Fact, Refusal
from konstruct.core.graph import Node
from konstruct.core.names import joined
from konstruct.core.sql.writing.writer import Writer
from konstruct.semantics.ontology import nouns
from konstruct.semantics.world import Metric

_MARTS = ("dim", "fct", "fact")


def compile_held(known: Knowledge, writer: Writer, metric: Metric, start: Compiled) -> Compiled:
    columns = _candidates(known, metric, start.query.metric)
    readable = [column for column in columns if "sql_name" in known.survey.owner(column.id).attrs]
    if not readable:
        held = joined([known.label(column.id) for column in columns])
        reason = f"It is only in {held}, and an ephemeral model has no table." if held else "No column holds it."
        start.refused.append(Refusal(metric.name, reason))
        return start
    first = _from_column(known, writer, metric, readable[0], deepcopy(start))
    # Another relation of the same entity has the same properties, and may have other rows.
    others = [column for column in readable[1:] if column.parent not in known.family(str(readable[0].parent))]
    for column in others if first.refused and not start.refused else []:
        if not (result := _from_column(known, writer, metric, column, deepcopy(start))).refused:
            result.flags.append(f"It is read from {known.label(column.id)}, as {first.relation} cannot answer this.")
            return result
    return first


def _candidates(known: Knowledge, metric: Metric, asked: str) -> list[Node]:
    """The column that was asked for, a term's in the order of its definition, or a proposal's with the mart first."""
    graph = known.graph
    columns = [graph.nodes[column.id] for column in metric.columns if column.id]
    if "." in asked and (named := [column for column in columns if column in graph.resolve(asked)]):
        return named
    if metric.term_id:
        order = [edge.target for edge in graph.out_edges(metric.term_id, "defines")]
        return sorted(columns, key=lambda column: order.index(column.id))

    def rank(column: Node) -> tuple[bool, int]:
        words = [word for word in nouns.words(known.name(str(column.parent))) if word not in _MARTS]
        is_mart = nouns.matching_form(" ".join(words)) == nouns.matching_form(str(metric.entity))
        return not is_mart, known.depth[str(column.parent)]

    return sorted(columns, key=rank)


def _from_column(known: Knowledge, writer: Writer, metric: Metric, column: Node, result: Compiled) -> Compiled:
    relation, label = str(column.parent), known.label(column.id)
    entity = known.entities.get(relation)
    result.relation, result.grain = known.label(relation), entity.name if entity else None
    is_count = metric.source == "entity count"
    if not is_count:
        result.facts.append(Fact("column", label, metric.confidence, None, [f"it holds {metric.name}"]))
    reading = Reading(known, writer, result, relation, None)
    required.require_of_term(reading, metric, column)
    faults = len(result.refused)
    reading.ask()
    value = reading.sql(Place(column.id))
    if is_count:
        result.aggregation, value = "formula", "COUNT(*)"
        if others := [known.label(each) for each in known.family(relation) if each != relation]:
            result.flags.append(f"It counts the rows of {result.relation}. Those of {joined(others, 3)} may differ.")
    elif key := reading.row_key():
        result.aggregation, reading.select.is_grouped = "none", False
        result.facts.append(key)
    else:
        result.aggregation, value = "sum", f"SUM({value})"
        # A key that was misspelt would have needed no total.
        if not any(refusal.item in result.query.by and not refusal.link for refusal in result.refused[faults:]):
            with attempting(result, metric.name):
                result.facts += adding.check_column(known, metric, column)
                result.facts += adding.check_level(known, metric, column, reading.whole)
        if entity and metric.entity and metric.entity != entity.name:
            result.flags.append(
                f"Its definition has one row per {metric.entity}, and {result.relation} per {entity.name}."
            )
    if metric.term_id and metric.formula is None and len(metric.columns) > 1:
        result.flags.append(f"Its columns do not all have the same formula. This is that of {label}.")
    reading.select.values.append((value, reading.output))
    result.sql = writer.query(reading.select, has_joins=bool(result.path))
    return result
