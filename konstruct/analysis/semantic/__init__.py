"""Search by meaning: through synonyms, abbreviations, formulas and lineage, with no language model."""

from konstruct.analysis.semantic.index import VectorIndex, vector_index
from konstruct.analysis.semantic.likeness import SimilarResult, similar
from konstruct.analysis.semantic.searching import search

__all__ = ["SimilarResult", "VectorIndex", "search", "similar", "vector_index"]
