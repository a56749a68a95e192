"""Answers a question in words with the nodes that it is about."""

from konstruct.analysis.asking.answering import answer
from konstruct.analysis.asking.results import EdgeItem, QueryResult

__all__ = ["EdgeItem", "QueryResult", "answer"]
