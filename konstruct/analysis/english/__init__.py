"""Formulas and row conditions in plain English, by a fixed grammar."""

from konstruct.analysis.english.column import english
from konstruct.analysis.english.grammar import Wording
from konstruct.analysis.english.naming import Name
from konstruct.analysis.english.results import English, Rows, Term

__all__ = ["English", "Name", "Rows", "Term", "Wording", "english"]
