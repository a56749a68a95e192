"""The consumer project through real dbt: its generated tests and each operation, on good data and on bad."""

import json
import re

from tests.dbt_package.conftest import CONSUMER, ROOT, profile

ROWS = ("raw_members", "raw_visits", "raw_refunds", "member_history")
PLANTED = """
    update daily_fees set fees = fees + 1, hours = hours + 1 where visit_date is null;
    update audience set email_hash = 'ada@example.com' where member_id = 1;
    update town_incomes set members = 2 where town = 'Ash';
    alter table town_incomes add column richest text default '95005';
    create or replace view stg_members as select id as member_id, handle, lower(email) as email, town, income + 1 as income, referred_by from raw_members;
    create or replace view stg_visits as select id as visit_id, member_id, started_at, state, fee_cents, hours from raw_visits where id <> 11
"""
SECRETS = re.compile(r"example\.com|\b(95005|95006|468028|468035)\b")


def failed(table):
    return re.findall(r"^FAIL +(.*)", table, re.M)


def test_its_generated_files_are_current(consumer):
    assert consumer.project.check_dbt_sync().stale == []
    assert (ROOT / CONSUMER / "packages.yml").read_text().split()[-1] == "../../dbt_package"


def test_builds_checks_and_erases(consumer, warehouse, dbt_in):
    consumer.write({"profiles.yml": profile("consumer", warehouse)})
    consumer.write({"models/groups.yml": "groups: [{name: club, owner: {name: Club}}]"})
    consumer.edit("dbt_project.yml", "    marts:\n", "    +group: club\n    marts:\n      +access: private\n")
    consumer.append("dbt_project.yml", "vars: {konstruct_erasure: [member, stg_members.handle]}\n").project.dbt_sync()
    dbt = dbt_in(consumer.root)
    assert dbt("deps").passed

    def operation(name, **arguments):
        return dbt("--quiet", "run-operation", f"konstruct.{name}", **arguments)

    unbuilt = operation("check_laws", select="ledger")
    assert not unbuilt.passed and "NOT BUILT" in unbuilt.output
    built = dbt("build")
    assert built.passed and len([n for n in built.with_status("pass") if n.startswith("konstruct_")]) == 14, (
        built.output
    )
    laws, privacy = operation("check_laws"), operation("check_sensitivity")
    assert laws.passed and "13 checks: 13 ok." in laws.output
    assert privacy.passed and "7 checks: 2 no data, 5 ok." in privacy.output

    term = operation("define", term="stg_members.EMAIL")
    assert term.passed and "Member e-mail  [draft]" in term.output and "with {{ first_name }}." in term.output
    assert not (unknown := operation("define", term="churn")).passed and "`term` is 'churn'" in unknown.output

    _plant_and_find(consumer, warehouse, dbt, operation)
    _erase(warehouse, operation)


def _plant_and_find(consumer, warehouse, dbt, operation):
    warehouse.run(PLANTED)
    run = dbt(
        "test", "--store-failures", "--select", "tag:konstruct", "test_name:total_conserved", "test_name:additive"
    )
    generated = {f"konstruct_laws_{name}" for name in ("daily_fees", "stg_members", "stg_visits")}
    generated |= {f"konstruct_sensitivity_{name}" for name in ("audience", "town_incomes")}
    assert generated < run.with_status("fail") and len(run.with_status("fail")) == len(generated) + 2
    audit = f"{'main' if warehouse.engine == 'duckdb' else 'public'}_dbt_test__audit"
    stored = {name: warehouse.run(f"select * from {audit}.{name}") for name in generated}
    assert stored["konstruct_laws_stg_members"] == [
        ("SUM(stg_members.income) = SUM(raw_members.income)", "all", "***", "***", "too high")
    ]
    assert not SECRETS.search(json.dumps(stored))

    laws = consumer.dbt("--quiet", "run-operation", "konstruct.check_laws")
    assert laws.returncode == 1 and "13 checks: 6 fail, 7 ok." in laws.stdout
    assert re.search(r"FAIL +SUM\(daily_fees.fees\) = .*\n +null: expected 3.33, found 4.33 \(1", laws.stdout)
    privacy = operation("check_sensitivity")
    assert not privacy.passed and failed(privacy.output) == [
        "audience.email_hash does not copy stg_members.email",
        "audience.email_hash holds no e-mail address or phone number",
        "town_incomes.mean_income: only groups of at least 3",
    ]
    warehouse.run("update town_incomes set richest = 'ed@example.com'")
    added = operation("check_sensitivity", select=["town_incomes"])
    assert (
        len(failed(added.output)) == 3 and "richest: expected no such value, found 2 values with an e" in added.output
    )
    assert not SECRETS.search(laws.stdout + privacy.output + added.output)


def _erase(warehouse, operation):
    def rows():
        return {name: sorted(warehouse.run(f"select * from {name}"), key=str) for name in ROWS}

    before = rows()
    by_handle = operation("erasure_plan", entity="stg_members.handle", key="o'neil\\x")
    plan = operation("erasure_plan", entity="Member", key=1)
    assert by_handle.passed and plan.passed and rows() == before
    assert "dbt run --select audience daily_fees ledger town_incomes" in plan.output
    with warehouse.connected() as connection:
        connection.execute(f"begin; {by_handle.output}")
        assert connection.execute("select min(id), count(*) from raw_members").fetchone() == (2, 6)
        connection.execute("rollback")

    warehouse.run(plan.output)
    theirs = {"raw_members": [1], "raw_visits": [10, 11], "raw_refunds": [100, 101], "member_history": [1]}
    kept = {name: [row for row in before[name] if row[0] not in theirs[name]] for name in ROWS}
    kept["raw_members"] = [(*row[:-1], None if row[-1] == 1 else row[-1]) for row in kept["raw_members"]]
    assert rows() == kept and all(len(before[name]) - len(kept[name]) == len(theirs[name]) for name in ROWS)
    assert not (unsure := operation("erasure_plan", key=1)).passed and "`entity` is missing" in unsure.output
