"""`sensitivity`: what marks a column, and where its data goes."""

import pytest

from konstruct import QueryError
from konstruct.analysis.sensitivity import Settings
from konstruct.core.errors import FormatError
from konstruct.engine.config import ConfigError
from konstruct.engine.edition import open_edition
from konstruct.engine.sensitive.hiding import hiding_of
from konstruct.engine.workspace import open_workspace

SOURCE = "sources: [{name: crm, tables: [{name: leads, columns: [{name: phone, tags: [pii]}]}]}]"
LEADS = "{{ source('crm', 'leads') }}"
SAVED = """\
format_version: 2
sources:
  p.crm.leads:
    id: integer
    phone: {type: text, masking_policy: hide_phone}
    born: {type: date, tags: {GOVERNANCE.TAGS.PRIVACY_CATEGORY: QUASI_IDENTIFIER}}
    team: {type: text, tags: [cost_centre]}
"""


def found(repo):
    return {column.label: column.transform for column in repo.project.sensitivity().columns}


def test_a_mark_follows_lineage(club):
    club.models(
        a="select email as contact, md5(email) as token, upper(email) as loud, town from @stg_people",
        b="select contact, left(token, 4) as bucket, token || loud as mixed from @a",
    )
    result = club.project.sensitivity()
    assert found(club) == {
        "stg_people.email": "marked",
        **{"a.contact": "direct", "a.token": "pseudonymised", "a.loud": "transformed"},
        **{"b.contact": "direct", "b.bucket": "pseudonymised", "b.mixed": "transformed"},
    }
    mixed = result.column("B.MIXED")
    assert (mixed.path, mixed.sources) == (["stg_people.email", "a.loud", "b.mixed"], ["stg_people.email"])
    assert [(c.label, c.held) for c in result.marked] == [("stg_people.email", "the term 'Email'")]
    assert len(result.unheld) == 6
    assert [column.label for column in result.originals] == ["people.email"]
    (token,) = club.graph().resolve("a.token")
    assert (token.attrs["sensitivity"], token.attrs["sensitive_as"]) == (["personal"], "pseudonymised")
    assert "6 columns not marked to hold it" in club.cli("sensitivity").stdout
    assert club.json("sensitivity")["columns"][0]["marks"] == [{"sensitivity": "personal", "by": "the term 'Email'"}]


@pytest.mark.parametrize(
    ("labels", "kinds"),
    [
        ("tags: [PII]", ["pii"]),
        ("tags: pii", ["pii"]),
        ("config: {tags: ['sensitivity: health']}", ["health"]),
        ("meta: {contains_pii: yes}", ["pii"]),
        ("config: {meta: {sensitivity: [financial, personal]}}", ["financial", "personal"]),
        ("meta: {konstruct: {sensitivity: financial}}", ["financial"]),
        ("meta: {masking_policy: hide}", ["masked"]),
        ("policy_tags: [projects/p/taxonomies/1]", ["masked"]),
        ("tags: [hr_only]", ["hr_only"]),
        ("meta: {pii: false, sensitivity: public, classification: Non-Sensitive, phi: null}", None),
        ("tags: [no_pii, pii_free, daily]", None),
    ],
)
def test_dbt_marks(club, labels, kinds):
    club.append("konstruct.toml", 'tags = "HR_*"\n')
    club.write({"models/s.yml": f"models:\n  - name: stg_people\n    columns:\n      - name: PAY\n        {labels}\n"})
    for _ in ("cold", "warm"):
        column = club.project.sensitivity().column("stg_people.pay")
        assert (column and column.sensitivity) == kinds


def test_stars_over_unknown_columns_carry_it(repo):
    repo.write({"models/s.yml": SOURCE.replace("{name: phone, tags: [pii]}", "{name: id}")})
    repo.write(
        {"definitions.yml": "terms: [{name: Phone, definition: d, sensitivity: personal, columns: [crm.leads.phone]}]"}
    )
    repo.models(
        whole=f"select * from {LEADS}",
        again="select * from @whole union all select * from @whole",
        without="select * exclude (phone) from @again",
        hashed="select * replace (md5(phone) as phone) from @again",
        renamed="select * rename (phone as tel) from @again",
        packed="select struct_pack(*columns(*)) as everything from @again",
        row="select to_json(w) as everything from @whole w",
        counted="select count(*) as n from @whole",
    )
    assert found(repo) == {
        **{"crm.leads.phone": "marked", "whole.phone": "direct", "again.phone": "direct"},
        **{"hashed.phone": "pseudonymised", "renamed.tel": "direct", "packed.everything": "transformed"},
    }
    assert [(u.relation, u.source) for u in repo.project.sensitivity().uncertain] == [("row", "whole")]


def test_filters_sanitisers_and_unknowns_are_listed_apart(club):
    club.append("konstruct.toml", 'sanitisers = ["tokenise"]\nk = 5\n')
    club.models(
        filtered="select id from @stg_people where email like '%.org'",
        tokens="select tokenise(email) as token from @stg_people",
        counts="select town, count(email) as n from @stg_people group by 1 having count(distinct id) >= 5",
        broken="select from from @stg_people",
        unrelated="select from from @towns",
    )
    club.write({"models/scores.py": "def model(dbt, session):\n    return dbt.ref('stg_people')\n"})
    result = club.project.sensitivity()
    assert [column.label for column in result.columns] == ["stg_people.email"]
    assert [(r.relation, r.column, r.sensitivity) for r in result.references] == [
        ("filtered", "stg_people.email", ["personal"])
    ]
    assert {s.column: s.by for s in result.sanitised} == {
        "tokens.token": "a sanitiser (TOKENISE)",
        "counts.n": "COUNT over groups of at least 5 distinct keys",
    }
    assert {u.relation for u in result.uncertain} == {"broken", "scores"}


def test_incremental_runs_and_snapshots(club):
    club.models(
        log="""{{ config(materialized='incremental') }}
        select id, email, {% if is_incremental() %} (select max(email) from {{ this }}) {% else %} '' {% endif %} as last
        from @stg_people"""
    )
    config = "{{ config(unique_key='id', strategy='check', check_cols=['email']) }}"
    club.write(
        {"snapshots/h.sql": f"{{% snapshot h %}}{config} select * from {{{{ ref('stg_people') }}}}{{% endsnapshot %}}"}
    )
    assert found(club) == {
        **{"stg_people.email": "marked", "log.email": "direct", "log.last": "transformed"},
        **{"h.email": "direct", "h.dbt_scd_id": "pseudonymised"},
    }


def test_the_warehouses_tags_and_policies(repo):
    repo.write({"models/s.yml": "sources: [{name: crm, tables: [{name: leads}]}]", "konstruct-sources.yml": SAVED})
    table = "{{ config(materialized='table') }}"
    repo.models(
        seen=f"select * from {LEADS}",
        stored=f"{table} select upper(phone) as tel, md5(phone) as token, phone is null as silent from @seen",
    )
    result = repo.project.sensitivity()
    assert [(c.label, c.sensitivity, c.masking_policy) for c in result.marked] == [
        ("crm.leads.phone", ["masked"], "hide_phone"),
        ("crm.leads.born", ["quasi_identifier"], None),
    ]
    assert [(c.column, c.source, c.policy) for c in result.unmasked] == [
        ("stored.tel", "crm.leads.phone", "hide_phone")
    ]
    with pytest.raises(FormatError, match="phone has the key 'mask'"):
        repo.edit("konstruct-sources.yml", "masking_policy", "mask").project.sensitivity()


def test_saving_the_sources_again_keeps_their_labels(repo):
    catalog = '{"metadata": {}, "nodes": {}, "sources": {"source.p.crm.leads": {"columns": {"phone": {"name": "phone", "type": "VARCHAR", "index": 1}}}}}'
    repo.write({"models/s.yml": "sources: [{name: crm, tables: [{name: leads}]}]", "konstruct-sources.yml": SAVED})
    manifest = '{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "adapter_type": "duckdb"}}'
    repo.write({"target/manifest.json": manifest, "target/catalog.json": catalog}).project.build(save_sources=True)
    assert "born" not in (repo.root / "konstruct-sources.yml").read_text()
    assert [column.masking_policy for column in repo.project.sensitivity().marked] == ["hide_phone"]


def test_what_holds(club):
    club.models(**dict.fromkeys(["by_term", "by_meta", "by_name", "bare"], "select email from @stg_people"))
    club.models(passing="{{ config(materialized='ephemeral') }} select email from @stg_people")
    club.edit("konstruct.toml", '"stg_*"', '"stg_*", "MAIN.by_name", "letters"')
    club.edit("definitions.yml", "[stg_people.email]", "[stg_people.email, by_term]")
    exposures = ", ".join(
        f"{{name: {n}, depends_on: [ref('{m}')]}}"
        for n, m in (("letters", "bare"), ("board", "bare"), ("map", "towns"))
    )
    club.write({"models/s.yml": f"models: [{{name: by_meta, meta: {{contains_pii: true}}}}]\nexposures: [{exposures}]"})
    result = club.project.sensitivity()
    assert [column.label for column in result.unheld] == ["bare.email"]
    assert [(e.exposure, e.columns) for e in result.unheld_exposures] == [("board", ["bare.email"])]
    assert len(result.exposures) == 2


def test_one_subject(club):
    club.models(a="select email, lower(email) as plain from @stg_people")
    assert [column.label for column in club.project.sensitivity("a").columns] == ["a.email", "a.plain"]
    assert [column.label for column in club.project.sensitivity("a.plain").columns] == ["a.plain"]
    assert club.project.sensitivity("towns").summary() == "towns holds no marked data."
    with pytest.raises(QueryError, match="Did you mean towns"):
        club.project.sensitivity("townz")


def test_a_mark_that_lands_on_nothing_is_said(club):
    club.edit("definitions.yml", "stg_people.email", "stg_people.mail")
    club.write(
        {
            "models/s.yml": "models: [{name: towns, columns: [{name: tel, tags: [pii]}]}]\nseeds: [{name: loans, config: {tags: [pii]}}]"
        }
    )
    said = " ".join(club.project.sensitivity().warnings)
    assert "stg_people.mail" in said and "towns has no column tel" in said and "loans is marked by the tag pii" in said


def test_settings():
    loose = Settings.read({"holders": ["a", "b"], "sanitisers": ["f"], "tags": ["x"], "k": 3})
    assert loose.strictest(Settings.read({"holders": "a", "tags": ["y"]})) == Settings(("a",), (), ("x", "y"), 10)
    assert Settings.read(None).to_dict() == {"holders": [], "sanitisers": [], "tags": [], "k": 10}
    for table in ({"k": 1}, {"k": "ten"}, {"k": True}, {"holders": [1]}, {"sanitizers": []}, "stg_*"):
        with pytest.raises(ConfigError, match="sensitivity"):
            Settings.read(table)


def test_what_is_hidden(club):
    club.models(
        stg_people="select id, email ->> 'address' as email, email ->> 'kind' as kind, town from @people",
        archive="select email as document from @people",
        later="select 1 as x from @scores",
    )
    club.write({"models/scores.py": "def model(dbt, session):\n    return dbt.ref('stg_people')\n"})
    with open_edition(open_workspace(club.root)) as edition:
        hiding = hiding_of(edition)
    assert hiding.columns == {
        ("model.p.stg_people", "email"),
        ("seed.p.people", "email"),
        ("model.p.archive", "document"),
    }
    assert hiding.hides("model.p.later", "X") and not hiding.hides("model.p.towns", "town")
