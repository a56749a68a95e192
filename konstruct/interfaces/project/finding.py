"""The commands that find nodes from words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from konstruct.core.errors import QueryError
from konstruct.interfaces.project.base import Located

if TYPE_CHECKING:
    from konstruct.analysis.asking import QueryResult
    from konstruct.analysis.search import SearchResult
    from konstruct.analysis.semantic import SimilarResult


class Finding(Located):
    def search(
        self,
        text: str,
        limit: int = 20,
        kinds: Sequence[str] | None = None,
        mode: Literal["keyword", "semantic"] = "keyword",
        *,
        write: bool = True,
    ) -> SearchResult:
        """The nodes whose names, synonyms or descriptions match some words, best first.

        The semantic mode also matches through abbreviations, synonyms, formulas and lineage.
        With `write`, it saves its index as vectors.bin.
        """
        if mode == "keyword":
            from konstruct.analysis.search import search

            return search(self.graph, text, limit, kinds)
        if mode == "semantic":
            from konstruct.analysis import semantic

            return semantic.search(self.graph, text, limit, kinds, self.graph_path.parent, write=write)
        raise QueryError(
            f"'{mode}' is not a mode of search. The modes are keyword and semantic.",
            suggestions=["keyword", "semantic"],
        )

    def similar(
        self, ref: str, limit: int = 10, kinds: Sequence[str] | None = None, *, write: bool = True
    ) -> SimilarResult:
        """The nodes most like one, by name, lineage, formula and sources. `write` is as for `search`."""
        from konstruct.analysis.semantic import similar

        return similar(self.graph, ref, limit, kinds, self.graph_path.parent, write=write)

    def query(self, question: str, depth: int = 1, *, write: bool = True) -> QueryResult:
        """The nodes that a question in words is about, with their definitions and connections.

        It adds impact or lineage when asked what breaks or where something comes from. `write` is as for `search`.
        """
        from konstruct.analysis.asking import answer

        return answer(self.graph, question, depth, self.graph_path.parent, write=write)
