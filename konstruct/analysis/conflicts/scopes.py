"""Whether a model's name already says how its column differs: `pharmacy_claims.paid` is not all that was paid."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache

from konstruct.analysis.conflicts import ideas, plain, routes
from konstruct.analysis.conflicts.definitions import Definition
from konstruct.core.sql import logic, terms
from konstruct.core.sql.terms import Term
from konstruct.semantics.words import concept, words_of

# These say where a model stands or what its grain is, and nothing of which rows it holds.
_NO_SCOPE = frozenset(
    {"stg", "staging", "base", "src", "raw", "int", "intermediate", "dim", "fct", "fact", "mart", "rpt", "report"}
    | {"by", "per", "with", "and", "to", "of", "all", "total", "summary", "detail", "agg", "stat", "metric", "data"}
    | {"day", "daily", "week", "weekly", "month", "monthly", "year", "yearly", "hourly", "date", "core", "final"}
)


@lru_cache(maxsize=1 << 14)
def _words(text: str) -> frozenset[str]:
    return frozenset(map(concept, words_of(text)))


def _own_words(ours: Definition, theirs: Definition) -> frozenset[str]:
    """What one model's name says, and neither the other's nor the column's does."""
    model = ours.router.tracer.model
    own, other = (_words(model(each.column[0]).label) for each in (ours, theirs))
    return own - other - _NO_SCOPE - ideas.core(ours.column[1])


def is_named_for_a_filter(ours: Definition, theirs: Definition) -> bool:
    """As `web_orders` is, if it alone keeps the rows where `channel = 'web'`."""
    named = _own_words(ours, theirs)
    if not named:
        return False
    kept, shared = (
        {text for each in side.conditions if each.effect == routes.FILTER for text in each.choices}
        for side in (ours, theirs)
    )
    return any(named & _words(text) for text in kept - shared)


def is_narrowed(ours: Definition, theirs: Definition) -> bool:
    """Whether its model is named for a filter or an input that the other does not have."""
    named = _own_words(ours, theirs)
    if not named:
        return False
    pairs = zip(_inputs(ours), _inputs(theirs), strict=True)
    return any(named & (own - shared) for own, shared in pairs) or is_named_for_a_filter(ours, theirs)


def _inputs(definition: Definition) -> Iterator[set[str]]:
    """The words of the sources that it measures, and of what it reads and chooses by. The cheapest come first."""

    def words(texts: Iterable[str]) -> set[str]:
        return set().union(*map(_words, texts))

    model = definition.router.tracer.model
    yield words(model(relation).label for relation in definition.homes)
    yield words(name for _, name in terms.columns_in(*definition.own_tests))
    yield words(model(relation).label for relation in definition.relations_read)
    yield words(name for each in definition.conditions if each.choices for _, name in each.columns)


def are_twins(a: Definition, b: Definition) -> bool:
    """Whether one formula is applied to two feeds, as to the logs of two regions."""

    def without_its_feed(part: Term) -> Term:
        if part.kind == terms.LITERAL and part.text.startswith(plain.EACH):
            return logic.ALL_ROWS
        return Term(terms.UNKNOWN, part.text) if part.kind == terms.COLUMN else part

    ours, theirs = terms.rewrite([a.plain, b.plain], without_its_feed)
    return ours.digest == theirs.digest
