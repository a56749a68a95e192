"""Finds the nodes that a change only gives another id: a renamed project or source, a model's first version."""

from __future__ import annotations

from konstruct.inputs.dbt.nodes import DbtNode, Ref
from konstruct.inputs.dbt.project import DbtProject


def successors(old: DbtProject, new: DbtProject) -> dict[str, DbtNode]:
    """For each id that only `old` has, the node of `new` that its readers now get in its place."""
    gone = [node for node_id, node in old.nodes.items() if node_id not in new.nodes]
    places: dict[str, DbtNode] = {}
    if any(node.kind == "source" for node in gone):
        # Of two sources that name one table, the new one comes last and wins.
        sources = sorted((n for n in new.nodes.values() if n.kind == "source"), key=lambda n: n.id not in old.nodes)
        places = {new.place_of(source): source for source in sources}

    def successor(node: DbtNode) -> DbtNode | None:
        package = new.root.name if node.package == old.root.name else node.package
        if same := new.nodes.get(node.id.replace(f".{node.package}.", f".{package}.", 1)):
            return same
        if node.kind == "source":
            return places.get(old.place_of(node))
        named = new.resolve(package, Ref(node.name, package)) if node.relation and node.version == node.latest else None
        return named if named and named.id not in old.nodes else None

    return {node.id: found for node in gone if (found := successor(node))}
