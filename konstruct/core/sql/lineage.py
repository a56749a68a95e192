"""Column lineage for a script of SQL statements."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
from sqlglot import exp
from sqlglot.tokenizer_core import Token

from konstruct.core.sql import parsing, sources, summary, terms
from konstruct.core.sql.conditions import conditions_of
from konstruct.core.sql.dialects import Dialect, dialect_named
from konstruct.core.sql.records import ColumnSource, Shape, SqlError
from konstruct.core.sql.scope import Notes, Query, Scope, Statement
from konstruct.core.sql.terms import STAR


@dataclass
class StatementLineage:
    """What one statement reads and writes. Relations are named in lower case, as `schema.table`."""

    kind: str  # select, create, insert, or the statement's own first word
    target: str | None = None
    reads: list[str] = field(default_factory=list)
    columns: dict[str, list[ColumnSource]] = field(default_factory=dict)  # `*` stands for unknown columns
    references: list[tuple[str, str]] = field(default_factory=list)  # the columns that decide which rows exist
    errors: list[str] = field(default_factory=list)
    expressions: dict[str, str] = field(default_factory=dict)
    conditions: list[str] = field(default_factory=list)
    row_conditions: dict[str, list[int]] = field(default_factory=dict)  # positions in `conditions`, for each column
    aggregated: list[str] = field(default_factory=list)
    readings: dict[str, str] = field(default_factory=dict)  # `riders@2` in the text, to the relation it reads
    nullable: dict[str, str] = field(default_factory=dict)  # a relation on a join's optional side, to that join
    read_before: dict[str, list[str]] = field(default_factory=dict)  # the target's own columns that it reads
    star_reads: dict[str, list[str]] = field(default_factory=dict)  # columns that only a star reads, by relation

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> StatementLineage:
        return msgspec.convert(data, cls)


@dataclass
class _Script:
    """The relations known so far, as the statements are read in order."""

    dialect: Dialect
    defaults: tuple[str | None, str | None]
    shapes: dict[str, Shape]

    def name_of(self, parts: Iterable[str]) -> str:
        path = [part.lower() for part in parts]
        catalog, schema = self.defaults
        if len(path) == 1 and schema:
            path.insert(0, schema.lower())
        if len(path) == 2 and catalog:
            path.insert(0, catalog.lower())
        candidates = [".".join(path[start:]) for start in range(len(path))]
        known = next((name for name in candidates if name in self.shapes), None)
        longer = [name for name in self.shapes if name.endswith(f".{candidates[0]}")] if known is None else []
        return known or (longer[0] if len(longer) == 1 else candidates[0])

    def table(self, parts: tuple[str, ...]) -> Shape:
        name = self.name_of(parts)
        return self.shapes.get(name) or Shape(name, name, open=True)


def analyse(
    sql: str,
    *,
    dialect: str | None = None,
    schema: Mapping[str, Mapping[str, str | None]] | None = None,
    default_catalog: str | None = None,
    default_db: str | None = None,
    target: str | None = None,
    guessed: Iterable[str] = (),
) -> list[StatementLineage]:
    """The lineage of each statement in `sql`.

    `schema` maps `schema.table` to its columns and their types, and gains what earlier statements create.
    `target` is the relation that a bare SELECT fills. A relation in `guessed` may have more columns than
    `schema` lists. A statement that cannot be read has the reason in its `errors`.
    """
    rules = dialect_named(dialect)
    incomplete = {name.lower() for name in guessed}
    script = _Script(rules, (default_catalog, default_db), {})
    for relation, columns in (schema or {}).items():
        name = relation.lower()
        folded = {rules.fold(column, column != column.lower()): kind for column, kind in columns.items()}
        script.shapes[name] = Shape(name, name, folded, open=name in incomplete or not folded)
    try:
        statements = parsing.statements(sql, rules)
    except SqlError as error:
        return [StatementLineage("unknown", errors=[_described(error)])]
    results = []
    for tokens in statements:
        try:
            with summary.deep_stack():
                results.append(_statement(tokens, sql, script, target))
        except SqlError as error:
            results.append(StatementLineage("unknown", errors=[_described(error)]))
    return results


def _described(error: SqlError) -> str:
    return f"line {error.line}: {error}" if error.line else str(error)


def _statement(tokens: list[Token], sql: str, script: _Script, target: str | None) -> StatementLineage:
    tree = parsing.parse(tokens, sql, script.dialect)
    kind, body = "select", tree
    listed: list[exp.Expr] = []
    if not isinstance(tree, exp.Query | exp.Values | exp.Pivot):
        kind, table = tree.key, tree.this
        if type(table) is exp.Schema:
            table, listed = table.this, table.expressions
        target = script.name_of(part.name for part in table.parts) if type(table) is exp.Table else None
        if not isinstance(tree, exp.Create | exp.Insert) or not isinstance(tree.expression, exp.Query | exp.Values):
            return _without_query(tree, script, target, listed)
        body = tree.expression
        if tree.args.get("with_") and not body.args.get("with_"):
            body.set("with_", tree.args["with_"])
        if kind == "insert" and not listed and target in script.shapes and not tree.args.get("by_name"):
            listed = [exp.to_identifier(name) for name in script.shapes[target].columns]
    query, notes = summary.bind_tree(body, tokens, sql, script.dialect, script.table)
    scope = Scope(Statement(script.dialect, script.table, lambda node, scope: query))
    query = query.with_outputs(sources.renamed(scope, query.outputs, listed))
    result = _lineage(kind, target and target.lower(), query, notes)
    if kind != "insert" and result.target:
        script.shapes[result.target] = summary.summarise(query, notes).shape(result.target, result.target)
    return result


def _without_query(tree: exp.Expr, script: _Script, target: str | None, listed: list[exp.Expr]) -> StatementLineage:
    if isinstance(tree, exp.Create) and target:
        definitions = [column for column in listed if type(column) is exp.ColumnDef]
        types = {
            script.dialect.fold(c.name, c.this.quoted): c.kind and c.kind.sql(script.dialect.parser)
            for c in definitions
        }
        script.shapes[target] = Shape(target, target, {name: kind or None for name, kind in types.items()}, not types)
    named = [script.name_of(part.name for part in table.parts) for table in tree.find_all(exp.Table) if table.name]
    result = StatementLineage(tree.key, target, reads=[name for name in dict.fromkeys(named) if name != target])
    if isinstance(tree, exp.Update | exp.Merge | exp.Command):
        result.errors.append(f"the columns of this {tree.key.upper()} statement are not traced")
    return result


def _lineage(kind: str, target: str | None, query: Query, notes: Notes) -> StatementLineage:
    analysis = summary.summarise(query, notes)
    result = StatementLineage(kind, target, analysis.relations, conditions=analysis.conditions)
    result.references = [(relation, name.strip('"')) for relation, name in analysis.references]
    result.errors = [f"{p.kind} {p.name}{': ' if p.detail else ''}{p.detail}" for p in analysis.problems]
    shared = {condition.text() for condition in conditions_of(query.rows, [])}
    for column, output in zip(analysis.columns, query.outputs, strict=True):
        name = column.name.strip('"')
        result.columns[name] = [ColumnSource(s.relation, s.column.strip('"'), s.transform) for s in column.sources]
        result.expressions[name] = column.expression
        own = shared | {condition.text() for condition in conditions_of(terms.Term(terms.BLOCK), [output.term])}
        result.row_conditions[name] = [position for position, text in enumerate(analysis.conditions) if text in own]
        if column.aggregated:
            result.aggregated.append(name)
        for source in column.sources:
            if source.relation == target:
                result.read_before.setdefault(name, []).append(source.column)
            if column.starred and (source.column == STAR or (source.relation, source.column) not in notes.reads):
                result.star_reads.setdefault(source.relation, []).append(source.column)
    for term in terms.walk([query.rows, *(output.term for output in query.outputs)]):
        if term.kind == terms.ROLE and term.args[0].kind == terms.SCAN and term.text != terms.OUTER_QUERY:
            result.readings[f"{term.args[0].label}@{term.text}"] = term.args[0].text
        elif term.text in ("LEFT JOIN", "FULL JOIN"):
            sides = term.args[: 1 if term.text == "LEFT JOIN" else 2]
            result.nullable |= {s.text: term.text for s in terms.walk(sides) if s.kind == terms.SCAN and s.text}
    return result
