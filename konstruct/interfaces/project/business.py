"""The commands about the business's model: its entities, metrics and relationships."""

from __future__ import annotations

from typing import TYPE_CHECKING

from konstruct.interfaces.project.base import Located

if TYPE_CHECKING:
    from konstruct.semantics.ontology import Ontology
    from konstruct.semantics.world import Connection, EntityDetail, Metrics


class Business(Located):
    def ontology(self) -> Ontology:
        """The entities, relationships, measures and rules of the project, each with how far to trust it."""
        from konstruct.semantics.ontology import ontology_of

        return ontology_of(self.graph)

    def entity(self, name: str) -> EntityDetail:
        """One business object: its key, properties, relationships and metrics."""
        from konstruct.semantics.world import entity_detail

        return entity_detail(self.graph, name)

    def metric(self, name: str | None = None, limit: int | None = None) -> Metrics:
        """The metrics that a name, a synonym or a column finds, or all of them. Proposals from the code come last."""
        from konstruct.semantics.world import find_metrics

        return find_metrics(self.graph, name, limit)

    def relate(self, start: str, end: str) -> Connection:
        """How two entities connect, whether that repeats rows, and the joins that follow it."""
        from konstruct.semantics.world import relate

        return relate(self.graph, start, end)
