"""The ontology as tables, relationships and metrics, for the exports that another tool will compute numbers from.

Whether a join or a total is safe is decided by `konstruct.analysis.compile`, so an export and a compiled query agree.
"""

from konstruct.outputs.compiled.model import compiled
from konstruct.outputs.compiled.records import Field, Link, Measure, Model, Table, Total

__all__ = ["Field", "Link", "Measure", "Model", "Table", "Total", "compiled"]
