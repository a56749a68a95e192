import re
import shutil

import pytest
import yaml
from pre_commit.clientlib import load_config

from konstruct.interfaces.setup import origin
from tests.hooks.conftest import CHECKOUT
from tests.repo import Repo

FILES = ["konstruct.toml", "definitions.yml", ".pre-commit-config.yaml", ".github/workflows/konstruct.yml"]
FROM_GITHUB = ("--repo", "https://me:secret@github.com/acme/konstruct.git", "--rev", "v1.0")


def test_what_it_writes_is_shown_and_works(repo):
    repo.models(orders="select fee as amount from @loans").commit().git("branch", "-m", "master")
    done = repo.cli("init", *FROM_GITHUB)
    assert all(f"Wrote {file}" in done.stdout for file in FILES) and "secret" not in done.stdout
    assert repo.project.config().dbt.adapter == "duckdb" and repo.graph().warnings == []
    (entry,) = load_config(str(repo.root / FILES[2]))["repos"]
    assert (entry["repo"], entry["rev"]) == ("https://github.com/acme/konstruct.git", "v1.0")
    workflow = (repo.root / FILES[3]).read_text()
    assert "uses: acme/konstruct/actions@v1.0" in workflow
    assert yaml.safe_load(workflow)[True]["push"]["branches"] == ["master"]

    repo.write({FILES[1]: re.sub("(?m)^#  ", "  ", (repo.root / FILES[1]).read_text())})
    assert repo.graph().warnings == [] and "Finance" in str(repo.project.define("orders.amount"))
    assert [file["written"] for file in repo.json("init")["files"]] == [False] * 4


def test_it_overwrites_nothing(repo):
    mine = {
        "pyproject.toml": "[tool.konstruct]",
        "terms/definitions.yml": "terms: []",
        FILES[2]: "repos: []",
        FILES[3]: "on: push",
    }
    output = repo.write(mine).commit().cli("init", *FROM_GITHUB).stdout
    assert repo.git("status", "--porcelain") == ""
    assert f"Add this yourself to {FILES[2]}" in output and "id: konstruct-gate" in output


def test_hooks_and_the_workflow_go_to_the_top(repo, tmp_path):
    shutil.copytree(repo.root, tmp_path / "mono/dbt", ignore=shutil.ignore_patterns(".git", "profiles.yml"))
    mono = Repo.create(tmp_path / "mono")
    assert "Set `adapter`" in Repo(mono.root / "dbt").cli("init").stdout
    assert all((mono.root / path).is_file() for path in [*(f"dbt/{file}" for file in FILES[:2]), *FILES[2:]])
    assert not any(file["written"] for file in mono.json("init")["files"])


def test_with_nowhere_to_install_from_the_hooks_are_local_copies(repo, monkeypatch):
    monkeypatch.setattr(origin, "_installed_from", lambda: None)
    assert "set OWNER" in repo.cli("init").stdout
    published = {hook["id"]: hook for hook in yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())}
    assert load_config(str(repo.root / FILES[2]))["repos"][0]["repo"] == "local"
    for hook in yaml.safe_load((repo.root / FILES[2]).read_text())["repos"][0]["hooks"]:
        assert (hook | {"language": "python"}).items() <= published[hook["id"]].items()


@pytest.mark.parametrize(
    ("removed", "args", "cause"),
    [(".git", [], "git init"), ("seeds", ["--repo", "x", "--rev", "a\nb"], "not the name of a tag")],
)
def test_a_refusal_writes_nothing(repo, removed, args, cause):
    shutil.rmtree(repo.root / removed)
    assert cause in repo.json("init", *args)["error"] and not (repo.root / FILES[0]).exists()
