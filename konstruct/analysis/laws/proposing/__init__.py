"""Proposes data laws from a project's SQL and tests, with no warehouse."""

from konstruct.analysis.laws.proposing.project import propose, propose_for

__all__ = ["propose", "propose_for"]
