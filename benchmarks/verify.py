"""How many edges `verify` catches when they are deleted from a built project's graph, or added to it, one at a time."""

import argparse
import random
from collections import Counter
from functools import cache
from itertools import count

from konstruct import Project
from konstruct.analysis.verify import ModelResult
from konstruct.analysis.verify.running import verify
from konstruct.core.graph import Node
from konstruct.sandbox.bench import Bench


def check(bench: Bench, model: str) -> ModelResult:
    # Copies get the same names each time, so that a query which an edit leaves alone is answered from memory.
    bench.sandbox._numbers = count(1)
    return verify(bench, seed=1729, max_rows=10_000, models=[model], ontology=False, out_dir=None).models[0]


def delete(bench: Bench, output: Node, source: Node) -> str:
    graph, model = bench.graph, bench.graph.nodes[output.parent].name
    pair, before = (output.name, graph.label(source)), check(bench, model)
    (edge,) = [edge for edge in graph.out_edges(output.id, "derived_from") if edge.target == source.id]
    graph.remove_edge(edge)
    after = check(bench, model)
    graph.add_edge(output.id, source.id, "derived_from", **edge.attrs)
    state = "confirmed" if pair in before.confirmed else "unconfirmed"
    return f"deleted {state} edge: {'caught' if pair in after.unexplained else 'missed'}"


def add(bench: Bench, output: Node, source: Node) -> str:
    graph = bench.graph
    graph.add_edge(output.id, source.id, "derived_from")
    after = check(bench, graph.nodes[output.parent].name)
    graph.remove_edge(next(edge for edge in graph.out_edges(output.id, "derived_from") if edge.target == source.id))
    return f"added false edge: {'missed' if (output.name, graph.label(source)) in after.confirmed else 'caught'}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project")
    parser.add_argument("warehouse")
    parser.add_argument("--edges", type=int, default=100, help="the most edges to delete, drawn at random")
    parser.add_argument("--model", action="append")
    args, draw, counts = parser.parse_args(), random.Random(1), Counter()
    with Project(args.project)._bench(args.warehouse) as bench:
        graph = bench.graph
        bench.sandbox.query = cache(bench.sandbox.query)
        edges = [
            (column, graph.nodes[edge.target])
            for model in bench.models(args.model)
            for column in graph.columns_of(model.id)
            for edge in graph.out_edges(column.id, "derived_from")
        ]
        for place in sorted(draw.sample(range(len(edges)), min(args.edges, len(edges)))):
            output, source = edges[place]
            others = [other for other in graph.columns_of(source.parent) if (output, other) not in edges]
            for edit, column in [(delete, source), *([(add, draw.choice(others))] if others else [])]:
                counts[outcome := edit(bench, output, column)] += 1
                if outcome.endswith("missed"):
                    print(f"{outcome}: {graph.label(output)} from {graph.label(column)}", flush=True)
    print(*(f"{number:5} {outcome}" for outcome, number in sorted(counts.items())), sep="\n")


if __name__ == "__main__":
    main()
