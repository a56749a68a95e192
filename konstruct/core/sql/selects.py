"""Binds one SELECT, clause by clause in the order the warehouse evaluates them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from konstruct.core.sql import calls, grouping, joins, names, parsing, rows, stars, terms, vocabulary
from konstruct.core.sql.expressions import Binder, lateral_aliases
from konstruct.core.sql.names import Aliases
from konstruct.core.sql.records import UNKNOWN_VALUE, Problem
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
        joins.bind_from(scope, args["from_"].this, joined, args.get("where"))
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
    _group(scope, node)
    _filter(scope, "HAVING", args.get("having"), Aliases.AFTER_GROUP_KEYS)

    loose = scope.groups.loose if scope.groups else []
    before = len(loose)
    outputs = _select_list(scope, node.expressions)
    in_select_list = range(before, len(loose))
    if scope.has_subtotals:
        # A subtotal row has NULL for a key, whatever the key's formula would make of a NULL.
        outputs = [output.valued(terms.anchored("subtotals", output.term, scope.rows)) for output in outputs]
    if scope.generators:
        unnested = rows.condition("UNNEST", terms.set_of(scope.generators))
        scope.rows = rows.step("generated", scope.rows, unnested)
    _filter(scope, "QUALIFY", args.get("qualify"), Aliases.AFTER_COLUMNS)
    order = sort_keys(scope, args.get("order"), outputs) or scope.order
    grouping.check(scope, outputs, in_select_list)
    if distinct := args.get("distinct"):
        if distinct.args.get("on"):
            keys = terms.set_of(_output_or_value(scope, key, outputs) for key in distinct.args["on"].expressions)
            scope.rows = rows.step("first", scope.rows, rows.condition("DISTINCT ON", keys), *_sorted_by(order))
        else:
            scope.rows = rows.grouped(scope.rows, [signed(output) for output in outputs], "DISTINCT")
    if args.get("kind") == "STRUCT":
        outputs = [Output("f0_", names.whole_row(outputs))]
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


def _select_list(scope: Scope, items: Sequence[exp.Expr]) -> list[Output]:
    statement = scope.statement
    binder = Binder(scope, lateral_aliases(scope))
    # Snowflake and ClickHouse let an item read the alias of a later one.
    if statement.dialect.parser not in ("snowflake", "clickhouse"):
        scope.unbound = {}
    outputs: list[Output] = []
    groups = scope.groups
    for item in items:
        start, position = len(groups.loose) if groups else 0, len(outputs) + 1
        if type(item) is exp.Alias:
            name = statement.name(item.args["alias"])
            scope.unbound.pop(name, None)
            earlier = scope.aliases.pop(name, None) if statement.dialect.aliases_win else None
            found = [earlier] if earlier else _item(binder, item.this, name)
            if UNKNOWN_VALUE in name.lower():
                found = [_named_by_data(name, output) for output in found]
            elif len(found) == 1:
                scope.aliases.setdefault(name, found[0])
            outputs += found
        elif type(item) is exp.Aliases:
            value = binder.term(item.this)
            parts = enumerate(item.expressions, 1)
            outputs += [Output(statement.name(alias), names.field_of(value, str(n))) for n, alias in parts]
        else:
            outputs += _item(binder, item, None, len(outputs))
        if groups and stars.is_star(item):
            del groups.loose[start:]
            for output in outputs[position - 1 :]:
                if output.starred:
                    groups.note(output, item)
        elif groups and position in groups.ordinals:
            del groups.loose[start:]
    return outputs


def _named_by_data(pattern: str, output: Output) -> Output:
    """A column whose name a template took from data may be any column that the query is asked for."""
    name = Term(terms.LITERAL, pattern.replace(UNKNOWN_VALUE, "?"))
    return Output(STAR, terms.form("{} AS {}", output.term, name))


def _item(binder: Binder, node: exp.Expr, alias: str | None, position: int = 0) -> list[Output]:
    if stars.is_star(node):
        return stars.expand(binder, node)
    if type(node) is not exp.Column and binder.statement.has_column_patterns:
        inside = node.walk(prune=lambda part: isinstance(part, exp.Query))
        pattern = next((part for part in inside if stars.is_column_pattern(part)), None)
        if pattern is not None and not pattern.args.get("unpack"):
            outputs = []
            for column in stars.pattern_columns(binder, pattern):
                binder.column = column
                name = alias.replace("\\0", column.name) if alias else column.name
                outputs.append(replace(column, name=name, term=binder.term(node), starred=True))
            binder.column = None
            return outputs
    output = binder.output(node, alias or "")
    if alias is None:
        output.name = _implied_name(binder, node, position)
    return [output]


def _implied_name(binder: Binder, node: exp.Expr, position: int) -> str:
    node = node.unnest() if type(node) is exp.Paren else node
    parser = binder.dialect.parser
    if parser in ("postgres", "redshift", "spark", "databricks"):
        while isinstance(node, exp.Cast):
            node = node.this
    last = node.this if type(node) is exp.Column else node.expression if type(node) is exp.Dot else None
    if type(last) is exp.Identifier:
        return binder.statement.name(last)
    if parser in ("postgres", "redshift"):
        function = calls.name_of(node.this if type(node) is exp.Window else node)
        return function.lower() or "?column?"
    if parser in ("spark", "databricks") and calls.name_of(node).startswith("EXPLODE"):
        return "col"
    # Each warehouse makes up its own name, which nothing can rely on.
    return f"_col{position}"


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
    is_inferred = group.args.get("all") and not group.expressions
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
        *group.expressions,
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
    ordered = Term(terms.CALL, "WITH TOTALS" if "totals" in subtotals else "", tuple(keys))
    scope.rows = rows.step("subtotals", scope.rows, rows.condition("GROUP BY", ordered))
    scope.has_subtotals = True


def _inferred_keys(scope: Scope, items: Sequence[exp.Expr]) -> list[Term]:
    """The keys of GROUP BY ALL: each item that reads a column outside any aggregate or window."""
    trial = replace(scope, aliases={}, unbound=dict(scope.unbound), generators=[], rows=rows.step("trial", scope.rows))

    def is_computed_over_rows(term: Term) -> bool:
        parts = terms.walk([term], terms.value_args)
        return any(p.kind == terms.ANCHORED and p.text in ("groups", "window") and _over(p, trial.rows) for p in parts)

    values = [signed(output) for output in _select_list(trial, items)]
    return [value for value in values if not is_computed_over_rows(value) and not rows.is_constant(value)]


def _over(term: Term, current: Term) -> bool:
    context = term.args[1]
    return context is current or (context.text == "sorted" and context.args[0] is current)


def _numbered_item(scope: Scope, items: Sequence[exp.Expr], number: exp.Expr) -> Term:
    """The key that GROUP BY 1 names. Only that item is bound, unless a star hides which one it is."""
    position = int(number.name)
    trial = replace(scope, aliases={}, unbound=dict(scope.unbound), generators=[])
    if not 0 < position <= len(items) or any(map(stars.is_star, items[:position])):
        return _at_position(scope, number, _select_list(trial, items))
    item = items[position - 1]
    if type(item) is exp.Alias:
        trial.unbound.pop(scope.statement.name(item.args["alias"]), None)
    return _item(Binder(trial, lateral_aliases(scope)), item.unalias(), None)[0].term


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
    if type(node) is exp.Var and node.name.upper() == "ALL":
        return Term(terms.CALL, "ALL", tuple(output.term for output in outputs))
    return Binder(scope, Aliases.AFTER_COLUMNS).term(node)


def sort_keys(scope: Scope, order: exp.Expr | None, outputs: Sequence[Output]) -> tuple[Term, ...]:
    items = order.expressions if order else []
    return tuple(calls.sort_key(_output_or_value(scope, item.this, outputs), item, Binder(scope)) for item in items)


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
    outputs = [Output(STAR, terms.anchored("rows", names.field_of(value, STAR), scope.rows))]
    alias = node.args.get("alias")
    scope.sources, scope.keys = (
        [Source(scope.statement.name(alias.this) if alias else None, outputs, scope.relations)],
        {},
    )
