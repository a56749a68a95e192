"""dbt's packages, which neither side's commit holds."""

import os
import shutil
import sysconfig

import pytest

from tests import needs
from tests.ci.hub import TOKEN
from tests.repo import Repo


def release(repo, files):
    return repo.write(files).commit().git("rev-parse", "HEAD")


def asking_for(url, revision):
    return f"packages:\n  - git: {url}\n    revision: '{revision}'\n"


@pytest.fixture
def upgrade(world, tmp_path):
    """A pull request that takes a new version of `money`, whose only change is the version of `maths` that it needs."""
    maths = Repo.create(tmp_path / "maths").write({"dbt_project.yml": "name: maths\n"})
    money = Repo.create(tmp_path / "money").write({"dbt_project.yml": "name: money\n"})
    money.write({"macros/m.sql": "{% macro cents(x) %}{{ maths.scale(x) }}{% endmacro %}"})
    world.origin.models(cents="select {{ money.cents('fee') }} as cents from @loans")
    for branch, factor in (("main", 100), ("work", 1000)):
        inner = release(maths, {"macros/m.sql": f"{{% macro scale(x) %}}{{{{ x }}}} * {factor}{{% endmacro %}}"})
        outer = release(money, {"packages.yml": asking_for(maths.root.as_uri(), inner)})
        world.on(branch).write({"packages.yml": asking_for(money.root.as_uri(), outer)}).commit()
    return world


def fake_dbt(tmp_path, script):
    (tmp_path / "bin").mkdir(exist_ok=True)
    (tmp_path / "bin/dbt").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "bin/dbt").chmod(0o755)
    return {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}


def test_dbt_installs_both_sides_outside_the_checkout(upgrade, tmp_path):
    dbt = needs.program("dbt", sysconfig.get_path("scripts"))
    (tmp_path / "precious").mkdir()
    (tmp_path / "precious/file").touch()
    upgrade.origin.append("dbt_project.yml", f"packages-install-path: {tmp_path / 'precious'}\n").commit()
    env = fake_dbt(tmp_path, f'env >> {tmp_path}/seen; exec {dbt} "$@"')
    done = upgrade.pull_request().action(env | {"GH_TOKEN": TOKEN}, strict="true")
    assert (done.code, done.outputs["selector"]) == (0, "cents"), done.log
    assert "fee * 100 " in done.log and "fee * 1000" in done.log
    assert upgrade.clone.git("status", "--porcelain", "--ignored") == "" and (tmp_path / "precious/file").exists()
    assert TOKEN not in (tmp_path / "seen").read_text()


def test_locked_versions_are_installed_once_and_floating_ones_each_time(world, tmp_path):
    install = f"""echo >> {tmp_path}/calls; mkdir -p dbt_packages/money; echo 'name: money' > dbt_packages/money/dbt_project.yml
    test -f package-lock.yml || echo 'packages: [{{package: acme/money, version: 1.2.0}}]' > package-lock.yml"""
    env = fake_dbt(tmp_path, install)

    def calls():
        (tmp_path / "calls").write_text("")
        assert world.pull_request().command("--install-packages", "--strict", env=env).code == 0
        return len((tmp_path / "calls").read_text())

    world.on("work")
    assert calls() == 0
    world.on("main").write({"packages.yml": "packages: [{package: acme/money, version: '>=1.0.0'}]"}).commit()
    world.on("work").commit()
    assert [calls(), calls()] == [1, 1]
    world.on("main").write({"package-lock.yml": "packages: [{package: acme/money, version: 1.1.0}]"}).commit()
    assert [calls(), calls()] == [1, 0]

    world.on("main").write({"package-lock.yml": "packages: [{package: acme/money, version: 1.3.0}]"}).commit()
    world.pull_request().clone.write({"dbt_packages/money/dbt_project.yml": "name: money"})
    assert "Installing" not in world.command("--install-packages", env=env).log


def test_an_upgrade_that_could_not_be_installed_is_unknown(upgrade, tmp_path, monkeypatch):
    env = fake_dbt(tmp_path, "echo 'Encountered an error:'; echo '::add-mask::x no such repository'; exit 2")

    def notices(*flags):
        (review,) = upgrade.json(*flags, env=env)["reviews"]
        assert review["diff"]["refactored"] == [] and review["selector"] == "cents"
        assert "is unknown for cents" in review["gate"]["notices"][0]["message"]
        return " ".join(review["gate"]["warnings"])

    upgrade.pull_request()
    assert "no such repository" in notices("--install-packages")
    assert upgrade.command("--install-packages", "--strict", env=env).code == 1
    assert "--install-packages" in notices()
    upgrade.event = "workflow_run"
    assert "never run on workflow_run" in notices("--install-packages")

    upgrade.event = "pull_request"
    monkeypatch.setattr(shutil, "which", lambda *args, **options: None)
    monkeypatch.setattr("sys.executable", str(tmp_path / "bin/dbt"))
    assert "no dbt on PATH, and `python -m venv` failed" in notices("--install-packages")
