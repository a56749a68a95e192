"""Whether the values of a metric may be added up."""

from __future__ import annotations

from konstruct.analysis.compile import descent
from konstruct.analysis.compile.copies import COPIED, UNSURE, Copies, Spread
from konstruct.analysis.compile.knowledge import Knowledge
from konstruct.analysis.compile.results import Fact, RefusedError
from konstruct.analysis.compile.times import NOT_NUMBERS, type_of
from konstruct.core.graph import Node
from konstruct.core.names import cut
from konstruct.core.sql import printing, rows, summary, terms
from konstruct.core.sql.dialects import Dialect
from konstruct.core.sql.records import Shape
from konstruct.core.sql.totals import values
from konstruct.semantics.composing import composer_of
from konstruct.semantics.declared import DeclaredMetric
from konstruct.semantics.ontology import nouns
from konstruct.semantics.world import Metric
from konstruct.semantics.world.aggregation import aggregation_of

_LEVELS = frozenset(
    {"price", "balance", "rate", "ratio", "percent", "percentage", "pct", "score", "avg", "average", "median", "per"}
)
_DIVISIONS = ("DIV0", "DIV0NULL", "SAFE_DIVIDE", "TRY_DIVIDE")


def check_column(known: Knowledge, metric: Metric, column: Node) -> list[Fact]:
    """What a total of the column has to assume. Raises RefusedError where it is known to be wrong."""
    label, relation = known.label(column.id), str(column.parent)
    formula = composer_of(known.graph).composed(column)
    additive = aggregation_of(formula).additive
    words = {nouns.singular(word) for name in (column.name, metric.unit or "") for word in nouns.words(name)}
    words -= set(nouns.words(known.thing(relation)))  # the fee of a balance transaction is no balance
    words |= {nouns.singular(word) for word in nouns.words(column.name)[-1:]}
    own = [known.survey.names(unique.columns) for unique in known.uniques(relation)]
    advice = f" Group by {own[0]} to read it row by row." if own else ""
    if NOT_NUMBERS.search(type_of(known, column) or ""):
        raise RefusedError(f"{label} is not a number, so it cannot be added up.{advice}")
    if additive is False or (additive is None and not metric.currency and _is_ratio(formula)):
        text = cut(" ".join(printing.to_sql(formula).split()), 200)
        raise RefusedError(f"{label} is {text}, which does not add up across rows.{advice}")
    if additive is None and (named := sorted(words & _LEVELS)):
        raise RefusedError(f"{label} is marked '{named[0]}' by its name or unit, so its total means nothing.{advice}")
    with summary.deep_stack():
        facts = _facts(label, Copies(known).of_column(column), advice)
    if additive is None and not metric.additive and not metric.currency and metric.unit not in ("currency", "count"):
        facts.append(
            Fact("column", f"{label} adds up", "inferred", None, ["it is no total, and has no unit that says so"])
        )
    return facts


def check_formula(known: Knowledge, metric: DeclaredMetric, dialect: Dialect) -> list[Fact]:
    """The same for the totals in a metric's own aggregate. Raises SqlError too."""
    relation = str(metric.relation)
    shape = Shape(relation, known.label(relation), open=True)
    analysis = summary.analyse_query(f"select {metric.expression}\nfrom t", dialect, lambda _: shape)
    value, *_, over = terms.unpack(analysis.terms)
    if metric.additive is False and aggregation_of(value).additive:
        raise RefusedError("Its definition says that its values do not add up across rows.")
    # A ratio of two totals is wrong if either of them is.
    copies = Copies(known)
    with summary.deep_stack():
        spreads = [copies.of_aggregate(total, over, relation) for total in values.atoms(value)]
    return [fact for spread in spreads for fact in _facts(str(metric.expression), spread, "")]


def _facts(what: str, spread: Spread, advice: str) -> list[Fact]:
    if spread.state == COPIED:
        reason = f"{what} holds a value of another grain, and a total would count it more than once: {spread.reason}."
        raise RefusedError(reason + advice, spread.link)
    unsure = Fact("column", f"{what} counts each value once", "inferred", None, [spread.reason])
    return [unsure] if spread.state == UNSURE else []


def _is_ratio(formula: terms.Term) -> bool:
    def parts(term: terms.Term) -> tuple[terms.Term, ...]:
        is_wrapper = term.kind in (terms.ROLE, terms.BRANCHES)
        return term.args if is_wrapper else descent.added_parts(term)

    divisions = (t for t in terms.walk([formula], parts) if values.is_operator(t, "/") or t.text in _DIVISIONS)
    return any(not rows.is_constant(division.args[-1]) for division in divisions)
