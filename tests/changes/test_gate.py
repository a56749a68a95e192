import pytest

BASE = {
    "stg": "select loan_id, member_id, fee, days from @loans",
    "carried": "select * from @stg",
}
SOURCES = "sources:\n  - name: raw\n    tables: [{name: visits}]\n"
VISITS = "{{ source('raw', 'visits') }}"


def column_tests(test):
    return {
        "models/s.yml": f"models:\n  - name: carried\n    columns:\n      - name: loan_id\n        data_tests: [{test}]\n"
    }


READERS = {
    "select": {"models/r.sql": "select fee from {{ ref('carried') }}"},
    "join": {"models/r.sql": "select town from {{ ref('carried') }} c join {{ ref('members') }} m on c.fee = m.member_id"},
    "filter": {"models/r.sql": "select days from {{ ref('carried') }} where fee > 0"},
    "unread cte column": {"models/r.sql": "with s as (select days, fee from {{ ref('carried') }}) select days from s"},
    "incremental branch": {"models/r.sql": "{{ config(materialized='incremental') }} select days from {{ ref('stg') }} {% if is_incremental() %} where fee > 0 {% endif %}"},
    "unique key": {"models/r.sql": "{{ config(materialized='incremental', unique_key='fee') }} select * from {{ ref('stg') }}"},
    "template's query": {"models/r.sql": "{% do run_query('select max(fee) from ' ~ ref('stg')) %} select 1 as x"},
    "singular test": {"tests/r.sql": "select 1 from {{ ref('carried') }} where fee < 0"},
    "generic test": {"models/s.yml": "models:\n  - name: carried\n    columns:\n      - {name: fee, tests: [not_null]}\n"},
    "test's where": column_tests("{unique: {config: {where: fee > 0}}}"),
    "relationship": column_tests("{relationships: {to: \"ref('stg')\", field: fee}}"),
    "custom test": column_tests("{above: {arguments: {other: fee}}}")
    | {"macros/t.sql": "{% test above(model, column_name, other) %}select 1 from {{ model }} where {{ column_name }} < {{ other }}{% endtest %}"},
    "unit test": {"models/u.yml": "unit_tests:\n  - {name: u, model: carried, given: [], expect: {rows: [{fee: 1}]}}\n"},
    "contract": {"models/s.yml": "models:\n  - name: carried\n    config: {contract: {enforced: true}}\n    columns: [{name: loan_id}, {name: member_id}, {name: fee}, {name: days}]\n"},
    "snapshot": {"snapshots/h.yml": "snapshots:\n  - {name: h, relation: \"ref('stg')\", config: {unique_key: loan_id, strategy: check, check_cols: [fee]}}\n"},
}  # fmt: skip


@pytest.mark.parametrize("reader", READERS)
def test_a_removed_column_that_is_still_read(repo, reader):
    assert repo.models(**BASE).write(READERS[reader]).commit().graph().warnings == []
    (finding,) = repo.edit("models/stg.sql", "fee, ", "").gate().findings
    assert finding.rule == "breaking" and "fee" in finding.message
    assert finding.path in READERS[reader] and finding.line and finding.fix


def test_a_finding_has_the_readers_line_and_the_likely_rename(repo):
    reader = "{# a comment\nof two lines #}\nselect\n{% for n in [1, 2, 3] %}\n  {{ n }} as fee_{{ n }},\n{% endfor %}\n  fee\nfrom @carried"
    repo.models(**BASE, r=reader).commit()
    (finding,) = repo.edit("models/stg.sql", "fee,", "fee as charge,").gate().findings
    assert (finding.path, finding.line) == ("models/r.sql", 7)
    assert finding.fix == "Keep fee in models/stg.sql, or read charge here instead."


# Models at the base, the models that the change writes, and words of the one finding.
BREAKS = {
    "deleted model": ({}, {"stg": None}, "reads the model stg, which does not exist"),
    "disabled model": ({}, {"stg": "{{ config(enabled=false) }} select 1"}, "which is disabled"),
    "unknown source": ({}, {"r": "select * from {{ source('raw', 'vists') }}"}, "reads the source raw.vists"),
    "column that never was": ({}, {"r": "select cost from @stg"}, "cost, which is not in stg"),
    "ambiguous name": ({"r": "select town from @stg, @members"}, {"stg": "select 1 as town"}, "town is ambiguous"),
    "union's width": ({"r": "select * from @stg union all select * from @loans"}, {"stg": "select *, 1 as x from @loans"}, "out of step"),
    "union's order": ({"r": "select * from @stg union all select * from @loans"}, {"stg": "select loan_id, member_id, days, fee from @loans"}, "out of step"),
    "cycle": ({}, {"stg": "select 1 as x from @carried"}, "depend on each other"),
    "two models of one name": ({}, {"copy/stg": "select 1 as x"}, "also defined"),
    "computed column beside a star": (
        {"v": f"select *, 1 as one from {VISITS}", "w": "select * from @v", "r": "select one, other from @w"},
        {"v": f"select * from {VISITS}"},
        "reads the column one",
    ),
    "column excluded from a star": (
        {"v": f"select * from {VISITS}", "r": "select door from @v"},
        {"v": f"select * exclude (door) from {VISITS}"},
        "reads the column door",
    ),
    "star narrowed to a list": (
        {"v": f"select * from {VISITS}", "r": "select door from @v"},
        {"v": f"select seen from {VISITS}"},
        "reads the column door",
    ),
}  # fmt: skip


@pytest.mark.parametrize("title", BREAKS)
def test_breaking(repo, title):
    before, after, words = BREAKS[title]
    (finding,) = repo.models(**BASE, **before).write({"models/s.yml": SOURCES}).commit().models(**after).gate().findings
    assert finding.rule == "breaking" and words in finding.message


def test_an_exposure_or_a_contract_can_break(shop):
    (finding,) = shop.edit("models/marts/customer_ltv.sql", "customer_id,", "customer_id, 1 as extra,").gate().findings
    assert "contract does not list" in finding.message
    findings = shop.write({"models/marts/customer_ltv.sql": None}).gate().findings
    (finding,) = (finding for finding in findings if finding.rule == "breaking")
    assert "exposure customer_dashboard" in finding.message


def test_what_was_already_broken_is_not_this_changes_fault(repo):
    repo.models(**BASE, old="select cost from @stg", unread="select (").commit()
    gate = (
        repo.models(old=None, renamed="select cost from @stg").edit("models/stg.sql", "days", "days + 1 as days").gate()
    )
    assert (gate.findings, gate.notices) == ([], [])
    assert len(repo.models(renamed="select cost, price from @stg").gate().findings) == 2


def test_a_column_and_a_model_may_go_with_their_readers(repo):
    repo.models(**BASE).write(READERS["generic test"]).commit()
    assert repo.edit("models/stg.sql", "fee, ", "").models(carried=None).gate().passed


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({"models/stg.sql": "select (fee from x"}, "models/stg.sql"),
        ({"macros/m.sql": "{% macro one() %}{{ 1 + }}{% endmacro %}"}, "macros/m.sql"),
        ({"models/s.yml": "sources: ["}, "models/s.yml"),
        ({"dbt_project.yml": "name: ["}, "dbt_project.yml"),
    ],
)
def test_what_can_no_longer_be_read_fails_once(repo, files, path):
    repo.models(**BASE, a="select {{ one() }} as x", b=f"select {{{{ one() }}}} as x from {VISITS}")
    repo.write({"macros/m.sql": "{% macro one() %}1{% endmacro %}", "models/s.yml": SOURCES}).commit()
    assert [(finding.rule, finding.path) for finding in repo.write(files).gate().findings] == [("unanalysed", path)]


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("models/m.py", "def model(dbt, session): return 1", "def model(dbt, session): return 2"),
        ("models/m.sql", "select ((", "select ((("),
        (
            "models/m.sql",
            "select {{ run_query('select 1')[0][0] }} as x",
            "select {{ run_query('select 2')[0][0] }} as x",
        ),
        ("models/m.sql", "{{ config(enabled=false) }} select 1", "{{ config(enabled=false) }} select 2"),
    ],
)
def test_a_change_that_cannot_be_checked_is_a_notice_and_fails_when_strict(repo, path, before, after):
    gate = repo.write({path: before}).commit().write({path: after}).gate()
    assert gate.passed and [notice.path for notice in gate.notices] == [path] and "notice" in str(gate)
    assert repo.cli("gate", "--strict").exit_code == 1


def test_a_waiver_lets_one_finding_through_once(repo):
    repo.models(**BASE, a="select fee from @stg", b="select days from @stg").commit()
    first, second = repo.models(stg="select loan_id from @loans").gate().findings
    waiver = f'[[waivers]]\nfingerprint = "{first.fingerprint}"\nreason = "Dropped next week"\n'
    gate = repo.write({"konstruct.toml": waiver}).gate()
    assert (gate.findings, [waived.finding for waived in gate.waived]) == ([second], [first])
    assert "1 waived" in gate.summary() and "Dropped next week" in gate.markdown()

    repo.git("add", "models")
    assert len(repo.gate(staged=True).findings) == 2, "a waiver that is not staged is not part of the commit"

    repo.models(**BASE).commit().models(stg="select loan_id from @loans")
    assert len(repo.gate().findings) == 2


def test_the_output_always_ends_with_the_coverage(shop):
    assert str(shop.gate()).splitlines()[-1] == "Covered 6 of 6 models: 6 exact, 0 partial, 0 opaque."
    done = shop.write({"models/marts/orders.sql": "select ("}).cli("gate")
    assert done.exit_code == 1 and done.stdout.splitlines()[-1].startswith("Covered 5 of 6 models")


def test_from_python_the_gate_also_updates_the_graph(shop):
    assert shop.project.gate().passed and shop.project.has_graph()


def test_a_column_that_is_now_named_after_data_is_not_called_removed(repo):
    towns = "{% set towns = run_query('select town from x').columns[0].values() %}"
    repo.models(
        counts=towns + "select {{ towns | length }} as towns, count(town) as count_oak from @members",
        report="select count_oak from @counts",
    ).commit()
    pivot = "select {% for town in towns %} count(*) as count_{{ town }}, {% endfor %} 1 as towns from @members"
    assert repo.models(counts=towns + pivot).gate().passed
    assert not repo.models(counts=towns + pivot.replace("count_", "total_")).gate().passed


def test_a_column_may_go_to_a_new_pivot_but_not_to_one_that_was_there_beside_it(repo):
    pivot = "select {% for town in run_query('select 1') %} count(*) as count_{{ town }}, {% endfor %} 1 as one"
    repo.models(
        counts=f"{pivot}, max(town) as count_oak from @members", report="select count_oak from @counts"
    ).commit()
    assert not repo.models(counts=f"{pivot} from @members").gate().passed
    assert repo.models(counts=f"{pivot.replace('count(*)', 'sum(member_id)')} from @members").gate().passed


def test_a_model_that_is_read_only_in_part_can_still_be_reformatted_in_silence(repo):
    sql = "{% set n = run_query('select 1').rows | length %}\nselect fee * {{ n }} as fee from @loans"
    repo.models(m=sql).project.lock(["m.fee"])
    repo.commit().models(m=sql.replace("select fee", "-- Fees.\nSELECT\n  fee").replace("{{ n }}", "{{n}}{# a note #}"))
    assert repo.gate(strict=True).passed and repo.project.check_lock().passed
    assert repo.models(m=sql.replace("select 1", "select 2")).gate().notices and not repo.project.check_lock().passed


def test_a_break_in_a_shared_package_names_the_project_that_it_breaks_in(repo):
    repo.write({"dbt_project.yml": None, "kit/dbt_project.yml": "name: kit\n"})
    repo.write({"kit/models/report.sql": "select a from {{ ref('given') }}"})
    for name, columns in (("wide", "1 as a, 2 as b"), ("narrow", "1 as a")):
        repo.write({f"{name}/dbt_project.yml": f"name: {name}\n", f"{name}/models/given.sql": f"select {columns}"})
        repo.write({f"{name}/packages.yml": "packages: [{local: ../kit}]"})
    (finding,) = repo.commit().edit("kit/models/report.sql", "select a", "select a, b").gate().findings
    assert finding.message.endswith("(when built by the project in narrow)")
