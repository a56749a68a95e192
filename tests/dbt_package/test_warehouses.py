"""The SQL for warehouses that no test can reach: it parses, and values come back out of it unchanged."""

import re

import pytest
import sqlglot
import yaml
from sqlglot import exp

from konstruct.engine.sensitive.marks import BUILT_IN_TAGS
from tests.dbt_package import cases
from tests.dbt_package.conftest import ROOT, rendered, vendored

ADAPTERS = ["snowflake", "bigquery", "databricks", "redshift"]
AWKWARD = "o'neil\\'; drop table x; -- \"`\\"


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_everything_parses(consumer, adapter):
    portable = {name: case for name, case in cases.CASES.items() if "''" not in str(case[2].get("filter"))}
    consumer.write({"models/sources.yml": cases.sources("raw", portable), "konstruct-sources.yml": saved_sources()})
    plan, text, name = (
        f"{{{{ konstruct.{call}({AWKWARD!r}) }}}}" for call in ("erasure_sql", "text_literal", "quoted_name")
    )
    found = rendered(consumer, adapter, plan, text, name)
    assert set(portable) < set(found) and "konstruct_laws_ledger" in found
    for sql in found.values():
        assert isinstance(sql, str), sql
        assert not any(isinstance(statement, exp.Command) for statement in sqlglot.parse(sql, adapter))
    assert sqlglot.parse_one(found[text], adapter).name == AWKWARD
    statements = [each for each in sqlglot.parse(found[plan], adapter) if not isinstance(each, exp.Semicolon)]
    assert [type(each) for each in statements] == [exp.Update, *[exp.Delete] * 4]
    assert {literal.name for each in statements for literal in each.find_all(exp.Literal)} == {AWKWARD}
    assert ('"ORDER"' if adapter == "snowflake" else "`ORDER`" if adapter != "redshift" else '"order"') in found[
        "total_odd_names"
    ]


def saved_sources():
    lines = ["format_version: 1", "sources:"]
    for table, (columns, _) in cases.TABLES.items():
        plain = re.findall(r"(?:^|, )([a-z]+) (\w+)", columns)
        lines += [f"  consumer.t.{table}: {{{', '.join(f'{name}: {kind}' for name, kind in plain)}}}"] if plain else []
    return "\n".join(lines)


def test_the_default_way_to_tell_floats_works(repo, warehouse):
    asked = "select " + ", ".join(
        f"{{{{ konstruct.default__float_kind('cast(1 as {kind})') }}}}" for kind in ("int", "decimal(18, 4)", "float8")
    )
    assert warehouse.run(rendered(vendored(repo), warehouse.engine, asked)[asked]) == [(0, 0, 1)]


def test_the_package_knows_the_built_in_marks(repo):
    marked = [{"tags": [tag.replace("*", "email")]} for tag in BUILT_IN_TAGS] + [
        {"config": {"meta": {"Has-PII": "yes"}}}
    ]
    plain = [{"tags": ["daily", "sensitivity: public"]}, {"meta": {"pii": False, "owner": "pii"}}, {}]
    asked = f"{{% for entry in {marked + plain} %}}{{{{ konstruct.is_marked(entry) | int }}}}{{% endfor %}}"
    assert rendered(vendored(repo), "duckdb", asked)[asked] == "1" * len(marked) + "0" * len(plain)


def test_every_public_macro_documents_its_arguments():
    macros = ROOT / "dbt_package/macros"
    documented = {
        entry["name"]: [argument["name"] for argument in entry["arguments"] if argument["description"]]
        for entry in yaml.safe_load((macros / "properties.yml").read_text())["macros"]
    }
    source = "".join(path.read_text() for path in macros.rglob("*.sql"))
    public = re.findall(r"\{% (test|macro) (\w+)\(([^)]*)\) %\}\s*\{\{ return\(adapter.dispatch", source)
    signatures = {
        f"test_{name}" if kind == "test" else name: re.findall(r"(?:^|,)\s*(\w+)", parameters)
        for kind, name, parameters in public
        if kind == "test" or name in ("check_laws", "check_sensitivity", "erasure_plan", "define")
    }
    assert len(signatures) == 10 and documented == signatures
    own = set(re.findall(r"\{% macro (\w+)", source))
    assert not own & set(re.findall(r"(?<![\w.'])(?<!macro )(\w+)\(", source)), "a helper is called without konstruct."
