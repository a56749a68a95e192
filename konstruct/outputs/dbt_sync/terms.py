"""The business terms, as `konstruct.define` prints them."""

from __future__ import annotations

from konstruct.core.graph.business import STATUSES
from konstruct.engine.edition import Edition
from konstruct.outputs.dbt_sync.checks import Document
from konstruct.semantics.term import one_line


def term_documents(edition: Edition) -> list[Document]:
    """Approved first and retired last. They have no line numbers, which any edit above would move."""
    documents = []
    for term, binding in sorted(edition.bindings, key=lambda pair: (STATUSES.index(pair[0].status), pair[0].name)):
        standing = [term.status, str(term.owner or ""), term.approved and f"approved {term.approved}"]
        facts = [
            ("grain", term.grain),
            ("unit", " ".join(filter(None, (term.unit, term.currency)))),
            ("exceptions", term.exceptions),
            ("sensitivity", term.sensitivity),
            ("related", ", ".join(term.related)),
            ("a kind of", ", ".join(term.broader)),
            *(("required filter", condition) for condition in term.filters),
        ]
        documents.append(
            {
                "name": term.name,
                "synonyms": term.synonyms,
                "standing": ", ".join(filter(None, standing)),
                "definition": one_line(term.definition),
                "facts": [[label, one_line(text)] for label, text in facts if text],
                "columns": sorted(target.label for target in binding.targets),
            }
        )
    return documents
