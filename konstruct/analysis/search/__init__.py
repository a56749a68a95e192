"""Search by the words of names and descriptions, and the ranking that search by meaning shares."""

from konstruct.analysis.search.keyword import search
from konstruct.analysis.search.results import SearchResult

__all__ = ["SearchResult", "search"]
