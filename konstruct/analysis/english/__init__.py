"""Formulas and row conditions in plain English, by a fixed grammar."""

from konstruct.analysis.english.grammar import Wording
from konstruct.analysis.english.naming import Name

__all__ = ["Name", "Wording"]
