"""The names in a query: those that the project does not have, and those of its terms."""

from __future__ import annotations

from collections.abc import Iterator

from konstruct.analysis.checksql.catalog import Catalog
from konstruct.analysis.checksql.problems import Problem, unchecked
from konstruct.analysis.checksql.results import Finding
from konstruct.core.errors import located
from konstruct.core.graph import Node, business
from konstruct.core.names import closest, joined
from konstruct.core.sql import records, terms
from konstruct.core.sql.checking.reading import UNKNOWN, Read, relation_of
from konstruct.core.sql.terms import Term

_REBUILD = "If it is new, run `konstruct build`."


def unknown(catalog: Catalog, read: Read) -> Iterator[Problem]:
    graph = catalog.graph
    for mention in read.mentions:
        written, shape = mention.written, mention.shape
        if shape.id.startswith(UNKNOWN):
            known = [*(graph.label(relation) for relation in graph.relations()), *read.names()]
            meant = closest(shape.label, known, 3) or closest(shape.label.rpartition(".")[2], known, 3)
            fix = _meant(meant) or f"Use a relation that `konstruct list` shows. {_REBUILD}"
            message, evidence = f"The project has no relation {shape.label}.", ["the relations of the graph"]
            yield Problem(Finding("unknown-relation", "warning", message, fix, detail=shape.label, evidence=evidence))
        elif not mention.call and not catalog.named(".".join(written.split(".")[-2:])):
            own = graph.nodes[shape.id].relation or shape.label
            message = f"{written} was read as {shape.label}, which the project has in another schema."
            fix, evidence = f"Nothing, if it is the same table. Otherwise use {own}.", [f"{shape.label} is {own}"]
            yield Problem(Finding("unknown-relation", "info", message, fix, detail=written, evidence=evidence))
    for problem in read.problems:
        if problem.kind == "missing" and not problem.detail:
            yield _unknown_column(catalog, read, problem)
        elif problem.kind == "ambiguous":
            yield unchecked(f"Several joined relations have the column {problem.name}.", "Say which one is meant.")
        elif problem.is_certain:
            yield unchecked(f"The warehouse would refuse the query: {problem.detail or problem.name}.", "Correct it.")
    for gap in read.gaps:
        yield unchecked(f"The query was not read in full: {gap}.", "Check that part by hand.")
    for term in terms.walk(read.roots):
        if term.kind == terms.EITHER and (name := term.args[0].text) != terms.STAR:
            message = f"The column {name} could be in several relations whose columns are not known."
            yield unchecked(message, "Put its relation's name before it.")


def rests_on_unknown(read: Read) -> bool:
    """Whether a column is ambiguous, or a name that does not exist is a relation or in a total, a join or a filter."""
    if any(problem.kind == "ambiguous" for problem in read.problems):
        return True
    parts = list(terms.walk(read.roots))
    tests = [term for term in parts if term.kind == terms.CONDITION and term.label != "GROUP BY"]
    computed = [output.term for output in read.outputs if output.term.kind != terms.UNKNOWN]
    is_read = any(term.kind == terms.UNKNOWN for term in terms.walk([*tests, *computed], terms.value_args))
    return is_read or any(term.kind == terms.SCAN and term.text.startswith(UNKNOWN) for term in parts)


def _meant(names: list[str]) -> str:
    return f"Did you mean {joined(names, by='or')}?" if names else ""


def _unknown_column(catalog: Catalog, read: Read, problem: records.Problem) -> Problem:
    graph, name = catalog.graph, problem.name.rpartition(".")[2]
    ids = dict.fromkeys(map(relation_of, problem.relations))
    shapes = [catalog.shape(graph.nodes[relation]) for relation in ids if relation in graph.nodes]
    where = joined([shape.label for shape in shapes], by="or")
    holders = [shape.label for shape in shapes if name in shape.columns]
    if holders:
        message = f"The column {problem.name} cannot be read where the query names it."
        fix = f"{holders[0]} has {name}: check the alias before it, and that each CTE or subquery selects it."
    else:
        message = f"There is no column {problem.name}" + (f" in {where}." if where else ".")
        meant = closest(name, [*(column for shape in shapes for column in shape.columns), *read.names()], 4)
        elsewhere = [graph.label(node) for node in graph.resolve(name) if node.kind == "column"]
        elsewhere += [
            graph.label(n) for term in business.terms_named(graph, name) for n in business.bound_to(graph, term)
        ]
        fix = _meant([own for own in meant if own != name][:3] + elsewhere[:3])
    fix = fix or f"Use a column that `konstruct describe` shows. {_REBUILD}"
    evidence = [f"{shape.label} has {joined(list(shape.columns), 12)}" for shape in shapes[:3]]
    detail = f"{shapes[0].label}.{name}" if len(shapes) == 1 else name
    return Problem(Finding("unknown-column", "warning", message, fix, detail=detail, evidence=evidence))


def _columns(read: Read, *, starred: bool) -> list[Term]:
    roots = [
        *(output.term for output in read.outputs if starred or not output.starred or output.term.kind != terms.COLUMN),
        read.rows,
    ]
    return [term for term in terms.walk(roots) if term.kind == terms.COLUMN]


def terms_read(catalog: Catalog, read: Read) -> list[Node]:
    """Those whose own columns it reads. One that requires filters shares a column's credit only if named."""
    nodes = filter(None, map(catalog.node, _columns(read, starred=True)))
    named = {term.id for output in read.outputs for term in business.terms_named(catalog.graph, output.name)}
    found = []
    for node in nodes:
        held = business.terms_defining(catalog.graph, node)
        found += [term for term in held if term.id in named or not term.attrs.get("filters")] or held
    return found


def retired(catalog: Catalog, read: Read) -> Iterator[Problem]:
    graph = catalog.graph
    if not any(map(_is_retired, business.all_terms(graph))):
        return
    outputs = {output.term.digest: output.name for output in read.outputs}
    uses: list[tuple[list[Node], str, str | None]] = []
    for column in _columns(read, starred=False):
        held = next(filter(None, (business.terms_defining(graph, node) for node in catalog.copies(column))), [])
        uses.append((held, f"{column.args[0].label}.{column.text}", outputs.get(column.digest)))
    known = (graph.nodes[mention.shape.id] for mention in read.mentions if mention.shape.id in graph.nodes)
    uses += [(business.terms_defining(graph, relation), graph.label(relation), None) for relation in known]
    named = (output.name for output in read.outputs if not output.starred)
    uses += [(business.terms_named(graph, name), name, name) for name in named]
    seen = set()
    for held, written, output in uses:
        if held and all(map(_is_retired, held)) and (term := held[0]).id not in seen:
            seen.add(term.id)
            message = f"{written} stands for the term '{term.name}', which is retired."
            evidence = [f"the retired term '{term.name}' in {located(term.path, term.attrs.get('line'))}"]
            fix = _successors(catalog, term) or "Ask the term's owner what replaces it."
            yield Problem(Finding("retired-term", "warning", message, fix, output, term.name, written, None, evidence))


def _is_retired(term: Node) -> bool:
    return bool(term.attrs.get("status") == "retired")


def _successors(catalog: Catalog, term: Node) -> str:
    graph = catalog.graph
    edges = [*graph.out_edges(term.id, "relates_to"), *graph.in_edges(term.id, "relates_to")]
    related = business.in_order(graph.nodes[end] for edge in edges for end in (edge.source, edge.target))
    names = [
        f"'{other.name}'" + "".join(f" ({graph.label(node)})" for node in business.bound_to(graph, other)[:1])
        for other in related
        if not _is_retired(other)
    ]
    return f"Use a related term that is not retired: {joined(names, 3, by='or')}." if names else ""
