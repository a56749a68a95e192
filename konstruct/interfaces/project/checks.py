"""Checking SQL against the project."""

from __future__ import annotations

from typing import TYPE_CHECKING

from konstruct.interfaces.project.base import Located

if TYPE_CHECKING:
    from konstruct.analysis.checksql import SqlCheck


class Checks(Located):
    def check_sql(self, sql: str) -> SqlCheck:
        """Checks SQL against the project's definitions, keys and relationships, without running it."""
        from konstruct.analysis.checksql import check_sql

        return check_sql(self.graph, sql)
