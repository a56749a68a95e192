"""The gate's rules about sensitive data."""

import pytest

from tests.repo import with_refs

MOVED, COPIED, REMOVED = "sensitive-data-moved", "masked-column-copied", "sensitivity-mark-removed"
TABLE = "{{ config(materialized='table') }}"
TAGGED = "models: [{name: %s, columns: [{name: %s, %s}]}]"
BOARD = "exposures: [{name: board, depends_on: [ref('%s')]}]"


def rules(repo):
    return [finding.rule for finding in repo.gate().findings]


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("select id, town, email from @stg_people", "towns.email copies stg_people.email"),
        ("select * from @stg_people", "towns.email copies"),
        ("select id, md5(email) as town from @stg_people", "towns.town is a hash of"),
        ("select id, max(email) as town from @stg_people group by 1 having count(*) > 99", "computed from"),
        ("select id, town, email from @people", "copies people.email (as stg_people.email does, which is marked)"),
    ],
)
def test_data_that_reaches_a_model_fails(club, sql, words):
    (finding,) = club.models(towns=sql).gate().findings
    assert (finding.rule, finding.path) == (MOVED, "models/towns.sql")
    assert words in finding.message
    club.append("konstruct.toml", f'[[waivers]]\nfingerprint = "{finding.fingerprint}"\nreason = "Agreed"\n')
    assert club.gate().passed


def test_it_is_followed_into_models_that_were_not_edited(club):
    club.models(stg_more="select id from @stg_people", mart="select * from @stg_more").commit()
    (finding,) = club.models(stg_more="select id, email from @stg_people").gate().findings
    assert finding.path == "models/mart.sql"


@pytest.mark.parametrize(
    "models",
    [
        {"towns": "select id, town from @stg_people where email is not null"},
        {"stg_more": "select email from @stg_people"},
        {"step": "{{ config(materialized='ephemeral') }} select id, email from @stg_people"},
        {"counts": "select town, count(email) as n from @stg_people group by 1 having count(*) >= 10"},
        {"stg_base": "select * from @people", "stg_people": "select id, email, town, pay from @stg_base"},
    ],
)
def test_harmless_changes_pass(club, models):
    assert rules(club.models(**models)) == []


@pytest.mark.parametrize(
    "approval",
    [
        lambda repo: repo.edit("konstruct.toml", '"stg_*"', '"*"'),
        lambda repo: repo.append("konstruct.toml", 'sanitisers = ["count"]\n'),
        lambda repo: repo.append("konstruct.toml", "k = 2\n"),
        lambda repo: repo.edit("definitions.yml", "[stg_people.email]", "[stg_people.email, counts]"),
        lambda repo: repo.edit("definitions.yml", "[stg_people.email]", "[stg_people.email, counts.n]"),
        lambda repo: repo.write({"models/s.yml": "models: [{name: counts, config: {tags: [pii]}}]"}),
    ],
)
def test_a_change_cannot_approve_itself(club, approval):
    club.models(counts="select town, 0 as n from @stg_people").commit()
    sql = "select town, count(email) as n from @stg_people group by 1 having count(*) >= 2"
    assert rules(approval(club).models(counts=sql)) == [MOVED]
    club.git("checkout", "models/counts.sql")
    assert rules(club) == []
    assert rules(club.commit().models(counts=sql)) == []


def test_what_was_already_there_is_not_this_changes(club):
    club.models(old="select id, email, md5(email) as token from @stg_people").commit()
    assert rules(club.models(old="select id, lower(email) as contact, sha256(email) as token from @people")) == []
    assert rules(club.models(old="select id, email, email as token from @stg_people")) == [MOVED]
    club.git("checkout", ".")
    club.git("mv", "models/old.sql", "models/older.sql")
    assert rules(club) == []
    assert rules(club.commit().edit("dbt_project.yml", "name: p", "name: q")) == []


@pytest.mark.parametrize(
    ("was", "setting", "expected"),
    [
        ("email", "tags: [pii]", []),
        ("email", "meta: {masking_policy: hide}", [MOVED]),
        ("md5(email) as email", "tags: [pii]", [MOVED]),
        ("email is null as email", "tags: [pii]", [MOVED]),
    ],
)
def test_a_new_test_of_data_passes_only_where_the_model_already_showed_it(club, was, setting, expected):
    club.models(old=f"select id, {was} from @stg_people").write({"models/s.yml": TAGGED % ("old", "email", setting)})
    club.commit().models(old=f"select id, {was}, stg_people.email like '%.org' as is_charity from @stg_people")
    assert rules(club) == expected


def test_a_lookup_table_does_not_take_the_mark_of_what_joins_it(club):
    club.models(stg_homes="select p.id, m.town from @stg_people p join @members m on p.id = m.member_id")
    club.write({"models/s.yml": TAGGED % ("stg_homes", "town", "tags: [pii]")}).commit()
    assert rules(club.models(places="select town from @members")) == []


def test_marking_data_moves_none(club):
    club.write({"models/s.yml": TAGGED % ("stg_people", "town", "tags: [pii]")})
    assert rules(club) == []
    assert [mark.line() for mark in club.diff().marks] == ["stg_people.town is now marked pii by the tag pii"]
    assert rules(club.models(more="select town from @towns")) == [MOVED]


def test_a_new_column_may_come_with_its_mark(club):
    club.models(towns="select id, town, pay from @stg_people")
    assert rules(club.write({"models/s.yml": TAGGED % ("towns", "pay", "tags: [pii]")})) == []


def test_unknown_lineage_fails_once(club):
    club.write({"models/scores.py": "def model(dbt, session):\n    return dbt.ref('stg_people')\n"})
    (finding,) = club.gate().findings
    assert finding.rule == MOVED and "may now have some" in finding.message
    assert rules(club.commit().models(towns="select id from @stg_people")) == []


def test_exposures(club):
    club.write({"models/s.yml": BOARD % "towns"}).commit()
    (finding,) = club.write({"models/s.yml": BOARD % "stg_people"}).gate().findings
    assert (finding.rule, finding.path) == (MOVED, "models/s.yml") and "board" in finding.message
    assert rules(club.commit().models(stg_people="select id, email, town from @people")) == []


def test_a_masked_column_that_is_stored_in_clear(club):
    masked = TAGGED % ("stg_people", "email", "meta: {masking_policy: hide}")
    club.write({"models/s.yml": masked}).models(stg_copy="select email from @stg_people").commit()
    assert rules(club.models(stg_copy=f"{TABLE} select md5(email) as email from @stg_people")) == []
    assert rules(club.models(stg_copy=f"{TABLE} select email from @stg_people")) == [COPIED]
    assert rules(club.write({"models/t.yml": masked.replace("stg_people", "stg_copy")})) == []
    assert rules(club.commit().write({"models/t.yml": None})) == [COPIED]


@pytest.mark.parametrize(
    "removal",
    [
        lambda repo: repo.edit("definitions.yml", "    sensitivity: personal\n", ""),
        lambda repo: repo.edit("definitions.yml", "personal", "trivial"),
        lambda repo: repo.edit("definitions.yml", "stg_people.email", "stg_people.pay"),
        lambda repo: repo.write({"definitions.yml": None}),
        lambda repo: repo.edit("definitions.yml", "terms:", "terms: ["),
        lambda repo: repo.append("konstruct.toml", '[definitions]\npaths = ["other.yml"]\n').write(
            {"other.yml": "terms: []"}
        ),
        lambda repo: repo.models(stg_people="select id, email as mail, town from @people"),
        lambda repo: repo.models(
            stg_people=None, stg_folk="select * from @people", towns="select id, town from @stg_folk"
        ),
    ],
)
def test_taking_a_mark_away_fails(club, removal):
    assert REMOVED in rules(removal(club))
    assert "stg_people.email is no longer marked personal" in club.diff().text()


def test_taking_away_other_marks(club):
    club.append("konstruct.toml", 'tags = ["hr"]\n').write(
        {"models/s.yml": TAGGED % ("stg_people", "pay", "tags: [hr]")}
    )
    club.write({"seeds/s.yml": "seeds: [{name: members, columns: [{name: town, meta: {pii: true}}]}]"})
    club.models(stg_members="select town from @members").commit()
    assert rules(club.edit("konstruct.toml", '"hr"', "")) == [REMOVED]
    club.git("checkout", ".")
    club.edit("seeds/members.csv", "town", "city").models(stg_members="select city as town from @members")
    assert rules(club) == [REMOVED]
    assert rules(club.edit("seeds/s.yml", "town", "city")) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda repo: repo.edit("definitions.yml", "stg_people.email", "people.email"),
        lambda repo: repo.edit("definitions.yml", "name: Email", "name: Address"),
        lambda repo: repo.write(
            {"definitions.yml": None, "models/s.yml": TAGGED % ("stg_people", "email", "tags: [personal]")}
        ),
        lambda repo: repo.write({"definitions.yml": None}).models(stg_people="select id, town from @people"),
        lambda repo: repo.edit("definitions.yml", ".email", ".mail").write(
            {"models/stg_people.sql": with_refs("select id, email as mail, town from @people")}
        ),
    ],
)
def test_a_mark_that_moves_with_its_data_is_kept(club, change):
    assert rules(change(club)) == []


def test_the_index_is_judged_by_its_own_settings(club):
    club.models(towns="select email from @stg_people").git("add", "-A")
    club.git("checkout", "HEAD", "--", "konstruct.toml")
    club.edit("konstruct.toml", '"stg_*"', '"*"').models(towns="select id from @stg_people")
    assert [finding.rule for finding in club.gate(staged=True).findings] == [MOVED]
