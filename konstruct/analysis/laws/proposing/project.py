"""Every law of a project, and every measure that has none."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from konstruct.analysis.laws.proposing import measures
from konstruct.analysis.laws.proposing.additivity import additivity_law
from konstruct.analysis.laws.proposing.facts import Facts
from konstruct.analysis.laws.proposing.following import law_of
from konstruct.analysis.laws.proposing.links import Prover
from konstruct.analysis.laws.proposing.queries import Query
from konstruct.analysis.laws.records import Blocked, Law
from konstruct.analysis.laws.results import Laws
from konstruct.core.memo import digest
from konstruct.core.sql.totals.context import NoLaw
from konstruct.core.tree import join
from konstruct.engine.edition import Edition, open_edition
from konstruct.engine.workspace import open_workspace

if TYPE_CHECKING:
    from konstruct.core.graph import Graph


def propose_for(edition: Edition, *, models: Collection[str] | None = None) -> Laws:
    """The laws of every model, or of those with these ids, each followed as far upstream as it goes."""
    edition.reader.require_a_project(edition.reading)
    return _proposed(Prover(Facts(edition)), models, {})


def propose(
    graph: Graph,
    root: str | Path,
    *,
    models: Collection[str] | None = None,
    sql: Mapping[str, str | None] | None = None,
    without_tests: Iterable[str] = (),
) -> Laws:
    """The laws of the graph's models, from the files under `root`. Nothing is run.

    `sql` stands in for some models' compiled SQL, with None for one that is gone. `without_tests` are taken as removed.
    """
    removed = frozenset(without_tests)
    wanted = [name for name in (graph.nodes if models is None else models) if name in graph.nodes]
    inferred: dict[str, list[str]] = {}
    for node in graph.nodes.values():
        if node.parent and node.name != "*" and graph.nodes[node.parent].attrs.get("columns_guessed"):
            inferred.setdefault(node.parent, []).append(node.name)
    with open_edition(open_workspace(Path(root))) as edition:
        edition.reader.require_a_project(edition.reading)
        return _proposed(Prover(Facts(edition, sql or {}, lambda claim: claim.test in removed)), wanted, inferred)


def _proposed(prover: Prover, wanted: Collection[str] | None, inferred: Mapping[str, list[str]]) -> Laws:
    started, facts = time.perf_counter(), prover.facts
    edition, chosen = facts.edition, None if wanted is None else set(wanted)
    models = [name for name in edition.directory.by_id if facts.is_model(name) and (chosen is None or name in chosen)]
    found: dict[tuple[str, str | None], list[Law]] = {}
    for done, model in enumerate(models):
        edition.reader.progress("Proposing laws", done, len(models))
        query, entry = facts.query(model), edition.directory.by_id[model].node.entry
        if isinstance(query, Query):
            names = list(dict.fromkeys([*query.columns, *filter(query.formula, inferred.get(model, []))]))
            measured = {name for name in names if measures.is_measure(facts, query, name)}
        else:
            names = [*edition.directory.by_id[model].shape.columns] or [
                c.name for c in (entry.columns if entry else [])
            ]
            measured = set(filter(measures.is_named_as_a_measure, names))
        for column in (None, *names):
            prover.links(model, column)
            if column is None or column in measured:
                found[model, column] = _laws(prover, model, column)
    # Whatever its name, a column that a law adds up is a measure.
    ends = {(s.input, s.input_column) for laws in found.values() for law in laws for s in law.steps if s.op == "sum"}
    listed = set(models)
    for model, column in (end for end in ends if end[0] in listed and end not in found):
        found[model, column] = _laws(prover, model, column)

    result = Laws(dialect=edition.reading.projects[0].settings.dialect)
    result.laws = [law for place in sorted(found, key=_place_order) for law in found[place]]
    for place in sorted(prover.found, key=_place_order):
        if isinstance(steps := prover.steps(*place), NoLaw):
            result.blocked.append(Blocked(*place, str(steps), place[1] is not None and place in found))
        else:
            result.steps[place] = steps
    replaced = (path for model in facts.sql if facts.target(model) for path in prover.files(model))
    paths = {path for law in result.laws for files in (law.files, *(s.files for s in law.steps)) for path in files}
    result.file_ids = file_ids(edition, sorted(paths - set(replaced)))
    result.never_null = facts.shown_not_null()
    result.seconds = time.perf_counter() - started
    return result


def file_ids(edition: Edition, paths: Iterable[str]) -> dict[str, str]:
    """A file that git does not hold is a package's, and changes when the locked versions do."""
    pins = digest([package.pin for project in edition.reading.projects for package in project.packages.values()])
    files, folder = edition.tree.files, edition.workspace.folder
    return {path: digest(files.get(join(folder, path), pins))[:12] for path in paths}


def _laws(prover: Prover, model: str, column: str | None) -> list[Law]:
    query = prover.facts.query(model)
    additivity = additivity_law(prover, query, column) if column and isinstance(query, Query) else None
    return [law for law in (law_of(prover, model, column), additivity) if law]


def _place_order(place: tuple[str, str | None]) -> tuple[str, str]:
    return place[0], place[1] or ""
