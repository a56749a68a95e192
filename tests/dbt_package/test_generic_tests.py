"""Each generic test through real dbt, with the package installed from git."""

import shutil

import pytest

from tests.dbt_package import cases
from tests.dbt_package.conftest import ROOT, profile
from tests.repo import Repo


def as_expected(found, expected):
    if isinstance(expected, str):
        return found == expected
    return float(found) == pytest.approx(expected, rel=1e-7, nan_ok=True)


def test_each_passes_on_good_data_and_says_what_is_wrong_with_bad(warehouse, tmp_path, dbt_in):
    origin = Repo.create(tmp_path / "origin")
    shutil.copytree(ROOT / "dbt_package", origin.root / "dbt_package")
    revision = origin.commit().git("rev-parse", "HEAD")
    schema = "main" if warehouse.engine == "duckdb" else "public"
    project = Repo(tmp_path / "project").write(
        {
            "dbt_project.yml": "name: p\nprofile: p\n",
            "profiles.yml": profile("p", warehouse),
            "packages.yml": f"packages: [{{git: '{origin.root.as_uri()}', revision: '{revision}', subdirectory: dbt_package}}]",
            "models/sources.yml": cases.sources(
                schema, cases.CASES | cases.UNKNOWN | {f"bad_{k}": v for k, v in cases.MISTAKES.items()}
            ),
        }
    )
    cases.load(warehouse)
    dbt = dbt_in(project.root)
    assert (installed := dbt("deps")).passed, installed.output
    run = dbt("test", "--store-failures")

    assert run.with_status("error") == {f"bad_{name}" for name in cases.MISTAKES} | set(cases.UNKNOWN), run.output
    for name, (_, test, _, argument) in cases.MISTAKES.items():
        message = run.results[f"bad_{name}"][1]
        assert message.startswith("Compilation Error") and f"konstruct.{test}: `{argument}` is " in message
    assert run.with_status("fail") == {name for name, case in cases.CASES.items() if case[3]}
    assert run.with_status("pass") == {name for name, case in cases.CASES.items() if not case[3]}
    with warehouse.connected() as connection:
        for name, (*_, expected) in cases.CASES.items():
            rows = connection.execute(f"select * from {schema}_dbt_test__audit.{name} order by 1, 2, 3").fetchall()
            assert len(rows) == len(expected), (name, rows)
            assert all(all(map(as_expected, *pair)) for pair in zip(rows, expected, strict=True)), (name, rows)
            is_private = cases.CASES[name][0] in ("staff", "teams", "export", *cases.SHAPED)
            assert not (is_private and any(secret in str(rows) for secret in cases.SECRETS)), (name, rows)
        (cent,) = connection.execute(f"select difference from {schema}_dbt_test__audit.total_a_cent_out").fetchone()
    assert float(cent) == 0.01
