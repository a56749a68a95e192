"""Data laws: totals that must agree from one model to the next."""

from konstruct.analysis.laws.confirming import confirm
from konstruct.analysis.laws.guarding.violations import violations
from konstruct.analysis.laws.proposing import propose
from konstruct.analysis.laws.records import TOLERANCE, Blocked, Failure, Law, Step, Term, Violation
from konstruct.analysis.laws.results import Laws
from konstruct.analysis.laws.stored import load, recorded

__all__ = [
    "TOLERANCE",
    "Blocked",
    "Failure",
    "Law",
    "Laws",
    "Step",
    "Term",
    "Violation",
    "confirm",
    "load",
    "propose",
    "recorded",
    "violations",
]
