"""Erasure maps as plans, which `konstruct.erasure_plan` prints for one key."""

from __future__ import annotations

import shlex

from konstruct.analysis.erasure import ErasureMap, Holding
from konstruct.analysis.erasure.mapping import erasure
from konstruct.core.errors import QueryError
from konstruct.core.result import filled_in
from konstruct.engine.config import ConfigError
from konstruct.engine.graphing import graph_of
from konstruct.engine.sensitive.spread import Spread
from konstruct.inputs.dbt import configs
from konstruct.inputs.dbt.builtins import MISSING
from konstruct.inputs.dbt.packages import as_list
from konstruct.outputs.dbt_sync.checks import Document, Names, NoCheck
from konstruct.outputs.dbt_sync.statements import Statement, Writer
from konstruct.semantics.ontology import derive

VARIABLE = "konstruct_erasure"
_LEVELS = 3


def erasure_plans(names: Names, spread: Spread) -> list[Document]:
    chosen, plans = _chosen(names), []
    for subject, levels in sorted((_people(names, spread) if chosen is None else chosen).items()):
        try:
            found = erasure(names.edition, subject, levels)
        except QueryError as error:
            if chosen is not None:
                raise ConfigError(f"the var {VARIABLE} lists '{subject}': {error}") from None
            continue  # its key has several columns
        plans.append(_plan(names, found))
    return plans


def _chosen(names: Names) -> dict[str, int] | None:
    root = names.project.root
    given = configs.variable(VARIABLE, root, root, names.project.settings.vars)
    if given is MISSING:
        return None
    pairs = list(given.items()) if isinstance(given, dict) else [(subject, _LEVELS) for subject in as_list(given)]
    if not all(isinstance(subject, str) and type(levels) is int and levels >= 0 for subject, levels in pairs):
        raise ConfigError(
            f"the var {VARIABLE} must list entities or key columns, or map each to its levels, as in {{customer: 2}}"
        )
    return dict(pairs)


def _people(names: Names, spread: Spread) -> dict[str, int]:
    """The entities that have a marked column, or one that a marked column copies."""
    marked = {relation_id for relation_id, _ in spread.originals if relation_id in names.project.nodes}
    if not marked:
        return {}
    edition = names.edition
    entities = derive(graph_of(edition.reading, edition.workspace.shown, terms=edition.glossary.terms)).entities
    return {entity.name: _LEVELS for entity in entities if any(key.relation in marked for key in entity.relation_keys)}


def _plan(names: Names, found: ErasureMap) -> Document:
    writer, statements, by_hand = Writer(names), list[Statement](), list[str]()
    # Owned rows go before their owners, and references to the person before either, as foreign keys need.
    for holding in (holding for holding in reversed(found.holdings) if holding.action == "delete"):
        statements += _statements(writer, holding, by_hand)
    statements.sort(key=lambda statement: statement.clears is None)
    others = [*found.uncertain, *found.derived]
    by_hand += [f"{each.relation}: it is computed from them, and has no key" for each in found.derived if _stays(each)]
    by_hand += [f"{each.relation}: its column lineage is not known" for each in found.uncertain if _stays(each)]
    stale = [each for each in (*found.holdings, *others) if each.action in ("rebuild", "full refresh")]
    own = sorted(each.relation for each in stale if each.relation_id in names.project.nodes)
    refresh = ["--full-refresh"] if any(each.action == "full refresh" for each in stale) else []
    rebuild = [shlex.join(["dbt", "run", *refresh, "--select", *own])] if own else []
    sections = {
        "Then rebuild the models that keep a copy:": rebuild,
        "Rebuild these in their own dbt projects:": sorted({each.relation for each in stale} - set(own)),
        "Not followed:": found.not_followed,
        "These exposures may keep a copy:": sorted(found.exposures),
    }
    return {
        "name": found.entity or found.key,
        "key": found.key,
        **filled_in({"cautions": found.cautions}),
        "by_hand": by_hand,
        "steps": writer.steps(statements),
        "sections": [{"title": title, "lines": lines} for title, lines in sections.items() if lines],
    }


def _stays(holding: Holding) -> bool:
    return holding.action == "delete"


def _statements(writer: Writer, holding: Holding, by_hand: list[str]) -> list[Statement]:
    label = holding.relation
    reminder = " Edit its CSV too, or `dbt seed` will put this back." if holding.kind == "seed" else ""
    delete = Statement(holding.relation_id, [], f"Delete from the {holding.kind} {label}.{reminder}")
    found = [delete]
    if not holding.keys:
        by_hand.append(f"{label}: it has {', '.join(holding.personal) or 'their data'}, and no key")
    for key in holding.keys:
        column = key.column.removeprefix(f"{label}.")
        if holding.kind == "snapshot" and column == "dbt_scd_id" and len(holding.keys) > 1:
            continue  # dbt hashes it from the same row's key
        try:
            if key.lookup is None:
                raise NoCheck(f"it is {key.how} from {key.via}, and no formula gives it from the key alone")
            note = f"Clear {key.column} in other people's rows.{reminder}"
            statement = Statement(holding.relation_id, [(column, key.lookup)], note, column)
            writer.sql(statement)
        except NoCheck as reason:
            by_hand.append(f"{key.column}: {reason}")
            continue
        if key.in_others_rows:
            found.append(statement)
        else:
            delete.lookups += statement.lookups
    return [statement for statement in found if statement.lookups]
