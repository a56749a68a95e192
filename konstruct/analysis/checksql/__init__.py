"""Checks SQL against the project's definitions, keys and relationships, without running it."""

from konstruct.analysis.checksql.checker import MOST_CHARACTERS, check_sql
from konstruct.analysis.checksql.results import RULES, Finding, SqlCheck

__all__ = ["MOST_CHARACTERS", "RULES", "Finding", "SqlCheck", "check_sql"]
