"""Keeps in the graph what the project's semantic layer, Ossie models and ontology packs declare."""

from __future__ import annotations

from collections.abc import Callable

from konstruct.core.graph import Graph
from konstruct.engine.declaring.columns import Declaring
from konstruct.engine.declaring.dbt_metrics import declare_semantic_layer
from konstruct.engine.naming import Directory
from konstruct.engine.reading import Reading


def draw_declared(graph: Graph, reading: Reading, shown: Callable[[str], str], link: Callable[[str, str], str]) -> None:
    declaring = Declaring(Directory(reading), shown, link)
    for project in reading.projects:
        declare_semantic_layer(declaring, project)
    declaring.declared.keep_in(graph)
    graph.warnings += dict.fromkeys(declaring.problems)
