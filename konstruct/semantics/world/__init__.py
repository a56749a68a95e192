"""The business as the ontology describes it: one entity in detail, its metrics, and how two entities connect."""

from konstruct.semantics.world.connecting import relate
from konstruct.semantics.world.entities import entity_detail, entity_named, properties_of
from konstruct.semantics.world.metrics import all_metrics, find_metrics
from konstruct.semantics.world.records import Connection, EntityDetail, Hop, Metric, Metrics, Property

__all__ = [
    "Connection",
    "EntityDetail",
    "Hop",
    "Metric",
    "Metrics",
    "Property",
    "all_metrics",
    "entity_detail",
    "entity_named",
    "find_metrics",
    "properties_of",
    "relate",
]
