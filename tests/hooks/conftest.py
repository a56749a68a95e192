"""Real pre-commit, installing the hooks from a git repository that holds this checkout's files."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.repo import Repo

CHECKOUT = Path(__file__).parents[2]
HOOKS = ["konstruct-gate", "konstruct-diff", "konstruct-lock-check", "konstruct-receipts-check"]
# pip's settings and cache, which are found from the home folder that each test replaces.
USERS_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}


def hook_config(source, hooks):
    entries = "".join(f"  - id: {hook}\n" for hook in hooks)
    return f"repos:\n- repo: {source.root}\n  rev: {source.git('rev-parse', 'HEAD')}\n  hooks:\n{entries}"


@dataclass
class Installed:
    source: Repo
    home: Path

    @property
    def venv(self):
        return next(self.home.glob("repo*/py_env-*"))


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Parallel test processes share one install, which pre-commit's own lock guards."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    draft = tmp_path_factory.mktemp("source")
    for folder in ("konstruct", "integration_projects/shop"):
        shutil.copytree(CHECKOUT / folder, draft / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(CHECKOUT / file, draft)
    Repo.create(draft).git("config", "commit.gpgsign", "false")
    Repo(draft).commit()
    with suppress(OSError):
        draft.rename(shared / "konstruct-source")
    result = Installed(Repo(shared / "konstruct-source"), shared / "pre-commit")
    user = Repo.create(tmp_path_factory.mktemp("user"))
    user.write({".pre-commit-config.yaml": hook_config(result.source, HOOKS)})
    env = USERS_ENVIRONMENT | {"PRE_COMMIT_HOME": str(result.home), "PIP_CONSTRAINT": str(CHECKOUT / "constraints.txt")}
    subprocess.run([sys.executable, "-m", "pre_commit", "install-hooks"], cwd=user.root, env=env, check=True)
    return result


class Hooked(Repo):
    def attempt(self, *command):
        """Whether a command passed, and all that it printed."""
        done = subprocess.run(command, cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return done.returncode == 0, done.stdout

    def pre_commit(self, *args):
        return self.attempt(sys.executable, "-m", "pre_commit", *args)

    def passes(self, *args):
        passed, output = self.attempt("git", *args)
        assert passed, output
        return output

    def fails(self, *args):
        passed, output = self.attempt("git", *args)
        assert not passed and "exit code: 1" in output, output
        return output

    def stage(self):
        self.git("add", "-A")
        return self

    def commit(self, message="Change", **options):
        self.stage().git("commit", "-qm", message, "--allow-empty", "--no-verify", **options)
        return self


@pytest.fixture
def with_hooks(installed, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(installed.home))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")

    def install(repo, hooks=HOOKS[:1], commit=True):
        repo = Hooked(repo.root).write({".pre-commit-config.yaml": hook_config(installed.source, hooks)}).stage()
        assert repo.pre_commit("install", "-t", "pre-commit", "-t", "pre-merge-commit", "-t", "pre-push")[0]
        return repo.commit() if commit else repo

    return install
