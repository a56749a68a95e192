"""The ontology as a Snowflake semantic view."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from konstruct.analysis.compile.placing import Place
from konstruct.analysis.compile.readings import Names
from konstruct.core.graph import Graph
from konstruct.core.sql.writing.writer import Writer
from konstruct.outputs.compiled import Measure, Model, Table, Total, compiled
from konstruct.outputs.exporting import ExportError, ExportRequest, comments

_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), *range(127, 160), 0x2028, 0x2029)}
_ESCAPES |= {ord("\\"): "\\\\", ord("'"): "''", ord("\n"): "\\n"}


def as_semantic_view(graph: Graph, request: ExportRequest) -> str:
    model = compiled(graph)
    _drop_cycles(model)
    view = _View(graph, model)
    metrics = view.metrics()
    clauses = {
        "TABLES": [view.table(table) for table in model.tables.values()],
        "RELATIONSHIPS": list(view.relationships()),
        "FACTS": list(view.fields(are_facts=True)),
        "DIMENSIONS": list(view.fields(are_facts=False)),
        "METRICS": metrics,
    }
    if not metrics and not clauses["DIMENSIONS"]:
        raise ExportError(" ".join(["A semantic view needs a dimension or a metric.", *model.left_out[:3]]))
    parts = [f"  {name} (\n    " + ",\n    ".join(entries) + "\n  )" for name, entries in clauses.items() if entries]
    statement = [f"CREATE SEMANTIC VIEW {view.writer.name(model.name)}", *parts]
    return "\n".join([*comments("--", model.left_out), *statement]) + ";\n"


def _drop_cycles(model: Model) -> None:
    links, model.links = model.links, []
    for link in links:
        if model.reaches(link.target, link.source, model.links):
            model.leave_out(f"the relationship {link.via}", "Snowflake allows no way from a table back to itself.")
        else:
            model.links.append(link)


def _literal(text: str) -> str:
    return f"'{text.translate(_ESCAPES)}'"


def _about(description: str | None, synonyms: Sequence[str] = ()) -> str:
    names = f" WITH SYNONYMS = ({', '.join(map(_literal, synonyms))})" if synonyms else ""
    return names + (f" COMMENT = {_literal(description)}" if description else "")


class _View:
    def __init__(self, graph: Graph, model: Model) -> None:
        self.graph, self.model, self.writer = graph, model, Writer(model.dialect, "snowflake")
        # A metric with a column's name would hide that column from every expression.
        self.names = {
            key: Names({field.column.name.lower() for field in table.fields}) for key, table in model.tables.items()
        }
        self.spanning = Names()  # of the metrics that belong to no one table
        self.read: set[str] = set()

    def _in(self, relation: str, name: str) -> str:
        return self.writer.column(self.model.tables[relation].name, name)

    def _columns(self, ids: Iterable[str]) -> str:
        return f"({', '.join(self.writer.name(self.graph.nodes[key].name) for key in ids)})"

    def table(self, table: Table) -> str:
        named = f"{self.writer.name(table.name)} AS {table.source(self.writer)}"
        keys = f" PRIMARY KEY {self._columns(table.key)}" if table.key else ""
        keys += "".join(f" UNIQUE {self._columns(key)}" for key in table.other_keys)
        return named + keys + _about(table.description, [table.entity] if table.entity else [])

    def relationships(self) -> Iterator[str]:
        names, name = Names(), self.writer.name
        for link in self.model.links:
            source, target = (self.model.tables[end] for end in (link.source, link.target))
            referring = {to: own for own, to in link.pairs}
            key = next(key for key in (target.key, *target.other_keys) if set(key) == set(referring))
            own = self._columns(referring[column] for column in key)
            title = names.new(f"{source.name}_to_{target.name}")
            yield f"{name(title)} AS {name(source.name)} {own} REFERENCES {name(target.name)} {self._columns(key)}"

    def fields(self, *, are_facts: bool) -> Iterator[str]:
        for key, table in self.model.tables.items():
            for field in table.fields:
                column = field.column
                if field.is_sensitive:
                    self.model.leave_out_sensitive(self.graph.label(column))
                is_hidden = field.is_sensitive and column.id in self.read  # only a fact can be private
                if are_facts if is_hidden else not field.is_sensitive and field.is_fact == are_facts:
                    entry = f"{self._in(key, column.name)} AS {self.writer.name(column.name)}"
                    yield ("PRIVATE " if is_hidden else "") + entry + _about(column.description)

    def metrics(self) -> list[str]:
        entries = []
        for measure in self.model.measures:
            with self.model.trying(f"the metric {measure.title}"):
                entries += self._metric(measure)
                self.read |= {place.column for total in measure.totals for place in total.places}
        return entries

    def _total(self, total: Total) -> str:
        def spell(place: Place) -> str:
            column = self.graph.nodes[place.column]
            return self._in(str(column.parent), column.name)

        self.model.check_joins(total)
        return total.sql(self.writer, spell)

    def _metric(self, measure: Measure) -> list[str]:
        """One of several tables is a derived metric, for which Snowflake aggregates each table apart."""
        parts: list[str] = []

        def of_part(total: Total) -> str:
            part = self._in(total.relation, self.names[total.relation].new(f"{measure.name}_part"))
            parts.append(f"PRIVATE {part} AS {self._total(total)}")
            return f"COALESCE({part}, {empty})" if (empty := total.formula[0].of_no_rows) else part

        relation, *others = measure.relations
        sql = measure.sql(self.writer, of_part if others else self._total)
        name = (self.spanning if others else self.names[relation]).new(measure.name, f"{measure.name}_metric")
        written = self.writer.name(name) if others else self._in(relation, name)
        return [*parts, f"{written} AS {sql}{_about(measure.description, measure.other_names(name))}"]
