"""The check that a change has to pass."""

from konstruct.analysis.gate.results import Coverage, Finding, Gate, Waived

__all__ = ["Coverage", "Finding", "Gate", "Waived"]
