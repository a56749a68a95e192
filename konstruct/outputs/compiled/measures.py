"""A metric as aggregates with their required filters, if the compiler would write a query for it."""

from __future__ import annotations

from konstruct.analysis.compile import required
from konstruct.analysis.compile.formulas import compile_formula
from konstruct.analysis.compile.held import compile_held
from konstruct.analysis.compile.knowledge import Knowledge
from konstruct.analysis.compile.placing import Place
from konstruct.analysis.compile.readings import Reading
from konstruct.analysis.compile.results import Compiled, OntologyQuery, RefusedError
from konstruct.core.graph import Node
from konstruct.core.sql.writing import expressions
from konstruct.core.sql.writing.expressions import Expression, Name
from konstruct.core.sql.writing.writer import Writer
from konstruct.outputs.compiled.records import Combination, Measure, Placed, Total, identifier
from konstruct.semantics.declared import PACK, DeclaredMetric, declared_in
from konstruct.semantics.ontology import Entity, MeasureColumn, nouns
from konstruct.semantics.world import Metric
from konstruct.semantics.world.proposals import FLOWS


class _Filters(Reading):
    """Keeps each required filter as it was placed, where a query would write it."""

    def __init__(self, known: Knowledge, writer: Writer, relation: str) -> None:
        super().__init__(known, writer, Compiled(OntologyQuery("")), relation, None)
        self.kept: list[Placed] = []

    def require(self, condition: Expression, places: dict[Name, Place], what: str) -> str:
        self.kept.append((condition, places))
        return what


def measure_of(known: Knowledge, writer: Writer, metric: Metric) -> Measure:
    """Raises RefusedError."""
    if metric.status == "retired":
        raise RefusedError("It is retired.")
    result = Compiled(OntologyQuery(metric.name), metric.name)
    if metric.declared:
        result = compile_formula(known, writer, metric.declared, result)
    else:
        result = compile_held(known, writer, metric, result)
    if result.refused:
        raise RefusedError(" ".join(dict.fromkeys(refusal.reason for refusal in result.refused)))
    doubts = [f for f in result.facts if (f.kind, f.confidence) == ("column", "inferred")]
    if metric.declared:
        value = _of_declared(known, writer, metric.declared)
    else:
        column = _column_read(known, metric, result)
        # Here the total is Konstruct's own idea, so a doubt is enough to leave it out.
        is_flow = not FLOWS.isdisjoint(map(nouns.singular, nouns.words(column.name)))
        if doubts := [doubt for doubt in doubts if not (is_flow and doubt.name.endswith(" adds up"))]:
            raise RefusedError(f"Nothing shows that {doubts[0].name}: {'; '.join(doubts[0].evidence)}.")
        filters = _Filters(known, writer, str(column.parent))
        required.require_of_term(filters, metric, column)
        formula = expressions.formula("SUM(x)", writer.own, aggregates=True)
        value = Total(filters.relation, (formula, {("x",): Place(column.id)}), filters.kept)
    remarks = [
        metric.definition,
        "Its definition is a draft." if metric.status == "draft" else None,
        "An ontology pack matched it to the project by names." if metric.source == PACK else None,
        *(f"It assumes that {doubt.name}: {'; '.join(doubt.evidence)}." for doubt in doubts),
    ]
    return Measure(identifier(metric.name), metric.name, "\n".join(filter(None, remarks)), metric.synonyms, value)


def _column_read(known: Knowledge, metric: Metric, result: Compiled) -> Node:
    ids = [column.id for column in metric.columns if column.id]
    held = {fact.name for fact in result.facts if fact.kind == "column"}
    own = [column for column in ids if known.label(known.owner(column)) == result.relation]
    return known.graph.nodes[min(own, key=lambda column: known.label(column) not in held)]


def _of_declared(known: Knowledge, writer: Writer, metric: DeclaredMetric) -> Total | Combination:
    """The compiler has accepted it, so each name is found and none leads back to it."""
    formula = expressions.formula(str(metric.expression), writer.own, aggregates=not metric.inputs)
    if metric.inputs:
        others = sorted(declared_in(known.graph).metrics, key=lambda other: other.source != metric.source)
        meant = {name.lower(): next(m for m in others if m.name == used) for name, used in metric.inputs.items()}
        inputs = {name: _of_declared(known, writer, meant[".".join(name).lower()]) for name in formula.names}
        return Combination(formula, inputs)
    filters = _Filters(known, writer, str(metric.relation))
    required.require_of_declared(filters, metric)
    places = {name: Place(column.id) for name in formula.names if (column := known.column(filters.relation, name[0]))}
    return Total(filters.relation, (formula, places), filters.kept)


def home_of(known: Knowledge, writer: Writer, entity: Entity) -> str | None:
    """The relation that a compiled query counts the entity in. None if all of them are ephemeral."""
    columns = [MeasureColumn(key.label, None, id=key.columns[0]) for key in entity.relation_keys]
    count = Metric(entity.name, "entity count", "inferred", entity=entity.name, columns=columns)
    result = compile_held(known, writer, count, Compiled(OntologyQuery(entity.name)))
    return str(_column_read(known, count, result).parent) if result.relation else None


def count_of(known: Knowledge, writer: Writer, relation: str, lists_entity: bool) -> Measure:
    label, thing = known.label(relation), known.thing(relation).replace("_", " ")
    title = f"{thing.capitalize()} count" if lists_entity else f"{label} rows"
    remark = f", which has one for each {thing}" if lists_entity else ""
    total = Total(relation, (expressions.formula("COUNT(*)", writer.own, aggregates=True), {}), [])
    return Measure(identifier(title), title, f"The number of rows of {label}{remark}.", [], total)
