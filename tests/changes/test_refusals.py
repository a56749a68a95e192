"""Changes that dbt refuses, and their near neighbours that it accepts."""

import os
import subprocess
import sys

import pytest

from tests.repo import PROJECT, Repo, with_refs

EVERY_CASE = "KONSTRUCT_ALL_REFUSALS" in os.environ
M, YML, MACROS = "models/m.sql", "models/s.yml", "macros/m.sql"
BASE = {M: "select loan_id, fee from @loans"}
NOT_INSTALLED = {"packages.yml": "packages: [{package: dbt-labs/dbt_utils, version: 1.3.0}]"}
POSITIVE = "{% test positive(model, column_name) %}select 1 from {{ model }} where {{ column_name }} < 0{% endtest %}"
KIT = {"packages.yml": "packages: [{local: kit}]", "kit/dbt_project.yml": "name: kit", "kit/macros/t.sql": POSITIVE}
NOOP = "{% macro noop() %}select 1{% endmacro %}"
TYPED = "select cast(loan_id as integer) as loan_id from @loans"
INCREMENTAL = "{{ config(materialized='incremental') }} select days from @loans\n{% if is_incremental() %}where days > (select max(days) from {{ this }}){% endif %}"
SNAPSHOT = (
    "snapshots:\n  - {name: h, relation: \"ref('m')\", config: {unique_key: loan_id, strategy: check, check_cols: all}}"
)
UNIT_TEST = "unit_tests:\n  - {name: u, model: m, given: [{input: \"ref('loans')\", rows: []}], expect: {rows: []}}"
OTHER = {"models/other.sql": "select 1 as x"}


def on_loan_id(tests):
    return {YML: f"models:\n  - name: m\n    columns:\n      - {{name: loan_id, data_tests: {tests}}}"}


def hooked(hook):
    return {M: f'\n{{{{ config(materialized="table", post_hook="{hook}") }}}} {BASE[M]}'}


def project(text):
    return {"dbt_project.yml": PROJECT["dbt_project.yml"] + text}


def contract(columns="[{name: loan_id, data_type: integer}]", config="materialized: table", rest=""):
    return {
        YML: f"models:\n  - name: m\n    config: {{contract: {{enforced: true}}, {config}}}\n    columns: {columns}\n    {rest}"
    }


# Files at the base, the files that the change writes, and the place and words of its one finding.
REFUSED = {
    "renamed CTE": ({M: "with a as (select fee from @loans)\nselect fee\nfrom a"}, {M: "with b as (select fee as a from @loans)\nselect 1 as fee\nfrom a"}, f"{M}:3", "no longer a CTE"),
    "deleted CTE": ({M: "with a as (select 1 as x) select x from a"}, {M: "select x from a"}, f"{M}:1", "no longer a CTE"),
    "misspelt CTE": ({}, {M: "with charged as (select fee from @loans) select fee from chagred"}, f"{M}:1", "not a CTE"),
    "misspelt test": ({}, on_loan_id("[not_nul]"), f"{YML}:4", "no test 'not_nul'"),
    "deleted test": (on_loan_id("[positive]") | {MACROS: POSITIVE}, {MACROS: None}, f"{YML}:4", "no test 'positive'"),
    "a package's test by its bare name": (KIT, on_loan_id("[positive]"), f"{YML}:4", "no test 'positive'"),
    "test's SQL": (on_loan_id("[positive]") | {MACROS: POSITIVE}, {MACROS: POSITIVE.replace("< 0", "< (0")}, f"{YML}:4", "does not parse"),
    "test's helper": (on_loan_id("[positive]") | {MACROS: POSITIVE.replace("< 0", "< ({{ noop() }})"), "macros/n.sql": NOOP}, {"macros/n.sql": None}, f"{MACROS}:1", "'noop' is undefined"),
    "unknown argument": ({}, on_loan_id("[{accepted_values: {arguments: {valus: [1]}}}]"), f"{YML}:4", "valus"),
    "missing argument": ({}, on_loan_id("[accepted_values]"), f"{YML}:4", "needs the argument 'values'"),
    "test's var": (project("vars: {ids: [1, 2]}") | on_loan_id("[{accepted_values: {arguments: {values: \"{{ var('ids') }}\"}}}]"), project(""), f"{YML}:4", "'ids' is not set"),
    "test twice": ({}, on_loan_id("[unique, unique]"), f"{YML}:4", "declared twice"),
    "semicolon": ({}, {M: "select 1\nas x; -- done\n"}, f"{M}:2", "semicolon"),
    "semicolon in a test": ({}, {"tests/t.sql": "select 1 where false;"}, "tests/t.sql:1", "semicolon"),
    "unused macro": ({}, {MACROS: NOOP + "\n{% macro z() %}\n{{ a b }}{% endmacro %}"}, f"{MACROS}:3", "does not parse"),
    "macro twice": ({MACROS: NOOP}, {"macros/a.sql": NOOP}, "macros/a.sql:1", "also defined"),
    "hook's macro": (hooked("{{ noop() }}") | {MACROS: NOOP}, {MACROS: None}, f"{M}:2", "'noop' is undefined"),
    "hook's var": (hooked("select {{ var('n') }}") | project("vars: {n: 1}"), project(""), f"{M}:2", "'n' is not set"),
    "hook's ref": (hooked("select 1 from @other") | OTHER, {"models/other.sql": None}, f"{M}:2", "reads other"),
    "hook's column": (hooked("delete from {{ this }} where fee < 0"), {M: hooked("delete from {{ this }} where fee < 0")[M].replace(", fee", "")}, f"{M}:2", "column fee"),
    "on-run-end's macro": (project("on-run-end: ['{{ noop() }}']") | {MACROS: NOOP}, {MACROS: None}, "dbt_project.yml:3", "'noop' is undefined"),
    "docs block": ({YML: "models:\n  - {name: m, description: \"{{ doc('d') }}\"}", "models/d.md": "{% docs d %}x{% enddocs %}"}, {"models/d.md": None}, f"{YML}:2", "docs block d"),
    "analysis's ref": (OTHER | {"analyses/a.sql": "select *\nfrom @other"}, {"models/other.sql": None}, "analyses/a.sql:2", "reads other"),
    "semantic model's ref": (OTHER | {YML: "semantic_models:\n  - {name: s, model: \"ref('other')\", entities: [{name: x, type: primary}]}"}, {"models/other.sql": None}, f"{YML}:2", "reads other"),
    "contract's type": (contract() | {M: TYPED}, {M: TYPED.replace("integer", "varchar")}, f"{YML}:4", "is integer, but"),
    "contract's type, from a seed": (contract() | {M: "select loan_id from @loans"}, project("seeds: {p: {loans: {+column_types: {loan_id: varchar}}}}"), f"{YML}:4", "is integer, but"),
    "contract without a type": (contract() | {M: TYPED}, contract("[{name: loan_id}]"), f"{YML}:4", "no data_type"),
    "contract without columns": ({}, {M: "{{ config(contract={'enforced': true}) }} select 1 as x"}, f"{M}:1", "lists no column"),
    "contract's constraint": (contract() | {M: TYPED}, contract(rest="constraints: [{type: primary_key, columns: [id]}]"), f"{YML}:5", "column id"),
    "incremental contract": (contract() | {M: TYPED}, contract(config="materialized: incremental"), f"{YML}:2", "on_schema_change"),
    "described twice": ({YML: "models: [{name: m}]"}, {"models/a.yml": "models: [{name: m}]"}, f"{YML}:1", "models/a.yml"),
    "one alias": ({}, {"models/other.sql": "{{ config(alias='m') }} select 1 as x"}, "models/other.sql:1", "both built as"),
    "a seed and a model": ({}, {"seeds/m.csv": "x\n1\n"}, "seeds/m.csv:1", "both built as"),
    "private model": ({"models/other.sql": "select fee\nfrom @m"}, {YML: "groups: [{name: g, owner: {name: o}}]\nmodels: [{name: m, access: private, group: g}]"}, "models/other.sql:2", "private"),
    "misspelt materialization": ({}, project("models:\n  +materialized: tabel"), "dbt_project.yml:4", "'tabel'"),
    "removed materialization": ({M: "{{ config(materialized='own') }} select 1", MACROS: "{% materialization own, default %}{% call statement('main') %}select 1{% endcall %}{{ return({'relations': []}) }}{% endmaterialization %}"}, {MACROS: None}, f"{M}:1", "'own'"),
    "snapshot without a key": ({"snapshots/h.yml": SNAPSHOT}, {"snapshots/h.yml": SNAPSHOT.replace("unique_key: loan_id, ", "")}, "snapshots/h.yml:2", "no unique_key"),
    "source's var": ({}, {YML: "sources: [{name: raw, schema: \"{{ var('s') }}\", tables: [{name: t}]}]"}, f"{YML}:1", "'s' is not set"),
    "tests that are no list": ({}, on_loan_id("not_null"), f"{YML}:4", "should be a list"),
    "arguments beside a test": ({}, on_loan_id("[{unique: , config: {}}]"), f"{YML}:4", "indented under"),
    "long row": ({}, {"seeds/members.csv": "member_id,town\n1,Ash\n2,Oak,Elm\n"}, "seeds/members.csv:3", "3 values"),
    "unit test's input": ({YML: UNIT_TEST}, {M: "select loan_id, fee from @loans, @members"}, f"{YML}:2", "no rows for members"),
    "hidden ref": ({}, {M: "select 1 as x\n{% if execute %} from @loans {% endif %}"}, f"{M}:2", "does not see"),
    "own column on later runs": ({M: INCREMENTAL}, {M: INCREMENTAL.replace("select days", "select days as d")}, f"{M}:2", "own column days"),
}  # fmt: skip

ACCEPTED = {
    "a table of the warehouse": ({}, {M: "with schemas as (select * from pg_tables) select * from schemas"}),
    "a CTE named after its table": ({}, {M: "with pg_table as (select * from pg_tables) select * from pg_table"}),
    "a semicolon in a string or comment": ({}, {M: "select ';' as x -- one;"}),
    "a package's test": (KIT, on_loan_id("[kit.positive]")),
    "one test with two filters": ({}, on_loan_id("[unique, {unique: {name: u, config: {where: fee > 0}}}]")),
    "a quoted delimiter": ({}, {"seeds/members.csv": 'member_id,town\n1,"Ash, Elm"\n'}),
    "a ref that is declared": ({}, {M: "-- depends_on: @loans\nselect 1 as x {% if execute %} from @loans {% endif %}"}),
    "a ref that a hook declares": ({}, {M: "{{ config(pre_hook=\"select 1 from @loans\") }} select 1 as x {% if execute %} from @loans {% endif %}"}),
    "a reader in the group": ({"models/other.sql": "{{ config(group='g') }} select fee from @m", "models/g.yml": "groups: [{name: g, owner: {name: o}}]"}, {YML: "models: [{name: m, access: private, group: g}]"}),
    "one alias in two schemas": ({}, {"models/other.sql": "{{ config(alias='m', schema='s') }} select 1 as x"}),
    "another name for a type": (contract() | {M: TYPED}, {M: TYPED.replace("integer", "int4")}),
    "the docs of a missing model": ({}, {YML: "models: [{name: none, description: \"{{ doc('d') }}\"}]"}),
    "a hook on a column that it adds": ({}, hooked("alter table {{ this }} add column n int; update {{ this }} set n = 1")),
    "a disabled analysis": (OTHER | {"analyses/a.sql": "{{ config(enabled=false) }} select * from @other"}, {"models/other.sql": None}),
}  # fmt: skip


def write(repo, *layers):
    for files in layers:
        repo.write({path: text and with_refs(text) for path, text in files.items()})
    return repo


@pytest.mark.parametrize("title", REFUSED)
def test_what_dbt_refuses_is_one_finding(repo, title):
    before, after, place, words = REFUSED[title]
    (finding,) = write(write(repo, BASE, before).commit(), after).gate().findings
    assert (finding.rule, f"{finding.path}:{finding.line}") == ("breaking", place)
    assert words in finding.message and finding.fix

    repo.commit()
    for path in repo.git("ls-files", "*.sql", "*.yml").split():
        repo.append(path, "\n")
    assert repo.write({"seeds/unrelated.csv": "x\n1\n"}).gate().findings == [], "it is no longer this change's fault"


@pytest.mark.parametrize("title", ACCEPTED)
def test_what_dbt_accepts_is_silent(repo, title):
    before, after = ACCEPTED[title]
    gate = write(write(repo, BASE, before).commit(), after).gate()
    assert (gate.findings, gate.notices) == ([], [])


# Built twice, so that an incremental model's second run counts.
_BUILD_EACH = """
import os, sys
from dbt.cli.main import dbtRunner
for folder in sys.argv[1:]:
    os.chdir(folder)
    os.environ["DATABASE"] = os.path.join(folder, "p.duckdb")
    steps = ["deps"] * os.path.exists("packages.yml") + ["build"] * (1 + ("is_incremental" in open("models/m.sql").read()))
    options = ["--log-level", "none", "--log-level-file", "none", "--no-send-anonymous-usage-stats"]
    print(all(dbtRunner().invoke([step, *options]).success for step in steps))
"""
_SAMPLE = ("semicolon in a test", "own column on later runs", "a ref that a hook declares")


def test_dbt_agrees(tmp_path):
    """A sample, as each takes seconds. Set KONSTRUCT_ALL_REFUSALS to build them all."""
    cases = {title: case[:2] for title, case in (REFUSED | ACCEPTED).items() if EVERY_CASE or title in _SAMPLE}
    profile = {"profiles.yml": PROJECT["profiles.yml"].replace("p.duckdb", "\"{{ env_var('DATABASE') }}\"")}
    repos = [write(Repo(tmp_path / str(n)), PROJECT, profile, BASE, *case) for n, case in enumerate(cases.values())]
    command = [sys.executable, "-c", _BUILD_EACH, *(str(repo.root) for repo in repos)]
    built = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert dict(zip(cases, built, strict=True)) == {title: str(title in ACCEPTED) for title in cases}


@pytest.mark.parametrize(
    "after",
    [
        on_loan_id("[dbt_utils.at_least_one]"),
        hooked("{{ dbt_utils.log_info('built') }}"),
        {YML: "models: [{name: m, description: \"{{ doc('of_a_package') }}\"}]"},
        {"analyses/a.sql": "select * from @of_a_package"},
    ],
)
def test_a_package_that_is_not_installed_explains_a_name(repo, after):
    gate = write(write(repo, BASE, NOT_INSTALLED).commit(), after).gate()
    assert (gate.findings, gate.notices) == ([], [])
    assert not write(repo, on_loan_id("[not_nul]")).gate().passed


@pytest.mark.parametrize(
    "after",
    [
        on_loan_id("[positive]") | {MACROS: POSITIVE.replace("< 0", "is wholly unlike 0")},
        hooked("{{ set_query_tag() }}"),
        hooked("select {{ var('given_at_run_time') }}"),
    ],
)
def test_a_test_or_hook_that_dbt_may_well_run_is_a_notice(repo, after):
    gate = write(write(repo, BASE).commit(), after).gate()
    assert gate.passed and len(gate.notices) == 1


def test_a_semicolon_is_allowed_where_the_adapter_adds_no_brackets(repo):
    write(repo, BASE, {"konstruct.toml": '[dbt]\nadapter = "databricks"'}).commit()
    assert repo.append(M, ";").gate().passed


def test_a_sources_documented_type_does_not_break_a_contract(repo):
    source = "sources: [{name: raw, tables: [{name: t, columns: [{name: loan_id, data_type: text}]}]}]"
    write(repo, {"models/raw.yml": source, M: "select loan_id from {{ source('raw', 't') }}"}).commit()
    assert write(repo, contract()).gate().passed
