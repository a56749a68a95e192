"""Binds one SELECT, clause by clause in the order the warehouse evaluates them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from konstruct.core.sql import (
    calls,
    from_clause,
    grouping,
    joins,
    leftovers,
    names,
    parsing,
    rows,
    select_list,
    stars,
    structs,
    terms,
    vocabulary,
)
from konstruct.core.sql.expressions import Binder, lateral_aliases
from konstruct.core.sql.names import Aliases
from konstruct.core.sql.records import Problem
from konstruct.core.sql.scope import Output, Query, Scope, Source
from konstruct.core.sql.terms import STAR, Term

_SUBTOTALS = (exp.Rollup, exp.Cube, exp.GroupingSets)
_CONNECT_BY_COLUMNS = frozenset({"level", "connect_by_isleaf", "connect_by_iscycle"})


def bind(node: exp.Select, scope: Scope) -> Query:
    args, statement = node.args, scope.statement
    aliased = {statement.name(item.args["alias"]): item.this for item in node.expressions if type(item) is exp.Alias}
    scope.unbound = aliased
    scope.windows = {window.name.lower(): window for window in args.get("windows") or []}
    if args.get("from_"):
        joined = [*(args.get("joins") or []), *(args.get("laterals") or [])]
        from_clause.bind(scope, args["from_"].this, joined, args.get("where"))
    else:
        scope.relations = frozenset({""})
    if args.get("match"):
        _match_recognize(scope, args["match"])
    if args.get("connect"):
        scope.pseudo_columns = _CONNECT_BY_COLUMNS
        joins.other_clause(scope, "CONNECT BY", args["connect"])
    if args.get("sample"):
        joins.other_clause(scope, "SAMPLE", args["sample"])
    for key in ("prewhere", "where"):
        if args.get(key):
            with grouping.row_by_row(scope, "WHERE") as values:
                values += _filter(scope, "WHERE", args[key], lateral_aliases(scope))
    ungrouped = scope.rows
    _group(scope, node)
    scope.grouping = None if scope.rows is ungrouped else rows.members(scope.rows)[0]
    _filter(scope, "HAVING", args.get("having"), Aliases.AFTER_GROUP_KEYS)

    loose = scope.groups.loose if scope.groups else []
    before = len(loose)
    outputs = select_list.bind(scope, node.expressions)
    in_select_list = range(before, len(loose))
    if scope.has_subtotals:
        # A subtotal row has NULL for a key, whatever the key's formula would make of a NULL.
        outputs = [output.valued(terms.anchored("subtotals", output.term, scope.rows)) for output in outputs]
    if scope.generators:
        unnested = rows.condition("UNNEST", terms.set_of(scope.generators))
        scope.rows = rows.step("generated", scope.rows, unnested)
    _filter(scope, "QUALIFY", args.get("qualify"), Aliases.AFTER_COLUMNS)
    order = sort_keys(scope, args.get("order"), outputs) or _partial_order(scope, node, outputs) or scope.order
    grouping.check(scope, outputs, in_select_list)
    if distinct := args.get("distinct"):
        if distinct.args.get("on"):
            keys = terms.set_of(_output_or_value(scope, key, outputs) for key in distinct.args["on"].expressions)
            scope.rows = rows.step("first", scope.rows, rows.condition("DISTINCT ON", keys), *_sorted_by(order))
        else:
            scope.rows = rows.grouped(scope.rows, [signed(output) for output in outputs], "DISTINCT")
    # A subquery AS STRUCT or AS VALUE gives one value. A table of such values has their fields as columns.
    if args.get("kind") == "STRUCT" and scope.outer:
        outputs = [Output("f0_", names.whole_row(outputs))]
    elif args.get("kind") == "VALUE" and not scope.outer:
        outputs = structs.fields(outputs[0], statement.dialect)
    scope.rows = leftovers.kept(scope.rows, node, statement.dialect)
    return limited(scope, node, Query(outputs, scope.rows, scope.relations, scope.roles, order))


def signed(output: Output) -> Term:
    """An output's term; for a star, together with the names it leaves out."""
    if output.name != STAR or not output.absent:
        return output.term
    return terms.form(
        "{} EXCLUDE ({})", output.term, terms.set_of(Term(terms.LITERAL, n) for n in sorted(output.absent))
    )


def _filter(scope: Scope, clause: str, node: exp.Expr | None, aliases: Aliases) -> list[Term]:
    if node is None:
        return []
    conditions = rows.conditions(clause, Binder(scope, aliases).term(node.this))
    scope.rows = rows.block([scope.rows, *conditions])
    # An alias bound for this clause saw the rows before it; a window in the select list sees those after.
    if clause != "QUALIFY":
        scope.aliases.clear()
    return conditions


def _group(scope: Scope, node: exp.Select) -> None:
    group = node.args.get("group")
    if group is None:
        later = filter(None, [node.args.get("having"), node.args.get("order")])
        if aggregates := set(calls.aggregates_in([*node.expressions, *later])):
            scope.rows = rows.grouped(scope.rows, [], "AGGREGATE")
            if aggregates & vocabulary.SURE_AGGREGATES:
                grouping.start(scope, [])
        return
    dialect = scope.statement.dialect
    binder = Binder(
        scope, Aliases.FIRST if dialect.aliases_win or dialect.aliases_win_in_group else Aliases.AFTER_COLUMNS
    )
    is_auto = dialect.parser == "trino" and len(group.expressions) == 1 and _is_word(group.expressions[0], "auto")
    is_inferred = is_auto or (group.args.get("all") and not group.expressions)
    keys = _inferred_keys(scope, node.expressions) if is_inferred else []
    ordinals: list[int] = []
    subtotals = [key for key in ("rollup", "cube", "grouping_sets", "totals") if group.args.get(key)]

    def key_of(item: exp.Expr) -> Term:
        if item.is_int:
            ordinals.append(int(item.to_py()))
            return _numbered_item(scope, node.expressions, item)
        if not isinstance(item, (*_SUBTOTALS, exp.Tuple, exp.Paren)):
            return binder.term(item)
        members = tuple(key_of(member) for member in item.expressions or filter(None, [item.this]))
        if type(item) is exp.Paren:
            return members[0]
        return Term(terms.CALL, "" if type(item) is exp.Tuple else item.key.upper(), members)

    items = [
        *([] if is_auto else group.expressions),
        *(i for key in subtotals if isinstance(group.args[key], list) for i in group.args[key]),
    ]
    with grouping.row_by_row(scope, "GROUP BY") as values:
        values += [key_of(item) for item in items]
    keys += values
    if not is_inferred:
        grouping.start(scope, keys, ordinals)
    scope.group_keys = frozenset(part.digest for key in keys for part in (key, *key.args))
    scope.aliases.clear()
    if not subtotals and not any(isinstance(item, _SUBTOTALS) for item in items):
        scope.rows = rows.grouped(scope.rows, keys, "GROUP BY")
        return
    # GROUP BY DISTINCT drops the grouping sets that repeat.
    word = "WITH TOTALS" if "totals" in subtotals else "DISTINCT" if group.args.get("all") is False else ""
    ordered = Term(terms.CALL, word, tuple(keys))
    scope.rows = rows.step("subtotals", scope.rows, rows.condition("GROUP BY", ordered))
    scope.has_subtotals = True


def _is_word(node: exp.Expr, word: str) -> bool:
    return type(node) is exp.Column and node.name.lower() == word and not node.table and not node.this.quoted


def _inferred_keys(scope: Scope, items: Sequence[exp.Expr]) -> list[Term]:
    """The keys of GROUP BY ALL: each item that reads a column outside any aggregate or window."""
    trial = replace(scope, aliases={}, unbound=dict(scope.unbound), generators=[], rows=rows.step("trial", scope.rows))

    def is_computed_over_rows(term: Term) -> bool:
        parts = terms.walk([term], terms.value_args)
        return any(p.kind == terms.ANCHORED and p.text in ("groups", "window") and _over(p, trial.rows) for p in parts)

    values = [signed(output) for output in select_list.bind(trial, items)]
    return [value for value in values if not is_computed_over_rows(value) and not rows.is_constant(value)]


def _over(term: Term, current: Term) -> bool:
    context = term.args[1]
    return context is current or (context.text == "sorted" and context.args[0] is current)


def _numbered_item(scope: Scope, items: Sequence[exp.Expr], number: exp.Expr) -> Term:
    """The key that GROUP BY 1 names. Only that item is bound, unless a star hides which one it is."""
    position = int(number.name)
    trial = replace(scope, aliases={}, unbound=dict(scope.unbound), generators=[])
    if not 0 < position <= len(items) or any(map(stars.is_star, items[:position])):
        return _at_position(scope, number, select_list.bind(trial, items))
    item = items[position - 1]
    if type(item) is exp.Alias:
        trial.unbound.pop(scope.statement.name(item.args["alias"]), None)
    return select_list.item(Binder(trial, lateral_aliases(scope)), item.unalias(), None)[0].term


def _at_position(scope: Scope, number: exp.Expr, outputs: Sequence[Output]) -> Term:
    position = int(number.name)
    for count, output in enumerate(outputs, 1):
        if output.name == STAR:
            return output.named(f"${position - count + 1}").term
        if count == position:
            return output.term
    detail = f"the select list has only {len(outputs)} columns"
    scope.statement.notes.problems[Problem("missing", f"#{position}", (), parsing.line_of(number), detail)] = None
    return Term(terms.UNKNOWN, f"#{position}")


def _output_or_value(scope: Scope, node: exp.Expr, outputs: Sequence[Output]) -> Term:
    """A key of ORDER BY or DISTINCT ON, where an output's name or position comes first."""
    if node.is_int:
        return _at_position(scope, node, outputs)
    if type(node) is exp.Column and not node.table and type(node.this) is exp.Identifier:
        name = scope.statement.name(node.this)
        for output in outputs:
            if output.name == name:
                return output.term
    if (type(node) is exp.Var and node.name.upper() == "ALL") or _is_word(node, "all"):
        return Term(terms.CALL, "ALL", tuple(output.term for output in outputs))
    return Binder(scope, Aliases.AFTER_COLUMNS).term(node)


def sort_keys(scope: Scope, order: exp.Expr | None, outputs: Sequence[Output]) -> tuple[Term, ...]:
    if order is None:
        return ()
    items = order.expressions
    values = [_output_or_value(scope, item.this if type(item) is exp.Ordered else item, outputs) for item in items]
    keys = tuple(calls.sort_key(value, item, Binder(scope)) for value, item in zip(values, items, strict=True))
    # WITH FILL adds rows, by its own key and those before it.
    for position, item in enumerate([*items, order], 1):
        scope.rows = leftovers.kept(scope.rows, item, scope.statement.dialect, "ORDER BY", *keys[:position])
    return keys


def _partial_order(scope: Scope, node: exp.Select, outputs: Sequence[Output]) -> tuple[Term, ...]:
    """Spark's SORT BY orders each partition, so it is no ORDER BY, and yet decides what a LIMIT keeps."""
    clauses = [key for key in ("distribute", "sort", "cluster") if node.args.get(key)]
    return tuple(Term(terms.CALL, f"{key.upper()}_BY", sort_keys(scope, node.args[key], outputs)) for key in clauses)


def _sorted_by(order: Sequence[Term]) -> list[Term]:
    return [rows.condition("ORDER BY", terms.form(", ".join(["{}"] * len(order)), *order))] if order else []


def limited(scope: Scope, node: exp.Expr, query: Query) -> Query:
    """`query` after LIMIT and OFFSET, which make its order matter."""
    bounds = []
    for key in ("limit", "offset"):
        if clause := node.args.get(key):
            count = clause.args.get("expression") or clause.args.get("count") or exp.Literal.number(1)
            values = Binder(scope, Aliases.FIRST).terms([count, *clause.expressions])
            options = clause.args.get("limit_options")
            words = "".join(
                f" {flag.upper()}" for flag in ("percent", "with_ties") if options and options.args.get(flag)
            )
            bounds.append(rows.condition(key.upper(), terms.form(" BY ".join(["{}"] * len(values)) + words, *values)))
    if not bounds:
        return query
    name = " ".join(bound.label.lower() for bound in bounds)
    return replace(query, rows=rows.step(name, query.rows, *_sorted_by(query.order), *bounds))


def _match_recognize(scope: Scope, node: exp.Expr) -> None:
    """Row pattern matching is compared as text, and every column it names counts as read."""
    scope.statement.notes.gaps["MATCH_RECOGNIZE is compared as written"] = None
    named = {scope.statement.name(column.this) for column in node.find_all(exp.Column) if not column.is_star}
    read = [o.term for s in scope.sources for name in sorted(named) for o in s.find(name) or s.guess(name)]
    text = Term(terms.LITERAL, node.sql(scope.statement.dialect.parser, comments=False, normalize=True).strip())
    value = Term(terms.CALL, "MATCH", (text, *read))
    scope.rows = rows.step("match", scope.rows, rows.condition("MATCH_RECOGNIZE", value))
    outputs = [Output(STAR, terms.anchored("rows", structs.field_of(value, STAR), scope.rows))]
    alias = node.args.get("alias")
    scope.sources, scope.keys = (
        [Source(scope.statement.name(alias.this) if alias else None, outputs, scope.relations)],
        {},
    )
