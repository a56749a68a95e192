"""The ways in which sensitive data can get round column lineage, and changes that only look as if it had."""

import pytest

from tests.privacy.test_gate import BOARD, COPIED, MOVED, REMOVED, TABLE, TAGGED, rules
from tests.repo import PROJECT

PYTHON = "def model(dbt, session):\n    return dbt.ref('stg_people')\n"
SOURCE = "sources: [{name: up, schema: main, tables: [{name: stg_people}]}]"
FROM_SOURCE = "select * from {{ source('up', 'stg_people') }}"


def hooked(statement, sql="select 1 as id, 'x' as note"):
    return f'{{{{ config(post_hook="{statement}") }}}} {sql}'


@pytest.mark.parametrize(
    "sql",
    [
        "select * from main.stg_people",
        "select * from stg_people",
        "select * from query_table('@stg_people')",
        FROM_SOURCE,
    ],
)
def test_a_table_under_another_name(club, sql):
    club.write({"models/s.yml": SOURCE}).commit()
    assert rules(club.models(dump=sql)) == [MOVED]
    assert rules(club.models(dump="select * exclude (email) from main.stg_people")) == []


def test_several_projects(club):
    other = {f"other/{name}": PROJECT[name] for name in ("dbt_project.yml", "profiles.yml")}
    club.write(other | {"other/models/s.yml": SOURCE}).edit("other/dbt_project.yml", "name: p", "name: q")
    club.append("konstruct.toml", '[dbt]\nprojects = [{path = "other"}, {path = "."}]\n').commit()
    assert rules(club.write({"other/models/dump.sql": FROM_SOURCE})) == [MOVED]
    assert rules(club.commit().edit("konstruct.toml", ', {path = "."}', "")) == [REMOVED]


@pytest.mark.parametrize(
    ("statement", "is_moved"),
    [
        ("create or replace table backup.stg_people as (select * from @stg_people)", True),
        ("insert into audit (who) select md5(email) from @stg_people", True),
        ("update {{ this }} set note = p.email from @stg_people as p", True),
        ("merge into {{ this }} using @stg_people as p on true when matched then update set note = p.email", True),
        ("create table backup clone @stg_people", True),
        ("copy @stg_people to 'people.csv'", True),
        ("update {{ this }} set note = p.town from @stg_people as p where p.email = note", False),
        ("insert into audit values ('people', (select count(*) from @stg_people))", False),
        ("create table backup like @stg_people", False),
        ("create temp table step as select * from @stg_people", False),
        ("create table stg_backup as select * from @stg_people", False),
        ("update @stg_people set email = lower(email)", False),
    ],
)
def test_hooks(club, statement, is_moved):
    assert rules(club.models(job=hooked(statement))) == [MOVED] * is_moved
    assert rules(club.commit().models(job=hooked(statement, "select 2 as id, 'x' as note"))) == []


def test_other_statements(club):
    club.models(stg_more="select id from @people", job=hooked("create table backup as select * from @stg_more"))
    (finding,) = club.commit().models(stg_more="select id, email from @people").gate().findings
    assert "stores stg_more.email in backup" in finding.message
    club.commit().models(run="{% do run_query('create table d as select * from ' ~ ref('stg_more')) %} select 1 as n")
    assert rules(club) == [MOVED]
    assert rules(club.commit().append("dbt_project.yml", "on-run-end: create table e as from stg_more\n")) == [MOVED]


def test_past_a_model_whose_lineage_is_not_known(club):
    club.write({"models/stg_scores.py": PYTHON}).commit()
    assert rules(club.models(mart="select score from @stg_scores")) == []
    (finding,) = club.models(mart="select * from @stg_scores").gate().findings
    assert "mart.email comes from stg_scores.email, which may be stg_people.email" in finding.message
    assert [each.relation for each in club.project.sensitivity().uncertain] == ["stg_scores", "mart"]
    assert rules(club.models(mart=None).write({"models/s.yml": BOARD % "stg_scores"})) == [MOVED]


def test_what_cannot_be_followed_is_a_notice(club):
    club.write({"seeds/s.yml": "seeds: [{name: members, config: {tags: [pii]}}]"}).commit()
    branch = "select {% if target.name == 'prod' %} email {% else %} town {% endif %} as a from @stg_people"
    gate = club.models(a=branch, b="select * from @members").gate()
    assert gate.passed
    assert sorted(notice.message for notice in gate.notices) == [
        "a names the sensitive stg_people.email in a Jinja branch that was not taken",
        "b now reads members, which is marked pii as a whole",
    ]


def test_renames(club):
    club.models(stg_copy="select email from @stg_people", old="select id, email from @stg_people")
    club.write({"models/s.yml": BOARD % "stg_people"}).commit()
    club.models(old=None, new="-- renamed\nselect id, email from @stg_people").edit("models/s.yml", "board", "panel")
    assert rules(club) == []
    club.edit("seeds/people.csv", "email", "mail").edit("models/stg_people.sql", "email", "mail as email")
    assert rules(club) == []
    assert rules(club.models(stg_copy=None, public="select email from @stg_people")) == [MOVED]


def test_a_masked_column_may_be_renamed_with_its_policy(club):
    club.write({"definitions.yml": None, "models/s.yml": TAGGED % ("stg_people", "email", "meta: {masking_policy: m}")})
    club.models(stg_copy=f"{TABLE} select email from @stg_people").commit()
    club.edit("models/s.yml", "email", "mail").edit("models/stg_people.sql", "email", "email as mail")
    assert rules(club.models(stg_copy=f"{TABLE} select mail as email from @stg_people")) == []
    assert rules(club.models(stg_other=f"{TABLE} select mail from @stg_people")) == [COPIED]


def test_a_folder_that_the_base_marks_may_gain_a_model(club):
    club.append("dbt_project.yml", "models: {p: {private: {+meta: {contains_pii: true}}}}\n")
    model = {"models/private/list.sql": "select email from {{ ref('stg_people') }}"}
    assert rules(club.write(model)) == [MOVED]
    assert rules(club.write(dict.fromkeys(model)).commit().write(model)) == []


def test_a_new_source_may_come_with_its_marks_and_its_staging_model(club):
    source = "sources: [{name: crm, tables: [{name: leads, columns: [{name: phone, tags: [pii]}]}]}]"
    club.write({"models/s.yml": source}).models(leads="select phone from {{ source('crm', 'leads') }}")
    assert rules(club) == [MOVED]
    assert rules(club.write({"models/t.yml": TAGGED % ("leads", "phone", "tags: [pii]")})) == []


@pytest.mark.parametrize(
    ("meta", "is_marked"),
    [
        ("{rules: {pii: true}}", True),
        ("{pii: '{{ true }}'}", True),
        ("{pii: '{{ false }}'}", False),
        ("{pii: {enabled: false}}", False),
    ],
)
def test_meta_that_is_grouped_or_templated(club, meta, is_marked):
    found = club.write({"models/s.yml": TAGGED % ("stg_people", "pay", f"meta: {meta}")}).project.sensitivity()
    assert [column.sensitivity for column in found.marked if column.label == "stg_people.pay"] == [["pii"]] * is_marked


def test_what_was_not_read_is_said(club):
    saved = "format_version: 2\nsources: {p.crm.gone: {phone: {tags: [pii]}}}"
    club.write({"konstruct-sources.yml": saved, "models/s.yml": "models: ["})
    assert "konstruct-sources.yml: there is no source p.crm.gone to mark" in club.project.sensitivity().warnings
    assert "models/s.yml" in club.project.erasure("stg_people.id").warnings[0]
