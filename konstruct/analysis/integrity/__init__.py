"""Whether the ontology's keys and relationships hold on the data."""

from konstruct.analysis.integrity.checking import check_ontology
from konstruct.analysis.integrity.results import KeyCheck, LinkCheck

__all__ = ["KeyCheck", "LinkCheck", "check_ontology"]
