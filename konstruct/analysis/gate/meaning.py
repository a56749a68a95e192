"""The gate's rules about meaning. Each loads only what the project and the change call for."""

from __future__ import annotations

from konstruct.analysis.diff.marks import Spreads
from konstruct.analysis.diff.relations import Edit
from konstruct.analysis.diff.sides import Sides
from konstruct.analysis.gate.conflicts import check_conflicts
from konstruct.analysis.gate.results import Finding, Verdicts
from konstruct.engine.edition import Edition


def meaning_rules(sides: Sides, edits: list[Edit]) -> tuple[list[Finding], list[Finding], list[str]]:
    """Findings, notices, and the problems that the change brings into the definitions."""
    old, new = Edition.of(sides.reader, sides.old), Edition.of(sides.reader, sides.new)
    found = Verdicts()
    if old.glossary.terms:
        from konstruct.analysis.gate.approvals import check_approvals

        check_approvals(old, new, edits, found)
    check_conflicts(sides, old, new, edits, found)
    has_new_terms = any(path in sides.changed_paths for path in (*old.glossary.files, *new.glossary.files))
    if sides.reader.config.repositories and (edits or has_new_terms):
        from konstruct.analysis.gate.consumers import check_consumers

        check_consumers(old, new, found)
    if sides.changed_paths and (spreads := Spreads.of(sides, old, new)).has_marks:
        from konstruct.analysis.gate.sensitive import check_sensitive_data

        check_sensitive_data(spreads, found)
    said = " ".join(finding.message for finding in found.findings)
    problems = [problem for problem in new.glossary.problems if has_new_terms and problem not in said]
    return found.findings, found.notices, problems
