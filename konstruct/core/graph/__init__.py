"""The graph of a project, and its traversal.

| Edge | From | To |
|---|---|---|
| `contains` | a relation | its column |
| `feeds` | a relation | a relation or exposure that reads it |
| `feeds` with `role: reference` | a column | a relation that joins, filters or groups on it |
| `derived_from` | a column | a column that its value comes from |
| `tests` | a test | a relation or column |
| `runs`, `precedes` | a task | what it builds; the task after it |
| `defines` | a term | a column or relation that holds it |
| `relates_to`, with `relation: related` or `broader` | a term | another term |
"""

from konstruct.core.graph.elements import RELATION_KINDS, RELATION_PRIORITY, Edge, Node, Step, column_id
from konstruct.core.graph.graph import FORMAT_VERSION, Graph

__all__ = ["FORMAT_VERSION", "RELATION_KINDS", "RELATION_PRIORITY", "Edge", "Graph", "Node", "Step", "column_id"]
