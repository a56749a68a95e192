"""The sections on whom a change concerns: the owners of approved terms, and of dashboards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from konstruct.analysis.diff import Diff
from konstruct.analysis.diff.reach import Reached, TouchedTerm
from konstruct.analysis.gate import Gate
from konstruct.core.document import Block, Branch, Span, Table, Text
from konstruct.core.names import counted, joined
from konstruct.interfaces.comment.layout import Section
from konstruct.interfaces.comment.wording import named, short

# The gate's message about a term starts with its quoted name, and then this.
_AFTER_THE_NAME = "', approved by "


def _exposures(diff: Diff) -> list[Reached]:
    return [found for found in diff.reached if found.kind == "exposure"]


def summary(diff: Diff) -> str:
    kinds = Counter("dashboard" if found.type == "dashboard" else "exposure" for found in _exposures(diff))
    counts = {"approved term": len(diff.approved_terms)} | dict(sorted(kinds.items()))
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    everyone = [owner for term in diff.approved_terms for owner in (term.owner_before, term.owner)]
    owners = [short(owner) for owner in dict.fromkeys([*everyone, *(e.owner for e in _exposures(diff))]) if owner]
    whose = f" {'Owner' if len(owners) == 1 else 'Owners'}: {joined(owners, 3)}." if owners else ""
    return f"It touches {joined(parts)}.{whose}" if parts else ""


def terms(diff: Diff, gate: Gate) -> Section:
    def draw(rows: Sequence[list[Text]]) -> list[Block]:
        return [Table(["Term", "Owner", "In this change"], rows)]

    judged: dict[str, Span] = {}
    for findings, is_waived in (
        (gate.notices, False),
        ([w.finding for w in gate.waived], True),
        (gate.findings, False),
    ):
        for finding in findings:
            subject, _, said = finding.message.partition(_AFTER_THE_NAME)
            if finding.rule == "unanalysed":
                judged.setdefault(subject, Span("could not be checked", "warning"))
            elif said and findings is not gate.notices:
                judged[subject] = Span(
                    f"meaning changed {'under a waiver' if is_waived else 'without approval'}", "bad"
                )
    found = [(term, judged.get(f"'{term.name}".partition(_AFTER_THE_NAME)[0])) for term in diff.approved_terms]
    found.sort(key=lambda pair: (not (pair[1] and pair[1].tone == "bad"), pair[0].approval == "kept", not pair[1]))
    rows = [[short(term.name), short(term.owner or "none named"), _fate(term, verdict)] for term, verdict in found]
    return Section("Approved terms", "approved term", rows, draw)


def _fate(term: TouchedTerm, verdict: Span | None) -> list[Span]:
    when = f" on {term.approved}" if term.approved else ""
    approval = {
        "removed": Span("deleted", "bad"),
        "lowered": Span(f"lowered to {term.status}", "bad"),
        "given": Span(f"approved{when}", "strong"),
        "renewed": Span(f"approved again{when}", "strong"),
    }
    facts = [[span] for span in (verdict, approval.get(term.approval)) if span]
    facts += [[Span("definition edited")]] if term.reworded else []
    if term.owner != term.owner_before:
        facts.append([Span(f"owner was {short(term.owner_before or 'not named')}")])
    facts += [[Span("reached through "), named(term.through)]] if term.through else []
    return [span for fact in facts for span in (Span("; "), *fact)][1:]


def dashboards(diff: Diff) -> Section:
    exposures = sorted(_exposures(diff), key=lambda found: found.type != "dashboard")
    lines = []
    for found in exposures:
        kind = f" ({short(found.type)})" if found.type and found.type != "dashboard" else ""
        lines.append(Branch([named(found.label), kind, f", owned by {short(found.owner)}" if found.owner else ""]))
    if all(found.type == "dashboard" for found in exposures):
        return Section("Dashboards reached", "dashboard", lines)
    return Section("Dashboards and other exposures reached", "exposure", lines)
