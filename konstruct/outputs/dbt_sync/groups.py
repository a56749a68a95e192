"""Checks that the groups behind an aggregate of sensitive data are as large as its SQL says."""

from __future__ import annotations

from konstruct.core.names import joined
from konstruct.core.sql import logic, terms
from konstruct.core.sql.group_sizes import Floor, floors_of, floors_when
from konstruct.core.sql.terms import Term
from konstruct.core.sql.totals import keys, values
from konstruct.engine.naming import Target
from konstruct.inputs.dbt.models import analyses_of
from konstruct.outputs.dbt_sync.checks import Check, Names, NoCheck
from konstruct.outputs.dbt_sync.results import LeftOut

_NO_SIZE = "the size of its groups cannot be told from the built tables; select their count(*) to have it checked"


def group_checks(names: Names, model: Target, measures: list[str], k: int) -> tuple[list[Check], list[LeftOut]]:
    """One for each grouping that `measures` are aggregates of."""
    analysis = analyses_of(model.project, model.node)[0]
    *outputs, rows = terms.unpack(analysis.terms)
    formulas = dict(zip((column.name for column in analysis.columns), outputs, strict=True))
    groupings: dict[bytes, tuple[Term, list[str]]] = {}
    for name in measures:
        for grouping in _large_groupings(formulas[name], rows, k) if name in formulas else []:
            groupings.setdefault(grouping.digest, (grouping, []))[1].append(name)
    checks, checked = [], set()
    for grouping, own in groupings.values():
        claim = f"{joined([f'{model.label}.{name}' for name in own], 3)}: only groups of at least {k}"
        check = Check(names, model.node.id, "min_group_size", claim)
        check.given(k=k, measures=[check.column(model.node.id, name) for name in own])
        try:
            checks.append(_by_its_count(check, formulas, grouping) or _by_its_input(check, formulas, grouping, rows))
            checked.update(own)
        except NoCheck:
            continue
    return checks, [LeftOut(f"{model.label}.{name}", _NO_SIZE) for name in measures if name not in checked]


def _large_groupings(formula: Term, rows: Term, k: int) -> list[Term]:
    """Those of a formula's aggregates whose groups have at least k rows wherever the formula is not NULL."""
    floors: frozenset[Floor] = floors_of(rows)
    if values.is_case(formula) and len(formula.args) <= 3:
        condition, first, *other = formula.args
        if not other or other[0].digest == logic.NULL.digest:
            floors |= floors_when(condition)
        elif first.digest == logic.NULL.digest:
            floors |= floors_when(condition, holds=False)
    large = {floor.grouping for floor in floors if floor.size >= k and not floor.roles}
    found = (part.args[1] for part in terms.walk([formula], terms.value_args) if values.is_anchored(part, "groups"))
    return [grouping for grouping in terms.unique(found) if grouping.digest in large]


def _by_its_count(check: Check, formulas: dict[str, Term], grouping: Term) -> Check | None:
    for name, formula in formulas.items():
        if values.is_anchored(formula, "groups") and formula.args[1].digest == grouping.digest:
            call = formula.args[0]
            if logic.is_call(call, "COUNT") and all(arg.kind == terms.LITERAL for arg in call.args):
                return check.given(size_column=check.column(check.subject, name))
    return None


def _by_its_input(check: Check, formulas: dict[str, Term], grouping: Term, rows: Term) -> Check:
    """A group of one table's rows is no larger than all the rows there that share its keys."""
    inputs = keys.split(grouping.args[0])[0] if keys.is_step(grouping, "group") else []
    is_alone = [part.digest for part in keys.split(rows)[0]] == [grouping.digest]
    is_rebuilt = not check.names.target(check.subject).node.keeps_rows
    if not (is_alone and is_rebuilt and len(inputs) == 1 and inputs[0].kind == terms.SCAN):
        raise NoCheck(_NO_SIZE)
    plain = {key.digest: key.text for key in keys.step_keys(grouping) if key.kind == terms.COLUMN}
    pairs = [(name, plain[formula.digest]) for name, formula in formulas.items() if formula.digest in plain]
    if keys.step_keys(grouping) and not pairs:
        raise NoCheck(_NO_SIZE)
    return check.given(
        group_by=[check.column(check.subject, name) for name, _ in pairs],
        compare_model=check.relation(inputs[0].text),
        compare_group_by=[check.column(inputs[0].text, name) for _, name in pairs],
    )
