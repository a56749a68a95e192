"""Applies the filters that a metric's definition requires."""

from __future__ import annotations

from konstruct.analysis.compile.applied import relations_applying
from konstruct.analysis.compile.placing import Name, Place
from konstruct.analysis.compile.readings import Reading, attempting
from konstruct.analysis.compile.results import Fact, RefusedError, RequiredFilter
from konstruct.analysis.compile.routes import Routes
from konstruct.core.graph import Node, business
from konstruct.core.sql import summary, terms, vocabulary
from konstruct.core.sql.records import SqlError
from konstruct.core.sql.writing import expressions
from konstruct.semantics.composing import composer_of
from konstruct.semantics.declared import PACK, DeclaredMetric
from konstruct.semantics.world import Metric


def _source(metric: Metric | DeclaredMetric) -> str:
    return f"{metric.name} in {metric.path}" if metric.path else metric.name


def require_of_term(reading: Reading, metric: Metric, column: Node) -> None:
    if metric.term_id is None:
        return
    graph, result, source = reading.known.graph, reading.result, _source(metric)
    term = graph.nodes[metric.term_id]
    homes = [node.parent or node.id for node in business.bound_to(graph, term)]
    for text, packed in zip(metric.filters, term.attrs.get("filter_formulas", []), strict=True):
        with attempting(result, text):
            try:
                _require(reading, text, text, source, homes, "declared", column)
            except (RefusedError, SqlError):
                with summary.deep_stack():
                    by = relations_applying(reading.known, column, terms.unpack(packed)[0]) if packed else []
                if not by:
                    _require(reading, text, text, source, homes, "declared", column, takes_copies=True)
                    continue
                result.filters.append(RequiredFilter(text, None, source, ", ".join(by)))
                result.facts.append(Fact("filter", text, "inferred", None, [f"the SQL of {', '.join(by)} applies it"]))


def require_of_declared(reading: Reading, metric: DeclaredMetric) -> None:
    is_paired = len(metric.filters) == len(metric.conditions)
    if metric.filters and not metric.conditions:
        raise RefusedError(f"Its filter {metric.filters[0]} could not be read as SQL.")
    confidence = "inferred" if metric.source == PACK else "declared"
    for written, text in zip(metric.filters if is_paired else metric.conditions, metric.conditions, strict=True):
        with attempting(reading.result, written):
            _require(reading, written, text, _source(metric), [], confidence, None, takes_copies=True)


def _require(
    reading: Reading,
    written: str,
    text: str,
    source: str,
    homes: list[str],
    confidence: str,
    column: Node | None,
    *,
    takes_copies: bool = False,
) -> None:
    condition = expressions.condition(text, reading.writer.own, allow_comments=True)
    try:
        places = {name: _place(reading, name, homes, column, takes_copies) for name in condition.names}
    except RefusedError as refusal:
        unshown = ", and its column's own SQL is not shown to apply it" if column else ""
        raise RefusedError(f"{source} requires this filter{unshown}. {refusal.reason}", refusal.link) from None
    applied = reading.require(condition, places, f"The required filter {written}")
    reading.result.filters.append(RequiredFilter(written, applied, source))
    reading.result.facts.append(Fact("filter", written, confidence, None, [f"required by {source}"]))


def _place(reading: Reading, name: Name, homes: list[str], held: Node | None, takes_copies: bool) -> Place:
    known = reading.known
    named = [node.id for node in known.graph.resolve(".".join(name[:-1])) if node.id in known.depth] if name[1:] else []
    relations = sorted(named if name[1:] else [reading.relation, *homes], key=lambda each: each != reading.relation)
    column = next(filter(None, (known.column(relation, name[-1]) for relation in relations)), None)
    if column is None:
        raise RefusedError(f"There is no column {'.'.join(name)}.")
    try:
        return _joined(reading, column, held)
    except RefusedError as refusal:
        # A copy from finer rows is of just one of them.
        is_finer = refusal.link and known.thing(str(column.parent)) not in reading.placer.ways
        if takes_copies and not is_finer and (place := reading.placer.carried(column)):
            return place
        raise


def _joined(reading: Reading, column: Node, held: Node | None) -> Place:
    known = reading.known
    place, relation = reading.placer.place_column(column), str(column.parent)
    # A customer may refer to their first order, but a filter on orders is about the orders that were added up.
    parts = terms.walk([composer_of(known.graph).composed(held)] if held else [], terms.value_args)
    is_total = any(part.kind == terms.CALL and vocabulary.is_aggregate(part.text) for part in parts)
    if is_total and relation not in known.family(reading.relation):
        back = Routes(known, relation).ways().get(known.thing(reading.relation), [])
        if hop := next((h for way in back for link in way for h in link.hops if h.cardinality != "one-to-one"), None):
            raise RefusedError(f"It tests rows of {known.thing(relation)} that may already be added up.", hop.via)
    return place
