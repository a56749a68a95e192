"""UNION, INTERSECT and EXCEPT."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from sqlglot import exp

from konstruct.core.sql import leftovers, logic, parsing, rows, terms
from konstruct.core.sql.records import Problem
from konstruct.core.sql.scope import Output, Query, Scope
from konstruct.core.sql.selects import signed
from konstruct.core.sql.terms import STAR, Term

_UNMODIFIED = ("this", "expression", "distinct", "by_name", "side", "kind", "on")
# Past this many branches a nested union stays nested, so that doubling one stays linear.
_MOST_SPLICED_BRANCHES = 100


def bind(node: exp.SetOperation, scope: Scope) -> Query:
    # A union of a thousand branches leans left, deeper than Python's stack.
    chain = [node]
    while isinstance(chain[-1].this, exp.SetOperation) and not _is_modified(chain[-1].this):
        chain.append(chain[-1].this)
    chain.reverse()
    branches = _operands(scope, chain[0].this, chain[0])
    for position, link in enumerate(chain):
        branches += _operands(scope, link.expression, link)
        following = chain[position + 1] if position + 1 < len(chain) else None
        if following is None or type(link) is not exp.Union or _operation(following) != _operation(link):
            branches = [combine(scope, link, branches)]
    return branches[0]


def _operation(node: exp.Expr) -> tuple[str, bool, bool, str]:
    return node.key, bool(node.args.get("distinct")), bool(node.args.get("by_name")), _matching(node)


def _matching(node: exp.Expr) -> str:
    """Which names BigQuery keeps when it matches by name; nothing where it keeps all."""
    if node.args.get("on"):
        return f"ON ({', '.join(column.name.lower() for column in node.args['on'])})"
    mode = (node.text("side") or node.text("kind")).upper()
    return mode if mode in ("LEFT", "INNER") else ""


def _is_modified(node: exp.Expr) -> bool:
    return any(value for key, value in node.args.items() if key not in _UNMODIFIED)


def _operands(scope: Scope, node: exp.Expr, parent: exp.Expr) -> list[Query]:
    """The branches that one side stands for: brackets round the same kind of union change nothing."""
    while type(node) is exp.Subquery and not _is_modified(node):
        node = node.this
    is_nested = type(node) is exp.Union and _operation(node) == _operation(parent) and not _is_modified(node)
    if is_nested and not node.args.get("by_name") and type(node.this) is not exp.Union:
        return _operands(scope, node.this, parent) + _operands(scope, node.expression, parent)
    return [scope.statement.bind(node, scope.nested())]


def combine(scope: Scope, node: exp.Expr, branches: list[Query]) -> Query:
    relations = frozenset().union(*(branch.relations for branch in branches))
    roles = max(branch.roles for branch in branches)
    layout = _aligned(scope, node, branches)
    is_distinct = bool(node.args.get("distinct"))
    if type(node) is not exp.Union:
        clause = node.key.upper() + ("" if is_distinct else " ALL")
        compared = [rows.condition(clause, _listed(outputs)) for outputs in layout]
        result = rows.step(clause, *(branch.rows for branch in branches), *compared)
        outputs = layout[0]
        if type(node) is exp.Intersect:
            outputs = [a.valued(Term(terms.BRANCHES, "", (a.term, b.term))) for a, b in zip(*layout, strict=True)]
        return Query([o.valued(terms.anchored("rows", o.term, result)) for o in outputs], result, relations, roles)

    inputs = [branch.rows for branch in branches]
    if any(branch.open for branch in branches) and not node.args.get("by_name"):
        inputs = [_with_order_of_columns(branch) for branch in branches]
    elif any(branch.open for branch in branches) and (mode := _matching(node)):
        inputs[0] = leftovers.noted(inputs[0], "layout", "UNION COLUMNS", mode)
    parts = [part for over, own in zip(inputs, layout, strict=True) for part in _spliced(over, [o.term for o in own])]
    inputs = [over for over, _ in parts]
    result, places = Term(terms.UNION_ALL, "", tuple(inputs)), _places(inputs)
    outputs = []
    for position, column in enumerate(zip(*layout, strict=True)):
        values = (terms.anchored(place, own[position], over) for place, (over, own) in zip(places, parts, strict=True))
        term = Term(terms.BRANCHES, "", tuple(values))
        data_type = column[0].data_type if len({output.data_type for output in column}) == 1 else None
        outputs.append(
            Output(column[0].name, terms.anchored("rows", term, result), data_type, column[0].starred, column[0].absent)
        )
    if is_distinct:
        result = rows.grouped(result, [signed(output) for output in outputs], "UNION DISTINCT")
    return Query(outputs, result, relations, roles)


def _places(inputs: Sequence[Term]) -> list[str]:
    """Branches over the same rows are told apart by their order."""
    seen: Counter[bytes] = Counter()
    places = []
    for branch in inputs:
        seen[branch.digest] += 1
        places.append(f"branch {seen[branch.digest]}")
    return places


def _spliced(over: Term, values: list[Term]) -> list[tuple[Term, list[Term]]]:
    """A branch's rows and values; for one that only hands on a UNION ALL, those of each branch of that."""

    def is_handed_on(value: Term) -> bool:
        is_over_union = value.kind == terms.ANCHORED and value.args[1].digest == over.digest
        return is_over_union and value.text == "rows" and value.args[0].kind == terms.BRANCHES

    if over.kind != terms.UNION_ALL or len(over.args) > _MOST_SPLICED_BRANCHES or not all(map(is_handed_on, values)):
        return [(over, values)]
    columns = [{(cell.text, cell.args[1].digest): cell.args[0] for cell in value.args[0].args} for value in values]
    branches = zip(_places(over.args), over.args, strict=True)
    return [(branch, [column[place, branch.digest] for column in columns]) for place, branch in branches]


def _listed(outputs: Sequence[Output]) -> Term:
    return terms.form(", ".join(["{}"] * len(outputs)), *map(signed, outputs))


def _with_order_of_columns(branch: Query) -> Term:
    """Unknown columns can only be matched by name, so any change to a branch's layout must show in its rows."""
    layout = [name for output in branch.outputs for name in (output.name, *(f"-{n}" for n in sorted(output.absent)))]
    if layout == [STAR]:
        return branch.rows
    return rows.step("layout", branch.rows, rows.condition("UNION COLUMNS", Term(terms.LITERAL, ", ".join(layout))))


def _aligned(scope: Scope, node: exp.Expr, branches: list[Query]) -> list[list[Output]]:
    """Each branch's outputs in the order, and under the names, of the result."""
    first = branches[0].outputs
    if node.args.get("by_name"):
        wanted = _kept_names(scope, node, branches)
        return [[_by_name(branch, name) for name in wanted] for branch in branches]
    if any(branch.open for branch in branches):
        closed = next((branch.outputs for branch in branches if not branch.open), None)
        if closed is not None or len({tuple(o.name for o in branch.outputs) for branch in branches}) > 1:
            scope.statement.notes.gaps["a union has a branch with unknown columns, matched here by name"] = None
        wanted = [output.name for output in first]
        if branches[0].open:
            wanted = list(dict.fromkeys([*wanted, *(output.name for output in closed or [])]))
        return [
            branch.outputs
            if not branch.open and not branches[0].open and len(branch.outputs) == len(wanted)
            else [_by_name(branch, name) for name in wanted]
            for branch in branches
        ]
    for branch in branches[1:]:
        _check_in_step(scope, node, branches[0], branch)
    lost = Output("", Term(terms.UNKNOWN, "?"))
    return [(branch.outputs + [lost] * len(first))[: len(first)] for branch in branches]


def _kept_names(scope: Scope, node: exp.Expr, branches: list[Query]) -> list[str]:
    mode = _matching(node)
    if mode.startswith("ON"):
        return [scope.statement.name(column.this) for column in node.args["on"]]
    names = dict.fromkeys(output.name for branch in branches for output in branch.outputs)
    deciding = branches if mode == "INNER" else branches[:1] if mode == "LEFT" else []
    held = [{output.name for output in branch.outputs} for branch in deciding]
    return [name for name in names if all(name in own or STAR in own for own in held)]


def _by_name(branch: Query, name: str) -> Output:
    for output in branch.outputs:
        if output.name == name:
            return output
    for output in branch.outputs:
        if output.name == STAR and name not in output.absent:
            return output.named(name)
    return Output(name, logic.NULL)


def _check_in_step(scope: Scope, node: exp.Expr, first: Query, other: Query) -> None:
    relations = tuple(sorted(filter(None, first.relations | other.relations)))
    expected, found = ([output.name for output in query.outputs] for query in (first, other))
    problems = scope.statement.notes.problems
    if len(expected) != len(found):
        odd = sorted(set(expected) ^ set(found))
        hint = f" ({', '.join(odd)} is not in both)" if 0 < len(odd) <= 3 else ""
        detail = f"one branch has {len(expected)} columns and another {len(found)}{hint}"
        problems[Problem("union", "width", relations, parsing.line_of(node.expression), detail)] = None
        return
    # The warehouse accepts this, and fills each column with another's values.
    starred = any(output.starred for output in (*first.outputs, *other.outputs))
    if starred and expected != found and sorted(expected) == sorted(found):
        a, b = next(pair for pair in zip(expected, found, strict=True) if pair[0] != pair[1])
        detail = f"a star puts {b} where the first branch has {a}"
        problems[Problem("union", "order", relations, parsing.line_of(node.expression), detail)] = None
