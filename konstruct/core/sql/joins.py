"""Binds a FROM clause, join by join."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlglot import exp

from konstruct.core.sql import grouping, logic, other_syntax, parsing, pivots, roles, rows, sources, terms
from konstruct.core.sql.conditions import conditions_of
from konstruct.core.sql.expressions import Binder, lateral_aliases
from konstruct.core.sql.names import Aliases
from konstruct.core.sql.scope import Output, Scope
from konstruct.core.sql.sources import Item
from konstruct.core.sql.terms import STAR, Term

_PLAIN_KINDS = ("", "INNER", "OUTER", "CROSS")


def bind_from(scope: Scope, first: exp.Expr, joins: list[exp.Expr], where: exp.Expr | None = None) -> None:
    """Fills `scope` with the sources and rows of a FROM clause. `where` may hold more of its join conditions."""
    items = [_item(scope, first)]
    clauses: list[exp.Expr] = []
    _start(scope, items[0])
    scope.order = () if joins else items[0].order
    can_renumber = True
    for join in joins:
        if isinstance(join, exp.Lateral):
            item, join = _item(scope, join), exp.Join(side="LEFT" if join.args.get("outer") else None)
        elif join.text("kind").upper() == "ARRAY":
            item, join = sources.array_join(scope, join), exp.Join(side=join.args.get("side"))
        else:
            item = _item(scope, join.this)
            _check(scope, item, join, joins)
        items.append(item)
        clauses.append(join)
        shared = scope.relations & item.relations
        _join(scope, item.in_role(max(scope.roles, item.roles) + 1, shared) if shared else item, join)
        if join.args.get("pivots"):
            item = pivots.apply_all(scope, _as_item(scope), join.args["pivots"])
            scope.sources, scope.keys, scope.rows = item.sources, {}, item.rows
        can_renumber = can_renumber and not item.is_lateral and not join.args.get("pivots")
    if can_renumber and sum(len(item.relations) for item in items) > len(scope.relations):
        _renumber(scope, items, clauses, where)


def _check(scope: Scope, item: Item, join: exp.Expr, joins: list[exp.Expr]) -> None:
    statement = scope.statement
    if item.is_lateral:
        return
    if "repeated alias" in statement.dialect.refuses:
        for new in item.sources:
            if new.alias and any((s.alias, s.qualifier) == (new.alias, new.qualifier) for s in scope.sources):
                statement.refuse(new.alias, join, f"two tables in one FROM are named {new.alias}")
    lacks_on = "join without on" in statement.dialect.refuses and _takes_on(join) and not _has_on(join)
    # In `a JOIN b CROSS JOIN c ON ...` the ON is the first join's.
    if lacks_on and not any(_has_on(other) and not _takes_on(other) for other in joins):
        statement.refuse("join", join, f"the join to {item.sources[0].alias or 'a subquery'} has no ON or USING")


def _takes_on(join: exp.Expr) -> bool:
    is_plain = join.text("kind").upper() != "CROSS" and join.text("method").upper() in ("", "ASOF")
    return is_plain and not parsing.is_comma(join)


def _has_on(join: exp.Expr) -> bool:
    return bool(join.args.get("on") or join.args.get("using"))


def _start(scope: Scope, item: Item) -> None:
    scope.sources, scope.keys = [replace(source) for source in item.sources], dict(item.keys)
    scope.rows, scope.relations, scope.roles = item.rows, item.relations, item.roles


def _join_all(scope: Scope, items: list[Item], clauses: list[exp.Expr]) -> None:
    _start(scope, items[0])
    for item, clause in zip(items[1:], clauses, strict=True):
        _join(scope, item, clause)


def _renumber(scope: Scope, items: list[Item], clauses: list[exp.Expr], where: exp.Expr | None) -> None:
    """Numbers the readings of a relation by how each is joined, so that the order of the joins does not count."""
    # Negative roles mark every item apart from any roles inside it.
    trial = replace(scope, aliases={}, unbound=dict(scope.unbound))
    _join_all(trial, [item.in_role(-1 - n, item.relations) for n, item in enumerate(items)], clauses)
    predicates = [condition.value for condition in conditions_of(trial.rows, [])]
    if where is not None:
        predicates += logic.parts("AND", Binder(trial, lateral_aliases(trial)).term(where.this))
    ranks = roles.ranks([rows.split_filters(item.rows)[0] for item in items], trial.rows, predicates)

    numbered, seen, role = list(items), frozenset[str](), max(item.roles for item in items)
    for position in sorted(range(len(items)), key=ranks.__getitem__):
        if shared := seen & items[position].relations:
            role += 1
            numbered[position] = items[position].in_role(role, shared)
        seen |= items[position].relations
    _join_all(scope, numbered, clauses)


def _item(scope: Scope, node: exp.Expr) -> Item:
    inner = node.this
    is_join_tree = type(node) is exp.Subquery and not _is_query(inner)
    if is_join_tree or (node.args.get("joins") and not isinstance(node, exp.Select)):
        bracketed = scope.nested()
        head = inner if is_join_tree and not node.args.get("joins") else node
        joins = head.args.pop("joins", None) or []
        bind_from(bracketed, head, joins)
        head.args["joins"] = joins  # a subquery may be bound again
        item = _as_item(bracketed)
        if head is inner and node.alias:
            item = sources.aliased(scope, item.flattened(), node)
    else:
        item = sources.bind(scope, node)
    return pivots.apply_all(scope, item, node.args.get("pivots") or [])


def _is_query(node: exp.Expr) -> bool:
    while type(node) is exp.Subquery and not node.args.get("joins"):
        node = node.this
    return type(node) not in (exp.Table, exp.Subquery)


def _as_item(scope: Scope) -> Item:
    return Item(scope.sources, scope.rows, scope.relations, scope.roles, scope.keys, stars=scope.everything())


def _join(scope: Scope, item: Item, join: exp.Expr) -> None:
    # Joining changes a source, and an item may be joined again with another role.
    item = replace(item, sources=[replace(source) for source in item.sources])
    side, kind, method = (join.text(key).upper() for key in ("side", "kind", "method"))
    words = [method.replace("NATURAL", ""), side, "" if kind in _PLAIN_KINDS else kind, "JOIN"]
    name = " ".join(filter(None, words))
    left = replace(scope, sources=list(scope.sources), keys=dict(scope.keys))
    right = Scope(scope.statement, sources=item.sources, keys=item.keys, relations=item.relations)
    scope.sources += item.sources
    scope.keys |= item.keys
    scope.relations |= item.relations
    scope.roles = max(scope.roles, item.roles)

    pairs = _key_pairs(left, right, join)
    on = [rows.condition(f"{name} ON", logic.operator("=", a.term, b.term)) for a, b in pairs.values()]
    if method == "NATURAL" and any(source.find(STAR) for source in scope.sources):
        scope.statement.notes.gaps["a natural join has a side with unknown columns"] = None
        on.append(rows.condition(f"{name} ON", Term(terms.LITERAL, "every shared column")))
    lenient = scope.statement.dialect.lateral_aliases and scope.statement.dialect.parser != "duckdb"
    for key in ("on", "match_condition"):
        if join.args.get(key):
            with grouping.row_by_row(scope, "ON") as values:
                predicate = Binder(scope, Aliases.AFTER_COLUMNS if lenient else Aliases.HIDDEN).term(join.args[key])
                values.append(predicate)
            on += rows.conditions(f"{name} ON", predicate if key == "on" else terms.form("MATCH ({})", predicate))
    scope.aliases.clear()  # any that ON bound were bound before the later joins

    seals = scope.statement.seals
    lookup = seals.as_lookup(item.rows, on) if seals and name == "LEFT JOIN" else None
    left_side, right_side = (None, None) if lookup else _combine(scope, name, item, on)
    if lookup is not None:
        _change_values(right, lookup)
    if left_side is not None:
        _change_values(left, partial(rows.null_extended, side=left_side))
    if right_side is not None:
        _change_values(right, partial(rows.null_extended, side=right_side))
    scope.keys = left.keys | right.keys
    if kind in ("SEMI", "ANTI"):
        scope.sources, scope.keys = (item.sources, item.keys) if side == "RIGHT" else (left.sources, left.keys)
    elif pairs:
        _merge_keys(scope, pairs, side, left_side, right_side)


def _combine(scope: Scope, name: str, item: Item, on: list[Term]) -> tuple[Term | None, Term | None]:
    """Sets the scope's rows to the join, and returns the left and right rows if they are optional."""
    if name == "JOIN":
        scope.rows = rows.block([scope.rows, item.rows, *on])
        return None, None
    if name in ("LEFT JOIN", "RIGHT JOIN") or name.removeprefix("LEFT ") in ("SEMI JOIN", "ANTI JOIN"):
        kept, other = (item.rows, scope.rows) if name == "RIGHT JOIN" else (scope.rows, item.rows)
        optional, filters = rows.split_filters(other)
        join = "LEFT JOIN" if name.endswith(("LEFT JOIN", "RIGHT JOIN")) else name.removeprefix("LEFT ")
        scope.rows = rows.block([kept, rows.attached(join, optional, [*on, *filters])])
        return (optional, None) if name == "RIGHT JOIN" else (None, optional)
    left, right = scope.rows, item.rows
    sides = sorted([left, right], key=lambda side: side.digest) if name == "FULL JOIN" else [left, right]
    scope.rows = rows.step(name, *sides, Term(terms.BLOCK, "", terms.unique(on)))
    return left, right


def _change_values(side: Scope, change: Callable[[Term], Term]) -> None:
    for source in side.sources:
        source.change(change)
    side.keys = {name: key.valued(change(key.term)) for name, key in side.keys.items()}


def _key_pairs(left: Scope, right: Scope, join: exp.Expr) -> dict[str, tuple[Output, Output]]:
    """For each key of USING or NATURAL, its column on each side."""
    keys = {
        left.statement.name(key.this if type(key) is exp.Column else key): key for key in join.args.get("using") or []
    }
    if join.text("method").upper() == "NATURAL":
        on_right = {output.name for _, output in right.everything()} - {STAR}
        keys = {output.name: join for _, output in left.everything() if output.name in on_right}
    # A key is looked for on its own side only, never in a query around this one.
    sides = Binder(replace(left, outer=None)), Binder(right)
    return {name: (_key(sides[0], name, node), _key(sides[1], name, node)) for name, node in keys.items()}


def _key(side: Binder, name: str, node: exp.Expr) -> Output:
    # Snowflake takes the leftmost of several columns of this name, where the others refuse.
    if side.dialect.parser == "snowflake" and name not in side.scope.keys:
        holders = [source for source in side.scope.sources if source.find(name)]
        if len(holders) > 1:
            side = Binder(replace(side.scope, sources=holders[:1]))
    return side.lookup([name], node)


def _merge_keys(
    scope: Scope, pairs: dict[str, tuple[Output, Output]], side: str, left_side: Term | None, right_side: Term | None
) -> None:
    merged = {}
    for name, (a, b) in pairs.items():
        if side == "FULL" and left_side and right_side:
            term = logic.coalesce([rows.null_extended(a.term, left_side), rows.null_extended(b.term, right_side)])
        else:
            term = b.term if side == "RIGHT" else a.term
        merged[name] = Output(name, term, a.data_type)
    scope.keys = merged | {name: key for name, key in scope.keys.items() if name not in merged}
    for source in scope.sources:
        source.merged |= merged.keys()


def other_clause(scope: Scope, clause: str, node: exp.Expr) -> None:
    """A clause with no rule of its own is a step that nothing moves across."""
    scope.rows = rows.step(clause, scope.rows, rows.condition(clause, other_syntax.bind(Binder(scope), node)))
