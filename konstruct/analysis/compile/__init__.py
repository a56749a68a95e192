"""A metric, grouped and filtered in the business's words, as SQL that repeats no row."""

from konstruct.analysis.compile.compiling import compile_query
from konstruct.analysis.compile.results import Compiled, Fact, OntologyQuery, Refusal, RequiredFilter

__all__ = ["Compiled", "Fact", "OntologyQuery", "Refusal", "RequiredFilter", "compile_query"]
