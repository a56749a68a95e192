"""Which tests judge a mutant, and what a run reports."""

import json
from pathlib import Path

import pytest
import yaml

from konstruct import QueryError

LOANS = "loan_id,member_id,fee,days\n1,1,2,7\n2,1,,14\n3,2,5,14\n4,3,,21\n5,2,3,28\n6,2,8,3\n"
FEES = "select loan_id, coalesce(fee, 0) as fee from @loans"


@pytest.fixture
def repo(repo):
    return repo.write({"seeds/loans.csv": LOANS})


def described(model, column, *tests):
    return yaml.safe_dump({"models": [{"name": model, "columns": [{"name": column, "data_tests": list(tests)}]}]})


def mutate(repo, warehouse, /, **options):
    result = repo.project.mutate(**{"warehouse": warehouse.address, "write": False, "suggest": False, **options})
    return {model.label: model for model in result.models}


def test_where_severity_and_thresholds_decide(repo, warehouse):
    """The one mutant leaves two NULLs, in loans 2 and 4."""
    cases = {
        "plain": ({}, "killed"),
        "in_where": ({"where": "loan_id = 2"}, "killed"),
        "outside_where": ({"where": "loan_id = 1"}, "survived"),
        "warns": ({"severity": "warn"}, "survived"),
        "over": ({"error_if": ">1"}, "killed"),
        "under": ({"error_if": ">2"}, "survived"),
        "limited": ({"error_if": ">1", "limit": 1}, "survived"),
        "disabled": ({"enabled": False}, "survived"),
    }
    repo.write(
        {f"models/{name}.yml": described(name, "fee", {"not_null": {"config": c}}) for name, (c, _) in cases.items()}
    )
    found = mutate(warehouse.build(repo.models(**dict.fromkeys(cases, FEES))), warehouse)
    assert {name: m.mutants[0].status for name, m in found.items()} == {name: s for name, (_, s) in cases.items()}
    assert found["warns"].mutants[0].warned_by == ["not_null_warns_fee"]
    assert found["plain"].mutants[0].killed_by == ["not_null_plain_fee"]
    assert found["plain"].columns()["fee"].score == 1


def test_a_test_that_cannot_judge_says_why(repo, duck):
    unit = {"name": "wrong", "model": "fees", "given": [{"input": "ref('loans')", "rows": [{"fee": 1}]}]}
    repo.models(fees=FEES).write(
        {
            "models/fees.yml": described("fees", "fee", "unique"),
            "models/unit.yml": yaml.safe_dump({"unit_tests": [unit | {"expect": {"rows": [{"fee": 2}]}}]}),
            "tests/broken.sql": "select nothing from {{ ref('fees') }}",
        }
    )
    model = mutate(duck.build(repo), duck)["fees"]
    states = {test.name: test.state for test in model.tests}
    assert states == {"unique_fees_fee": "fails on the sample", "wrong": "fails on the original", "broken": "not run"}
    assert (model.count("survived"), model.score) == (1, 0)


def test_tests_downstream_judge_only_when_asked(repo, warehouse):
    repo.models(fees=FEES, middle="{{ config(materialized='ephemeral') }} select * from @fees")
    repo.models(late="select fee + 1 as fee from @middle").write(
        {"models/late.yml": described("late", "fee", "not_null")}
    )
    (alone,) = mutate(warehouse.build(repo), warehouse)["fees"].mutants
    (helped,) = mutate(repo, warehouse, downstream=True)["fees"].mutants
    assert (alone.status, alone.reach > 0) == ("survived", True)
    assert (helped.status, helped.killed_by, helped.killed_downstream) == ("killed", ["not_null_late_fee"], True)


def test_a_mutant_that_changes_nothing_is_no_survivor(repo, warehouse):
    repo.models(
        same="select loan_id, coalesce(days, 0) as days from @loans",
        noisy="select loan_id, coalesce(days, 0) as days, random() as dice from @loans",
        tied="select coalesce(days, 0) as days, loan_id, row_number() over (order by 1 + 0 * days) as n from @loans",
    )
    found = mutate(warehouse.build(repo), warehouse)
    assert [([m.status for m in model.mutants], model.score) for model in found.values()] == [
        (["equivalent"], None)
    ] * 3
    assert (found["noisy"].varying, found["tied"].varying) == (["dice"], ["n"])


def test_a_mutant_that_does_not_run_is_not_counted(repo, duck):
    repo.models(guarded="select case when days > 0 then 1 else cast('x' || days as integer) end as n from @loans")
    model = mutate(duck.build(repo), duck, operators=["comparison"])["guarded"]
    assert ([m.status for m in model.mutants], model.score) == (["invalid"], None)
    assert "convert" in model.mutants[0].error


def test_samples_keep_their_joins(repo, warehouse):
    """Every loan has its member, so an inner join is the same, however few rows are taken."""
    repo.write({"seeds/members.csv": "member_id,town\n" + "".join(f"{n},t{n}\n" for n in range(60))})
    repo.write({"seeds/loans.csv": "loan_id,member_id\n" + "".join(f"{n},{n % 60}\n" for n in range(180))})
    repo.models(joined="select l.loan_id, m.town from @loans l left join @members m on l.member_id = m.member_id")
    model = mutate(warehouse.build(repo), warehouse, max_rows=20, operators=["join_type"])["joined"]
    assert (model.is_sampled, model.rows, [m.status for m in model.mutants]) == (True, 20, ["equivalent"])


def test_a_model_that_fails_is_skipped_and_the_rest_go_on(repo, warehouse):
    warehouse.build(repo.models(fees=FEES))
    repo.models(broken="select sum(nothing) from @loans", unbuilt="select 1 as a", late="select sum(a) from @unbuilt")
    repo.models(writes="delete from @loans where fee > 1").write({"models/py.py": "def model(dbt, session): ..."})
    found = mutate(repo, warehouse)
    for name, why in {"broken": "nothing", "late": "not built", "writes": "DELETE", "py": "Python"}.items():
        assert why in found[name].skipped
    assert (found["fees"].skipped, warehouse.run("select count(*) from loans")) == (None, [(6,)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"operators": ["filtre"], "warehouse": None}, "no mutation operator 'filtre'"),
        ({"models": ["feez"]}, "no model 'feez'. Did you mean fees"),
        ({"max_mutants": 0}, "max_mutants must be at least 1"),
    ],
)
def test_bad_options_are_refused_by_name(repo, duck, options, message):
    with pytest.raises(QueryError, match=message):
        mutate(repo.models(fees=FEES), duck, **options)


def test_no_unit_test_is_suggested_that_dbt_could_not_run(repo, duck):
    repo.models(qualified="select sum(loans.fee) as fee from @loans")
    (survivor,) = mutate(duck.build(repo), duck, suggest=True)["qualified"].survivors
    assert (survivor.suggestions, "needs an alias" in survivor.no_suggestion) == ([], True)


def test_a_pasted_suggestion_kills_its_survivor(repo, duck):
    repo.models(totals="select member_id, sum(fee) as fee from @loans group by 1")
    (survivor,) = mutate(duck.build(repo), duck, suggest=True)["totals"].survivors
    (suggestion,) = survivor.suggestions
    assert {column.partition("#")[2] for column in suggestion.values_from} == {"member_id", "fee"}
    repo.write({suggestion.path: f"{suggestion.key}:\n{suggestion.yaml}"})
    assert mutate(repo, duck)["totals"].mutants[0].killed_by == ["totals_aggregate_1"]


def without_times(data):
    return data | {"seconds": 0, "models": [model | {"seconds": 0} for model in data["models"]]}


def test_a_run_writes_its_files_repeats_and_changes_nothing(repo, duck):
    duck.build(repo.models(long="select member_id, sum(coalesce(fee, 0)) as fee from @loans where days > 7 group by 1"))
    before, options = Path(duck.address).read_bytes(), ["mutate", "--warehouse", duck.address, "--mutants", "3"]
    printed = repo.json(*options, "--no-write")
    assert not (repo.root / "konstruct-out/mutation.json").exists()
    done = repo.cli(*options)
    stored = json.loads((repo.root / "konstruct-out/mutation.json").read_text())
    assert without_times(stored) == without_times(printed)
    assert (stored["format_version"], stored["totals"]["mutants"], stored["models"][0]["sites"]) == (1, 3, 6)
    page = (repo.root / "konstruct-out/MUTATION.md").read_text()
    assert (done.exit_code, done.stdout.splitlines()[0] in page, "```yaml" in page) == (0, True, True)
    assert Path(duck.address).read_bytes() == before


@pytest.mark.parametrize("command", ["mutate", "verify"])
def test_a_run_that_checks_no_model_exits_2(repo, duck, command):
    done = repo.models(fees=FEES).cli(command, "--warehouse", duck.address)
    assert done.exit_code == 2 and "1 model skipped" in done.stdout and "loans is not built" in done.stdout


def test_one_models_survivors_are_all_shown(repo, duck):
    duck.build(repo.models(sums=f"select {', '.join(f'sum(days + {n}) as s{n}' for n in range(11))} from @loans"))
    assert "11. sums" in repo.cli("mutate", "--warehouse", duck.address, "-m", "sums", "--no-suggest").stdout


def test_progress_names_the_model_and_the_mutant(repo, duck):
    project, told = duck.build(repo.models(fees=FEES)).project, []
    project._progress = lambda what, done, total: told.append((what, done, total))
    project.mutate(warehouse=duck.address, write=False)
    assert ("Mutating fees (mutant 1/1)", 0, 1) in told
