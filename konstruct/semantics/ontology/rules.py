"""What the ontology is held to, and what breaks that now."""

from __future__ import annotations

from konstruct.core.graph import Graph
from konstruct.semantics.ontology.marks import MARKS
from konstruct.semantics.ontology.records import Ontology, Rule

# The build judges these from the files, and leaves what it finds in the graph's meta under FOUND_BY_BUILD.
FOUND_BY_BUILD = "violations"
ONE_FORMULA = "one-formula-per-measure"
BOUND = "terms-are-bound"


def rules_of(graph: Graph, ontology: Ontology) -> list[Rule]:
    found = graph.meta.get(FOUND_BY_BUILD, {})
    failed_keys = [f"the key of {e.name} does not hold: {evidence}" for e in ontology.entities for evidence in e.broken]
    failed_links = [
        f"{link.via} does not hold: {link.evidence[-1]}"
        for link in ontology.relationships
        if graph.meta.get(MARKS, {}).get("links", {}).get(link.via, {}).get("broken")
    ]
    return [
        Rule(ONE_FORMULA, "The columns of a measure compute it in the same way.", list(found.get(ONE_FORMULA, []))),
        Rule(BOUND, "A term's columns and filters exist, and an agreed term has some.", list(found.get(BOUND, []))),
        Rule("keys-hold", "A key that the project promises is unique in the data.", failed_keys),
        Rule("relationships-hold", "Each value of a tested foreign key is found in the data.", failed_links),
    ]
