"""Installed packages, and repositories that hold several projects."""

import shutil

from tests.repo import PROJECT, Repo


def install(repo, version, formula):
    """Locks a version, and puts it where `dbt deps` would."""
    lock(repo, version)
    shutil.rmtree(repo.root / "dbt_packages", ignore_errors=True)
    macro = f"{{% macro cents(x) %}}{formula}{{% endmacro %}}"
    return repo.write({"dbt_packages/money/dbt_project.yml": "name: money\n", "dbt_packages/money/macros/m.sql": macro})


def lock(repo, version):
    entry = f"packages:\n  - package: acme/money\n    version: {version}\n"
    return repo.write({"packages.yml": entry, "package-lock.yml": entry})


def with_models(repo):
    return repo.models(fees="select {{ money.cents('fee') }} as cents from @loans", other="select days from @loans")


def test_an_upgrade_is_compared_with_the_version_that_was_seen_before(repo):
    install(with_models(repo), "1.0.0", "{{ x }} * 100").commit().gate()
    (change,) = install(repo, "2.0.0", "round({{ x }} * 100)").diff().relations
    assert (change.label, change.columns[0].after, change.note) == ("fees", "ROUND(loans.fee * 100)", None)
    assert "package money" in change.causes


def test_a_version_that_is_not_at_hand_makes_its_users_unknown(repo):
    install(with_models(repo), "1.0.0", "{{ x }} * 100").commit()
    gate = install(repo, "2.0.0", "{{ x }} * 100").gate()
    assert [change.label for change in gate.relations] == ["fees"]
    assert gate.passed and "not at hand" in gate.notices[0].message


def test_a_new_lock_entry_without_dbt_deps_is_not_taken_for_installed(repo):
    install(with_models(repo), "1.0.0", "{{ x }} * 100").commit().gate()
    (change,) = lock(repo, "2.0.0").diff().relations
    assert "not at hand" in change.note


def test_an_upgrade_that_neither_side_has_installed_is_unknown(repo):
    assert lock(with_models(repo), "1.0.0").commit().models(other="select 1 as days from @loans").gate().notices == []
    diff = lock(repo.commit(), "2.0.0").diff()
    assert [change.label for change in diff.relations if change.note] == ["fees"] == diff.selection.models
    (notice,) = repo.gate().notices
    assert notice.path == "packages.yml" and "unknown for fees" in notice.message


def test_a_ref_that_may_be_in_a_missing_package_is_no_break(repo):
    lock(repo, "1.0.0").models(a="select 1 as x", b="select x from @a").commit()
    gate = repo.models(c="select * from @from_the_package").gate()
    assert gate.passed and "dbt deps" in str(gate)
    assert not repo.models(a=None).gate().passed


def test_several_projects_and_a_ref_between_them(tmp_path):
    repo = Repo.create(tmp_path).write({f"z/core/{name}": text for name, text in PROJECT.items()})
    repo.write(
        {
            "z/core/models/fees.sql": "select fee, days from {{ ref('loans') }}",
            "finance/dbt_project.yml": "name: finance\nprofile: p\n",
            "finance/dependencies.yml": "projects: [{name: p}, {name: elsewhere}]\n",
            "finance/models/owed.sql": "select fee, rate from {{ ref('p', 'fees') }}, {{ ref('elsewhere', 'rates') }}",
            "finance/models/spans.sql": "select days from {{ ref('p', 'fees') }}",
        }
    ).commit()
    assert repo.graph().warnings == []
    assert repo.project.explain("owed.fee").composed == "loans.fee"
    (finding,) = repo.edit("z/core/models/fees.sql", ", days", "").gate().findings
    assert finding.path == "finance/models/spans.sql" and "removes from fees" in finding.message


def test_a_package_is_read_through_the_project_that_tests_it(tmp_path):
    repo = Repo.create(tmp_path).write({f"trial/{name}": text for name, text in PROJECT.items()})
    repo.write({"dbt_project.yml": "name: kit\n", "trial/packages.yml": "packages: [{local: ../}]\n"})
    repo.models(fees="select fee from @loans").commit()
    inside = Repo(tmp_path / "trial")
    assert [finding.path for finding in repo.edit("models/fees.sql", "fee ", "cost ").gate().findings] == [
        "models/fees.sql"
    ]
    assert [finding.path for finding in inside.gate().findings] == ["../models/fees.sql"]
