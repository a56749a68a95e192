"""Holds a stored document to what Konstruct writes, so that a slip of the hand cannot switch a law off unseen."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

from konstruct.analysis.laws.records import CLASSES, KINDS, STATUSES, Blocked, Failure, Law, LawsError, Step, Term
from konstruct.core.names import cut, joined

_KEYS = {kind: {field.name for field in fields(kind)} for kind in (Law, Term, Step, Failure, Blocked)}


def check_keys(data: Mapping[str, Any], needed: set[str], what: str, others: Collection[str] = ()) -> None:
    if unknown := sorted(data.keys() - needed - set(others)):
        raise LawsError(f"{what} has the unknown key `{cut(unknown[0], 60)}`")
    if missing := sorted(needed - data.keys()):
        raise LawsError(f"{what} lacks the key `{missing[0]}`")


def checked_laws(records: list[Any]) -> list[Law]:
    laws: dict[str, Law] = {}
    for place, record in enumerate(records, 1):
        try:
            law = _checked_law(record)
            if laws.setdefault(law.id, law) is not law:
                raise LawsError("it is there twice")
        except LawsError as error:
            named = f" ({cut(str(record['id']), 200)})" if isinstance(record, dict) and "id" in record else ""
            raise LawsError(f"law {place}{named}: {error}") from None
    return list(laws.values())


def check_blocked(records: list[dict[str, Any]]) -> None:
    for record in records:
        check_keys(record, _KEYS[Blocked], "an entry of `blocked`")


def _checked_law(record: Any) -> Law:
    law = Law.from_dict(record)
    check_keys(record, _KEYS[Law], "it", ["statement"])
    for failure in record["failures"]:
        check_keys(failure, _KEYS[Failure], "a failure", ["masked"])
    for term in record["terms"]:
        check_keys(term, _KEYS[Term], "a term")
        _check_choice("op", term["op"], ("sum", "count"))
        for step in term["steps"]:
            check_keys(step, _KEYS[Step], "a step")
            _check_choice("op", step["op"], ("sum", "count", "rows"))
    _check_choice("kind", law.kind, KINDS)
    _check_choice("status", law.status, STATUSES)
    for key, value in (("expected", law.expected), ("classification", law.classification)):
        if value is not None:
            _check_choice(key, value, CLASSES)
    if not law.terms and law.kind != "additivity":
        raise LawsError("it has no terms")
    if not 0 <= law.held <= law.checked or (law.status == "holds" and not law.always_held):
        raise LawsError(f"its status is {law.status}, but `held` is {law.held} and `checked` is {law.checked}")
    return law


def _check_choice(key: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise LawsError(f"`{key}` is '{cut(value, 60)}', and must be {joined(choices, by='or')}")
