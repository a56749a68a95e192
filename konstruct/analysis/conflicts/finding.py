"""The conflicts in a graph, ranked by what depends on them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from functools import cache, partial

from konstruct.analysis.conflicts import routes
from konstruct.analysis.conflicts.comparing import differences
from konstruct.analysis.conflicts.definitions import Definition, Definitions
from konstruct.analysis.conflicts.ideas import Column, Ideas, Named
from konstruct.analysis.conflicts.pairing import Group
from konstruct.analysis.conflicts.results import Conflict, Conflicts, Side
from konstruct.analysis.conflicts.tracing import Model, Tracer
from konstruct.core.errors import QueryError
from konstruct.core.graph import Graph, business, column_id
from konstruct.core.sql import printing

# Pairs grow with the square of this. Past it, each definition is compared only with a term's own columns.
_MOST_DEFINITIONS = 100


def find_conflicts(graph: Graph, limit: int | None = None, *, touching: Collection[str] | None = None) -> Conflicts:
    """With `touching`, some column ids, only the pairs that have one of those columns are compared."""
    if limit is not None and limit < 1:
        raise QueryError(f"limit must be at least 1, not {limit}.")
    definitions = Definitions(Tracer(partial(_model, graph)), Ideas(_terms(graph)))
    ideas = definitions.ideas
    built = (node for node in graph.relations() if "formulas" in node.attrs)
    groups = ideas.grouped((node.id, [column.name for column in graph.columns_of(node.id)]) for node in built)
    result, side_of = Conflicts(), cache(partial(_side, graph, ideas))
    ranked: list[tuple[Definition, Definition]] = []
    for columns in groups.values():
        touched = {column for column in columns if touching is None or column_id(*column) in touching}
        group = Group(definitions, columns)
        if not touched:
            continue
        result.candidates += len(group.members)
        result.groups += len(group.members) > 1
        if len(computed := definitions.among(columns)) > 1:
            result.unread += [each.label for each in computed if not each.is_complete]
        if len(group.members) > _MOST_DEFINITIONS:
            result.crowded.append(ideas.described(columns[0], columns[0])[0])
            bound = {column for column in columns if ideas.bound_term(column)}
            pairs = [pair for pair in group.pairs(bound) if any(each.column in touched for each in pair)]
        else:
            pairs = list(group.pairs(touched))
        for pair in pairs:
            a, b = sorted(pair, key=lambda each: (-side_of(each).weight, each.column))
            ranked.append((a, b))
    ranked.sort(key=lambda pair: (-sum(side_of(each).weight for each in pair), pair[0].column, pair[1].column))
    for a, b in ranked[:limit]:
        result.conflicts.append(
            Conflict(*ideas.described(a.column, b.column), side_of(a), side_of(b), differences(a, b))
        )
    result.left_off = len(ranked) - len(result.conflicts)
    result.unread.sort()
    return result


def _model(graph: Graph, relation: str) -> Model:
    node = graph.nodes.get(relation)
    if node is None:
        return Model(relation, None)
    computed = (column for column in graph.columns_of(relation) if not column.attrs.get("starred"))
    positions = {column.name: column.attrs["formula"] for column in computed if "formula" in column.attrs}
    is_opaque = node.attrs.get("status") == "opaque"
    return Model(graph.label(node), node.path, positions, node.attrs.get("formulas", ""), is_opaque)


def _terms(graph: Graph) -> list[Named]:
    found = []
    for term in business.all_terms(graph):
        if term.attrs.get("status") != "retired":
            bound = [(node.parent or "", node.name) for node in business.bound_to(graph, term) if node.kind == "column"]
            found.append(Named(term.name, term.attrs.get("synonyms", []), bound, term.attrs.get("kind")))
    return found


def _side(graph: Graph, ideas: Ideas, definition: Definition) -> Side:
    node, tracer = graph.nodes[column_id(*definition.column)], definition.router.tracer
    reached = [step.node for step in graph.impact(node)]
    kinds = Counter(each.kind for each in reached)
    terms = business.terms_defining(graph, node, *reached)
    reach = {"exposures": kinds["exposure"], "tasks": kinds["task"], "columns": kinds["column"]}
    reach["approved_terms"] = sum(term.attrs.get("status") == "approved" for term in terms)
    below: list[Column] = [(each.parent or "", each.name) for each in reached if each.kind == "column"]
    idea = ideas.of(definition.column)

    def listed(are_filters: bool) -> list[tuple[str, str, str | None]]:
        own = (each for each in definition.conditions if (each.effect == routes.FILTER) == are_filters)
        return list(dict.fromkeys((tracer.model(c.relation).label, c.text, tracer.model(c.relation).path) for c in own))

    return Side(
        node.id,
        definition.label,
        graph.nodes[definition.column[0]].kind,
        definition.path,
        node.attrs.get("expression"),
        printing.to_sql(definition.written),
        [printing.to_sql(leaf) for leaf in definition.sources],
        listed(True),
        listed(False),
        reach,
        [term.name for term in terms],
        sorted(tracer.label(column) for column in below if ideas.of(column) == idea),
    )
