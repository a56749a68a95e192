"""What the lineage promises about sensitive data, as checks on the data itself."""

from __future__ import annotations

from collections.abc import Iterator

from konstruct.core.names import joined
from konstruct.core.sql.disclosure import Clarity
from konstruct.engine.naming import Target
from konstruct.engine.sensitive.hiding import Hiding
from konstruct.engine.sensitive.marks import Column
from konstruct.engine.sensitive.spread import Spread, transform_of
from konstruct.inputs.dbt.packages import as_dict
from konstruct.outputs.dbt_sync.checks import Check, Document, Names
from konstruct.outputs.dbt_sync.groups import group_checks
from konstruct.outputs.dbt_sync.results import LeftOut

# Shorter values, such as `yes` or a bucket's number, are shared by unrelated columns.
_SHORTEST_COPY = 4
# A sanitiser may leave some values as they were, and a new column may share some by chance.
_MOSTLY = 0.5


def sensitivity_checks(names: Names, spread: Spread) -> tuple[list[Check], list[LeftOut]]:
    flow, checks, left_out = spread.whole_flow, list[Check](), list[LeftOut]()
    sanitised: dict[Column, list[Column]] = {}
    blended: dict[str, list[str]] = {}
    for (column, read), by in flow.stopped.items():
        if not flow.trails(column) and by.startswith("a sanitiser"):
            sanitised.setdefault(column, []).append(read)
        elif not flow.trails(column):
            blended.setdefault(column[0], []).append(column[1])
    for relation_id in sorted(filter(spread.is_built, names.project.nodes)):
        model = names.target(relation_id)
        clean = {name: reads for (own, name), reads in sanitised.items() if own == relation_id}
        hashed = dict(_hashed_here(spread, relation_id))
        for name, reads in sorted((clean | hashed).items()):
            is_dbts_own = model.node.kind == "snapshot" and name == "dbt_scd_id"
            if not (is_dbts_own or _opts_out(model, name)):
                checks += _disguised(names, spread, (relation_id, name), reads, is_hashed=name in hashed)
        if relation_id in blended:
            found, unchecked = group_checks(names, model, sorted(set(blended[relation_id])), spread.settings.k)
            checks, left_out = checks + found, left_out + unchecked
        if spread.held(relation_id) is None and not _opts_out(model):
            checks += _sweeps(names, spread, model, [*clean, *hashed])
            left_out += [
                LeftOut(spread.label((relation_id, name)), "it holds sensitive data, in a model not marked to hold it")
                for name in flow.relations.get(relation_id, {})
                if name not in hashed and flow.trails((relation_id, name)).keys() - {(relation_id, name)}
                if spread.held(relation_id, name) is None and (relation_id, name) not in spread.originals
            ]
    return checks, left_out


def _hashed_here(spread: Spread, relation_id: str) -> Iterator[tuple[str, list[Column]]]:
    """Each pseudonymised column whose own formula does the hashing, with what it hashes."""
    flow = spread.whole_flow
    for name, trails in flow.relations.get(relation_id, {}).items():
        before = ((trail.previous, start) for start, trail in trails.items() if trail.previous)
        clear = [read for read, start in before if flow.trails(read)[start].clarity > Clarity.HASHED]
        if clear and transform_of(trails) == "pseudonymised":
            yield name, clear


def _opts_out(model: Target, column: str | None = None) -> bool:
    """`meta: {konstruct: {scan: false}}`, on the model or the column."""
    specs = model.node.entry.columns if model.node.entry and column else []
    metas = [spec.meta for spec in specs if model.project.dialect.fold(spec.name, spec.quote) == column]
    return any(
        as_dict(as_dict(meta).get("konstruct")).get("scan") is False for meta in (model.node.config.get("meta"), *metas)
    )


def _by_relation(names: Names, own: str, columns: list[Column]) -> dict[str, list[str]]:
    """Without those that the test of `own` cannot name."""
    found: dict[str, list[str]] = {}
    for relation_id, name in sorted(set(columns)):
        is_readable = relation_id in names.project.nodes and names.may_read(own, relation_id)
        if is_readable and names.target(relation_id).has(name):
            found.setdefault(relation_id, []).append(name)
    return found


def _copy_check(names: Names, spread: Spread, own: str, subject: str, parent: str, columns: list[str]) -> Check:
    originals = joined([spread.label((parent, name)) for name in columns], 3, by="or")
    check = Check(names, own, "not_copied_in_clear", f"{subject} {originals}")
    listed = [check.column(parent, name) for name in columns]
    return check.given(compare_model=check.relation(parent), compare_column=listed, min_length=_SHORTEST_COPY)


def _disguised(
    names: Names, spread: Spread, column: Column, reads: list[Column], *, is_hashed: bool
) -> Iterator[Check]:
    (own, name), label = column, spread.label(column)
    for parent, columns in _by_relation(names, own, [read for read in reads if read[0] != own]).items():
        check = _copy_check(names, spread, own, f"{label} does not copy", parent, columns)
        yield check.given(column_name=check.column(own, name), max_share=None if is_hashed else _MOSTLY)
    # A sanitiser may well give a token that keeps the shape of the value.
    if is_hashed:
        check = Check(names, own, "no_personal_data", f"{label} holds no e-mail address or phone number")
        # A hash that is a number may pass for a card's.
        yield check.given(column_name=check.column(own, name), shapes=["email", "phone"])


def _sensitive_parents(names: Names, spread: Spread, relation_id: str) -> Iterator[str]:
    """Through any ephemeral model that has no sensitive column itself."""
    for parent in names.project.outcome(names.target(relation_id).node).parents:
        if parent in spread.whole_flow.relations:
            yield parent
        elif parent in names.project.nodes and names.target(parent).node.materialized == "ephemeral":
            yield from _sensitive_parents(names, spread, parent)


def _sweeps(names: Names, spread: Spread, model: Target, checked: list[str]) -> Iterator[Check]:
    """For a model that reads sensitive data and may not hold it. They look at the columns that it has when they run."""
    flow, own = spread.whole_flow, model.node.id
    parents = [parent for parent in _sensitive_parents(names, spread, own) if parent != own]
    # An ephemeral model has no table to list the columns of. Those that read it are looked at in its place.
    if not parents or model.node.materialized == "ephemeral":
        return
    declared = model.node.entry.columns if model.node.entry else []
    spared = [name for spec in declared if _opts_out(model, name := model.project.dialect.fold(spec.name, spec.quote))]
    known = {*flow.relations.get(own, {}), *checked, *spared}
    others = "no other text column" if known else "no text column"
    check = Check(names, own, "no_personal_data", f"{others} of {model.label} holds an e-mail address, phone or card")
    yield check.given(exclude=list(map(names.column, sorted(known))))
    # Lineage has already cleared the columns that it can follow.
    known |= set() if own in flow.uncertain else set(model.shape.columns)
    clear = [
        (parent, name)
        for parent in parents
        for name, trails in flow.relations[parent].items()
        if any(trail.clarity >= Clarity.TIDIED for trail in trails.values())
    ]
    for parent, columns in _by_relation(names, own, clear).items():
        subject = f"no {'text' if own in flow.uncertain else 'new text'} column of {model.label} copies"
        check = _copy_check(names, spread, own, subject, parent, columns)
        yield check.given(max_share=_MOSTLY, exclude=list(map(names.column, sorted(known))))


def sensitive_columns(names: Names, hiding: Hiding) -> Document:
    """By relation id, the columns whose values the package's tests do not show. `*` is all of them."""
    found: dict[str, list[str]] = {}
    for relation_id, name in sorted([*hiding.columns, *((key, "*") for key in hiding.relations)]):
        if relation_id in names.project.nodes and names.target(relation_id).node.relation:
            found.setdefault(relation_id, []).append(name)
    return found
