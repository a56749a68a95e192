"""Which columns are measures, and which are days, from the files alone. Where they give no type, the name decides."""

from __future__ import annotations

import re

from konstruct.analysis.laws.proposing.claims import NOT_NULL
from konstruct.analysis.laws.proposing.facts import Facts
from konstruct.analysis.laws.proposing.queries import Query
from konstruct.core.sql import terms
from konstruct.core.sql.totals import keys, kinds, values

_KEY = re.compile(r"(^|_)(id|ids|key|pk|fk|sk|uuid|code|zip|zipcode|phone|number|no|version|rank|rn|index)$|^id_")
_PART_OF_A_DATE = re.compile(r"(^|_)(year|quarter|month|week|day|hour|minute|at|date|time|timestamp)$|_of_(year|week)$")
_LABEL = re.compile(r"^(is|has)_|(^|_)(type|name|status|currency|category|description|method|band|reason|source)$")
_QUANTITY = re.compile(
    r"(^|_)(amount|amt|total|subtotal|sum|price|cost|fee|tax|revenue|sale|profit|margin|discount|refund|spend|paid"
    r"|balance|quantity|qty|unit|count|cent|dollar|usd|eur|net|gross|click|impression|weight|duration"
    r"|salary|wage|bonus|commission|income|expense|budget|mrr|gmv|ltv|hours|minutes|seconds)(s|es)?($|_)"
)
_TIME = re.compile(r"(^|_)(at|date|day|time|timestamp|datetime|ts|on)$|^date_(day|week|month)$")
_TOTALS = frozenset({"SUM", "COUNT", "COUNT_IF", "COUNTIF", "AVG"})


def is_time(facts: Facts, relation: str, column: str) -> bool:
    family = facts.kind(relation, column).family
    return family == kinds.TIME if family else bool(_TIME.search(column.lower()))


def is_measure(facts: Facts, query: Query, column: str) -> bool:
    """A number that is not a key."""
    model, formula, name = query.model.id, query.formula(column), column.lower().strip('"')
    family = facts.kind(model, column).family
    if formula is None or family in (kinds.TIME, kinds.OTHER):
        return False
    parts = list(terms.walk([formula], terms.value_args))
    if family and any(part.kind == terms.CALL and part.text in _TOTALS for part in parts):
        return True
    if is_named_as_no_measure(name) or _is_tested_as_a_key(facts, model, column):
        return False
    # A key keeps its nature under another name.
    if any(_KEY.search(origin.lower()) for _, origin in keys.origins(formula) or []):
        return False
    is_numbering = any(part.kind == terms.CALL and part.text.endswith(("RANK", "ROW_NUMBER")) for part in parts)
    return not is_numbering and bool(family or _QUANTITY.search(name) or values.is_operator(formula, "*", "/"))


def is_named_as_no_measure(name: str) -> bool:
    is_period = _PART_OF_A_DATE.search(name) and not _QUANTITY.search(name)
    return bool(_KEY.search(name) or _LABEL.search(name) or is_period or name.endswith(("_at", "_date")))


def is_named_as_a_measure(name: str) -> bool:
    return bool(_QUANTITY.search(name.lower())) and not is_named_as_no_measure(name.lower())


def _is_tested_as_a_key(facts: Facts, model: str, column: str) -> bool:
    return any(column in claim.columns for claim in facts.all_claims(model) if claim.kind != NOT_NULL)
