"""What the names of relations and columns say about the things that they hold."""

from __future__ import annotations

import re
from functools import lru_cache

from konstruct.semantics.words import singular as singular
from konstruct.semantics.words import words as words

_LAYERS = frozenset(
    {"stg", "staging", "base", "src", "raw", "int", "intermediate", "dim", "fct", "fact", "mart", "rpt", "snap"}
    | {"seed", "tbl", "vw", "bronze", "silver", "gold"}
)
_STATES = frozenset(
    {"tmp", "temp", "snapshot", "dim", "fact", "base", "raw", "data", "table", "view", "final", "current", "latest"}
    | {"enriched", "enhanced", "joined", "cleaned", "clean", "deduped", "deduplicated", "unioned"}
)
_SURE_ENDINGS = frozenset({"id", "key", "uuid", "guid", "pk", "sk"})
# A phone number or a postal code identifies nothing, unless the relation is named for it.
_WEAK_ENDINGS = frozenset({"code", "number", "no", "num", "nbr", "sku"})
_EMPTY_STEMS = frozenset({"", "surrogate", "unique", "primary", "row", "record", "hash", "natural", "dbt_scd"})


def noun(name: str) -> str:
    """`Order items` gives `order_item`."""
    *first, last = words(name) or [name]
    return "_".join([*first, singular(last)])


@lru_cache(maxsize=1 << 16)
def matching_form(name: str) -> str:
    return "".join(map(singular, words(name)))


@lru_cache(maxsize=1 << 16)
def relation_noun(name: str) -> str:
    """What a relation lists: `customer` for `stg_stripe__customers` and `dim_customer`."""
    parts = [part for part in map(words, name.rpartition(".")[2].split("__")) if part] or [[name]]
    # The last part is the subject, as in stg_stripe__customers, unless it only says what was done to the one before.
    while len(parts) > 1 and _STATES.issuperset(parts[-1]):
        parts.pop()
    kept = parts[-1]
    while len(kept) > 1 and kept[0] in _LAYERS:
        kept.pop(0)
    while len(kept) > 1 and (kept[-1] in _STATES or re.fullmatch(r"v\d+", kept[-1])):
        kept.pop()
    return noun("_".join(kept))


def system_of(name: str) -> str | None:
    """`stripe` for `stg_stripe__customers`."""
    first, mark, _ = name.partition("__")
    return "_".join(word for word in words(first) if word not in _LAYERS) or None if mark else None


@lru_cache(maxsize=1 << 16)
def identified(column: str, subject: str) -> str | None:
    """What a column's name says that it identifies, in a relation that lists `subject`. None if it is no identifier."""
    *first, last = words(column) or [column]
    if last in _SURE_ENDINGS or last in _WEAK_ENDINGS:
        stem = "_".join(word for word in first if word not in ("dim", "fct"))
    elif first[:1] in (["id"], ["pk"], ["sk"]):
        stem, last = "_".join([*first[1:], last]), "id"
    else:
        # Folded to lower case, CustomerID has no word boundary left.
        return subject if re.fullmatch(rf"{re.escape(subject.replace('_', ''))}(id|key)", last) else None
    is_shortened = len(stem) > 2 and "_" not in subject and subject.startswith(stem) and len(stem) <= 4
    if stem in _EMPTY_STEMS or noun(stem) == subject or is_shortened:
        return subject
    return noun(stem) if last in _SURE_ENDINGS or is_about(subject, noun(stem)) else None


def is_about(subject: str, thing: str) -> bool:
    """Whether a relation that lists `subject` lists `thing`s: an active_customer is a customer."""
    return subject == thing or subject.endswith(f"_{thing}")
