"""A change in plain English."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from konstruct.core.names import cut, joined, where_they_differ

if TYPE_CHECKING:
    from konstruct.semantics.world_facts.records import WorldChange

_NOUNS = {"filters": "required filters", "confidence": "trust", "approved": "approval date", "time": "time column"}
_NOUNS |= {"tested": "testing"}
_QUOTED = ("definition", "exceptions")
_LONGEST = 300
_MOST_CONDITIONS = 6
READS = "reads "  # starts the words for one of the sources of some rows


def in_brief(change: WorldChange) -> str:
    changed = f"{joined([_NOUNS.get(fact, fact) for fact in change.fields])} changed" if change.fields else ""
    if change.status == "renamed":
        return ", ".join(filter(None, (f"renamed from {change.renamed_from}", changed)))
    return changed or change.status


def sentences(change: WorldChange) -> dict[str, list[str]]:
    if change.status in ("added", "removed"):
        return {change.status: [f"The {change.kind} {change.name} was {change.status}{_description(change)}."]}
    found = {"name": [f"It was called {change.renamed_from}."]} if change.renamed_from else {}
    for fact, (was, now) in change.fields.items():
        found[fact] = list(map(as_sentence, _clauses(change, fact, was, now)))
    if "filters" in change.fields:
        found["note"] = _clauses(change, "filters", *change.fields["filters"])
    return found


def as_sentence(clause: str) -> str:
    return clause[0].upper() + clause[1:] + ("" if clause.endswith('."') else ".")


def _description(change: WorldChange) -> str:
    facts = change.facts
    standing = "proposed from the code" if facts.get("proposed") else facts.get("status")
    parts = [
        facts.get("key") and f"identified by {facts['key']}",
        facts.get("cardinality"),
        standing or facts.get("confidence"),
        facts.get("owner") and f"owned by {facts['owner']}",
        facts.get("columns") and f"from {joined(facts['columns'], 2)}",
    ]
    return f": {', '.join(filter(None, parts))}" if any(parts) else ""


def _clauses(change: WorldChange, fact: str, was: Any, now: Any) -> list[str]:
    if fact in ("formula", "rows"):
        return (_formula if fact == "formula" else _rows)(change, was, now)
    if fact == "filters":
        lost, gained = change.words.get(fact) or _only_in(was, now)
        clauses = [f"it no longer requires that {text}" for text in lost]
        clauses += [f"it now requires that {text}" for text in gained]
        return clauses if was != now else [f"a column in its required filters ({joined(now)}) has another formula"]
    if fact == "tested":
        return ["a test now checks it" if now else "no test checks it any more"]
    if fact == "approved" and (now or "") > (was or ""):
        return [f"it was approved {'again ' if was else ''}on {now}"]
    noun = _NOUNS.get(fact, fact)
    if isinstance(was or now, list):
        lost, gained = _only_in(was, now)
        lists = (("no longer", lost), ("now", gained))
        return [f"its {noun} {when} include {joined(own)}" for when, own in lists if own] or [f"its {noun} changed"]
    if was == now:
        return [f"its {noun}, {now}, has another formula"]
    was, now = where_they_differ(str(was) if was else None, str(now) if now else None, _LONGEST)
    was, now = (f'"{text}"' if text and fact in _QUOTED else text for text in (was, now))
    if was and now:
        return [f"its {noun} changed from {was} to {now}"]
    return [f"its {noun} is now {now}" if now else f"its {noun} was {was}, and it now has none"]


def _only_in(was: list[Any] | None, now: list[Any] | None) -> tuple[list[str], list[str]]:
    was, now = was or [], now or []
    return [str(item) for item in was if item not in now], [str(item) for item in now if item not in was]


def _formula(change: WorldChange, was: str | None, now: str | None) -> list[str]:
    english = change.words.get("formula")
    # English that needs named steps is harder to compare than the SQL.
    if english and english[0] != english[1] and not any("\n" in text for text in english):
        was, now = english
    if not was or not now or was == now:
        return ["its formula changed"]
    # Two fragments of a long formula tell little, and are worth reading only for a metric that people agreed on.
    if max(len(was), len(now)) > _LONGEST and (change.kind != "metric" or change.facts.get("proposed")):
        return ["its formula, which is long, changed"]
    was, now = where_they_differ(" ".join(was.split()), " ".join(now.split()), _LONGEST)
    return [f"its formula was {was}, and is now {now}"]


def _rows(change: WorldChange, was: Any, now: Any) -> list[str]:
    lost, gained = change.words.get("rows", ([], []))
    is_long = len(lost) + len(gained) > _MOST_CONDITIONS
    clauses = []
    for when, texts in (("no longer", lost), ("now", gained)):
        sources = [text.removeprefix(READS) for text in texts if text.startswith(READS)]
        clauses += [f"it {when} {READS}{joined(sources, 3)}"] if sources else []
        clauses += [f"it {when} {cut(text, _LONGEST)}" for text in texts if not (is_long or text.startswith(READS))]
    if is_long and not all(text.startswith(READS) for text in (*lost, *gained)):
        clauses.append("its joins, filters and groupings changed in several places")
    return clauses or ["it is computed over other rows"]
