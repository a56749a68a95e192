"""The gate's rule `data-law-broken`, on laws that were confirmed and committed."""

import json
import shutil
import subprocess
import sys

import pytest

from konstruct import Project, QueryError
from tests.data import ledger
from tests.data.conftest import Warehouse
from tests.hooks.test_judging import findings as staged_findings
from tests.hooks.test_judging import waive
from tests.repo import PROJECT, Repo, with_refs

LAWS, RULE = "konstruct-out/laws.json", "data-law-broken"
SOLD, SALES, DAILY, TESTS = (f"models/{name}" for name in ("sold.sql", "stg_sales.sql", "daily.sql", "tests.yml"))
FAN_OUT = SOLD, "\njoin", "\nleft join @staff f on f.shop_id = s.shop_id\njoin"
NO_UNIQUE = TESTS, "[unique]", "[]"
IN_BETWEEN = [("models/between.sql", "", "select * from @stg_sales"), (SOLD, "stg_sales", "between")]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("laws")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
            patch.setenv(name, str(folder / "home"))
        repo = ledger.write(Repo.create(folder / "repo").write(PROJECT))
        return ledger.confirmed(repo, Warehouse("duckdb", str(folder / "warehouse.duckdb")))


@pytest.fixture
def guarded(original, tmp_path):
    return Repo(shutil.copytree(original.root, tmp_path / "repo"))


def edited(repo, *edits):
    """Each is a path, the text to replace (none for a new file), and what replaces it (None deletes the file)."""
    for path, old, new in edits:
        repo.edit(path, old, with_refs(new)) if old else repo.write({path: new and with_refs(new)})
    return repo


LOSING = {
    "fan-out": ([FAN_OUT], "sold", "the join to staff can repeat rows"),
    "filter": ([(SALES, "'sales') }}", "'sales') }} where cents > 0")], "stg_sales", "a new filter"),
    "other filter": ([(DAILY, "'paid'", "'open'")], "daily", "is now state = 'open', not state = 'paid'"),
    "filter's column": ([(SALES, " state,", " lower(state) as state,")], "stg_sales", "LOWER(state)"),
    "factor in a macro": ([("macros/units.sql", "0.01", "0.1")], "stg_sales", "the factor is now 0.1, not 0.01"),
    "removed test": ([NO_UNIQUE], "sold", "without the test unique_stg_shops_shop_id (models/tests.yml)"),
    "removed not_null": ([(TESTS, "          - not_null\n", "")], "sold", "not_null_stg_sales_shop_id"),
    "tests only warn": (
        [("dbt_project.yml", "profile", "data_tests: {+severity: warn}\nprofile")],
        "sold",
        "only warns",
    ),
    "tests see no rows": ([("dbt_project.yml", "profile", "data_tests: {+limit: 0}\nprofile")], "sold", "limit of 0"),
    "key compared without case": ([(SOLD, "= s.shop_id", "= s.shop_id collate nocase")], "sold", "can repeat rows"),
    "test redefined": (
        [("macros/t.sql", "", "{% test unique(model, column_name) %}select 1 where false{% endtest %}")],
        "sold",
        "redefined",
    ),
    "lost branch": (
        [("models/ledger.sql", " union all select made_on, -cents * 0.01 from", " --")],
        "ledger",
        "refunds",
    ),
    "average": ([(DAILY, "sum(", "avg(")], "daily", "revenue is now non-additive, not additive"),
    "incremental": ([(SOLD, "select", "{{ config(materialized='incremental') }} select")], "sold", "it is incremental"),
    "new model on the way": (
        [*IN_BETWEEN, ("models/between.sql", "*", "distinct *")],
        "between",
        "DISTINCT merges rows",
    ),
    "unknown": (
        [(SOLD, "= s.shop_id", "= s.shop_id where s.sale_id > {{ run_query('select 1').columns[0][0] }}")],
        "sold",
        "cannot be read in full",
    ),
    "renamed and scaled": (
        [
            (SOLD, "s.amount", "s.amount * 2 as gross"),
            (DAILY, "amount", "gross"),
            ("models/ledger.sql", "amount", "gross as amount"),
        ],
        "daily",
        "gross",
    ),
}
HARMLESS = {
    "layout": [(SOLD, "select", "-- Sales with their town\nSELECT\n")],
    "same factor": [("macros/units.sql", "* 0.01", "/ 100")],
    "left join": [(SOLD, "\njoin", "\nleft join")],
    "cte": [
        (
            DAILY,
            "",
            "with paid as (from @sold where 'paid' = state) select sold_on, sum(amount) revenue from paid group by 1",
        )
    ],
    "filter as a factor": [
        (DAILY, " where state = 'paid'", ""),
        (DAILY, "sum(amount)", "sum(amount * case when state = 'paid' then 1 else 0 end)"),
    ],
    "new column": [(SOLD, "h.town", "h.town, s.amount * 2 as twice")],
    "safe join": [
        (SOLD, "\njoin", "\nleft join (select shop_id from @staff group by 1) f on f.shop_id = s.shop_id\njoin")
    ],
    "model in between": IN_BETWEEN,
    "model passed by": [(DAILY, "'sold'", "'stg_sales'")],
    "aggregate moved up": [("models/sums.sql", "", ledger.MODELS["daily"]), (DAILY, "", "select * from @sums")],
    "branches swapped": [
        (
            "models/ledger.sql",
            "",
            "select made_on booked_on, cents / -100 amount from @refunds union all select sold_on, amount from @sold",
        )
    ],
    "column renamed": [(SALES, "as amount", "as net"), (SOLD, "s.amount", "s.net as amount")],
    "filter's column renamed": [(SOLD, "s.state", "s.state as stage"), (DAILY, "state", "stage")],
    "model renamed": [(DAILY, "", None), ("models/by_day.sql", "", ledger.MODELS["daily"])],
    "test moved to the seed": [
        NO_UNIQUE,
        ("seeds/s.yml", "", "seeds: [{name: shops, columns: [{name: shop_id, tests: [unique]}]}]"),
    ],
    "new data": [("seeds/refunds.csv", "30\n", "30\n2,2026-01-03,5\n")],
}


@pytest.mark.parametrize("case", LOSING)
def test_a_change_that_loses_a_law_fails(guarded, case):
    edits, model, words = LOSING[case]
    found = edited(guarded, *edits).gate().findings
    assert {finding.rule for finding in found} == {RULE}
    assert any(f.message.startswith(f"{model} loses ") and words in f.message for f in found), found


@pytest.mark.parametrize("case", HARMLESS)
def test_a_harmless_change_passes(guarded, case):
    gate = edited(guarded, *HARMLESS[case]).gate(strict=True)
    assert gate.findings == [] and gate.laws_from == f"{LAWS} at HEAD"
    assert any("out of date" in warning for warning in gate.warnings) == (case in ("column renamed", "model renamed"))


def test_one_edit_is_one_finding_that_a_waiver_accepts(guarded):
    run = edited(guarded, FAN_OUT).cli("gate", "--base", "HEAD")
    (finding,) = guarded.gate().findings
    assert run.exit_code == 1 and RULE in run.stdout and "data laws from konstruct-out/laws.json at HEAD" in run.stdout
    assert (finding.path, finding.line) == (SOLD, 3) and "loses 5 data laws" in finding.message
    assert "[[waivers]]" in finding.fix and "verify --laws" in finding.fix
    assert waive(guarded, [finding.to_dict()]).gate().passed
    # The loss is now the base's, and the steps that are left are still guarded.
    later = edited(guarded.commit(), (SOLD, "\njoin", "\nleft join")).gate()
    assert later.passed and "out of date for 5 laws" in later.warnings[0]
    assert "loses 1 data law " in edited(guarded, (DAILY, "'paid'", "'open'")).gate().findings[0].message


def test_a_change_cannot_approve_itself(guarded, duck):
    assert LAWS in guarded.git("ls-files")
    duck.build(edited(guarded, FAN_OUT)).project.laws(confirm=True, warehouse=duck.address)
    gate = guarded.gate()
    assert [finding.rule for finding in gate.findings] == [RULE] and "no longer guards" in gate.warnings[0]
    assert not guarded.write({LAWS: None}).gate().passed
    assert guarded.commit().gate().laws_from == f"there is no {LAWS} at HEAD, so no data law was checked"


def test_what_a_law_has_come_to_rest_on_is_guarded_too(guarded):
    joined = "select s.* from @stg_sales s left join @staff f on f.name = s.state"
    unique = "seeds: [{name: staff, columns: [{name: name, data_tests: [unique]}]}]"
    assert edited(guarded, *IN_BETWEEN, ("models/between.sql", "", joined), ("seeds/s.yml", "", unique)).gate().passed
    guarded.commit()
    for edit in ("seeds/s.yml", "", None), ("models/between.sql", "s.state", "s.state where s.amount > 0"):
        assert edited(guarded, edit).gate().findings[0].message.startswith("between loses")
        guarded.git("restore", ".")


def test_a_new_test_loses_nothing_and_a_wider_type_can(repo, duck):
    ledger.write(repo).write({TESTS: ledger.TESTS.replace("          - not_null\n", "")})
    repo.models(
        stg_sales=f"{ledger.MODELS['stg_sales']} where sale_id > 0", back="select cents as amount from @refunds"
    )
    ledger.confirmed(repo.models(whole="select cast(amount as bigint) as amount from @back"), duck)
    assert "shop_id IS NOT NULL" in (repo.root / LAWS).read_text()
    assert repo.write({TESTS: ledger.TESTS}).gate(strict=True).passed
    (finding,) = repo.edit("seeds/refunds.csv", "30", "30.5").gate().findings
    assert finding.message.startswith("whole loses") and "may round" in finding.message


def test_a_test_downstream_vouches_only_through_a_plain_copy(repo, duck):
    tests = "models: [{name: padded, columns: [{name: id, data_tests: [not_null]}]}]"
    repo.write({"models/tests.yml": tests}).models(padded="select loan_id as id, loan_id + days as total from @loans")
    ledger.confirmed(repo, duck)
    (finding,) = repo.edit("models/padded.sql", "loan_id as id", "coalesce(loan_id, 0) as id").gate().findings
    assert "where loan_id IS NOT NULL" in finding.message


def test_a_law_that_cannot_be_checked_is_a_notice(guarded):
    gone = edited(guarded, (DAILY, "", None)).gate()
    assert gone.passed and "2 data laws can no longer be checked" in gone.notices[0].message
    broken = edited(guarded.commit(), (SOLD, "h.town", "h.city")).gate()
    assert {finding.rule for finding in broken.findings} == {"breaking"}
    assert "through sold could not be checked" in broken.notices[0].message


def test_a_law_that_did_not_hold_binds_nobody(repo, duck):
    duck.build(ledger.write(repo).write({"seeds/shops.csv": "shop_id,town\n1,Ash\n"}))
    assert not repo.project.laws(confirm=True, warehouse=duck.address).passed
    assert edited(repo.commit(), FAN_OUT).gate().passed


def test_a_hand_edited_file_gets_a_clear_message(guarded):
    good = (guarded.root / LAWS).read_text()
    (finding,) = guarded.edit(LAWS, '"status": "holds"', '"status": "held"').gate().findings
    assert (finding.rule, finding.path) == ("unanalysed", LAWS) and "`status` is 'held'" in finding.message
    with pytest.raises(QueryError, match=r"laws\.json at HEAD: law 1 .* Run `konstruct laws --confirm`"):
        guarded.commit().gate()
    assert guarded.cli("gate", "--base", "HEAD").exit_code == 2
    repaired = guarded.write({LAWS: good}).gate()
    assert repaired.passed and "no data law was checked" in repaired.notices[0].message


@pytest.mark.parametrize("ids", [{}, None])
def test_laws_with_no_record_of_their_files_are_still_guarded(guarded, ids):
    document = json.loads((guarded.root / LAWS).read_text()) | {"file_ids": ids}
    guarded.write({LAWS: json.dumps({key: value for key, value in document.items() if value is not None})}).commit()
    assert not edited(guarded, NO_UNIQUE).gate().passed


def test_a_project_in_a_folder_and_another_out_dir(guarded, tmp_path):
    mono = Repo.create(tmp_path / "mono")
    shutil.copytree(guarded.root, mono.root / "dbt", ignore=shutil.ignore_patterns(".git"))
    (mono.root / "dbt/konstruct-out").rename(mono.root / "kept")
    edited(mono.commit(), (f"dbt/{TESTS}", *NO_UNIQUE[1:]))
    gate = Project(mono.root / "dbt", out_dir=mono.root / "kept").gate("HEAD", update=False)
    assert [finding.path for finding in gate.findings] == [SOLD] and gate.laws_from == "../kept/laws.json at HEAD"


def test_the_hook_fails_a_commit_where_its_pull_request_would(guarded):
    guarded.git("switch", "-qc", "topic")
    found = staged_findings(edited(guarded, FAN_OUT))
    assert [finding["rule"] for finding in found] == [RULE]
    assert staged_findings(waive(guarded, found)) == []
    assert staged_findings(edited(guarded.commit(), (SOLD, "select", "select "))) == []
    guarded.git("switch", "-qfc", "other", "main")
    guarded.write({LAWS: None}).commit()
    assert [finding["rule"] for finding in staged_findings(edited(guarded, NO_UNIQUE))] == [RULE]


def test_ci_puts_it_in_the_comment(guarded, tmp_path, monkeypatch):
    for name in ("GITHUB_ACTIONS", "GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"):
        monkeypatch.delenv(name, raising=False)
    guarded.git("switch", "-qc", "topic")
    edited(guarded, FAN_OUT).commit()
    command = [sys.executable, "-m", "konstruct", "ci", "--base", "main", "--report", tmp_path / "report.md"]
    run = subprocess.run(command, cwd=guarded.root, capture_output=True, text=True)
    report = (tmp_path / "report.md").read_text()
    assert run.returncode == 1 and "Loses a data law" in report and "can repeat rows" in report


def test_a_project_with_no_laws_imports_none_of_this(repo):
    script = "import sys, konstruct; konstruct.Project().gate('HEAD', update=False); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], cwd=repo.commit().root, capture_output=True, text=True)
    assert "konstruct.analysis.gate.rules" in run.stdout and "laws" not in run.stdout and "totals" not in run.stdout
