import json
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import pytest
from typer.testing import CliRunner

from konstruct.interfaces.cli import app
from tests.ci.hub import TOKEN, Hub
from tests.ci.runner import Outcome, Runner, read_outputs
from tests.repo import PROJECT, Repo

MODELS = {"fees": "select loan_id, fee, days from @loans", "totals": "select sum(fee) as total from @fees"}


@dataclass
class World:
    """A repository on the stand-in, an event in it, and a job's checkout."""

    folder: Path
    origin: Repo
    hub: Hub
    runner: Runner
    event: str = ""
    payload: dict = field(default_factory=dict)

    @property
    def clone(self):
        return Repo(self.folder / "workspace")

    def tip(self, name="HEAD"):
        return self.origin.git("rev-parse", name)

    def on(self, branch):
        self.origin.git("checkout", "-q", *([] if self.origin.git("branch", "--list", branch) else ["-b"]), branch)
        return self.origin

    def happens(self, event, commit, *options, **payload):
        """Checks `commit` out as actions/checkout does, with no credentials left behind."""
        self.event, self.payload = event, {"repository": {"default_branch": "main"}, **payload}
        shutil.rmtree(self.clone.root, ignore_errors=True)
        clone = Repo.create(self.clone.root)
        clone.git("remote", "add", "origin", self.origin.root.as_uri())
        clone.git("fetch", "-q", *(options or ["--depth=1"]), "origin", f"+{commit}:refs/remotes/pull/7")
        if "--filter=blob:none" in options:
            clone.git("sparse-checkout", "set", "models")
        clone.git("checkout", "-q", "--detach", commit)
        clone.git("remote", "set-url", "origin", f"{self.hub.url}/acme/shop.git")
        return self

    def pull_request(self, *options, checkout=None, base=None, source="acme/shop"):
        """From `work` into `main`."""
        tree = self.origin.git("merge-tree", "--write-tree", "main", "work")
        merge = self.origin.git("commit-tree", tree, "-p", "main", "-p", "work", "-m", "Merge")
        self.origin.git("update-ref", "refs/pull/7/merge", merge)
        head = {"sha": self.tip("work"), "ref": "work", "repo": {"full_name": source}}
        request = {"number": 7, "head": head, "base": {"sha": base or self.tip("main"), "ref": "main"}}
        return self.happens("pull_request", self.tip(checkout or merge), *options, pull_request=request)

    def environment(self):
        (self.folder / "event.json").write_text(json.dumps(self.payload))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": self.event,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_API_URL": self.hub.api,
            "GITHUB_SERVER_URL": self.hub.url,
            "GITHUB_RUN_ID": "1",
        }

    def action(self, env=None, **inputs):
        inputs = {name.replace("_", "-"): value for name, value in inputs.items()}
        return self._checked(self.runner.run(self.clone.root, self.environment() | (env or {}), TOKEN, inputs))

    def command(self, *flags, env=None):
        """`konstruct ci` in this process, which is quicker. With no event, as in any other CI."""
        output, summary = self.folder / "output", self.folder / "summary"
        output.write_text("")
        summary.write_text("")
        files = {"GITHUB_OUTPUT": str(output), "GITHUB_STEP_SUMMARY": str(summary), "GITHUB_TOKEN": TOKEN}
        variables = (self.environment() | files if self.event else {}) | (env or {})
        with mock.patch.dict(os.environ, variables), pytest.MonkeyPatch.context() as patch:
            patch.chdir(self.clone.root)
            self.result = CliRunner().invoke(app, ["ci", *flags], catch_exceptions=False)
        return self._checked(
            Outcome(self.result.exit_code, self.result.output, summary.read_text(), read_outputs(output))
        )

    def json(self, *flags, **options):
        self.command("--json", *flags, **options)
        return json.loads(self.result.stdout)

    def _checked(self, outcome):
        assert TOKEN not in repr((outcome, self.hub.comments))
        assert TOKEN not in (self.clone.root / ".git/config").read_text()
        assert self.clone.git("status", "--porcelain", "--untracked-files=no") == ""
        return outcome


@pytest.fixture(autouse=True)
def outside_any_ci(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GITHUB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path / "origin") as hub:
        yield hub


@pytest.fixture
def world(tmp_path, hub):
    origin = Repo.create(tmp_path / "origin").write(PROJECT).models(**MODELS).commit("Start")
    for setting in ("allowAnySHA1InWant", "allowFilter"):
        origin.git("config", f"uploadpack.{setting}", "true")
    return World(tmp_path, origin, hub, Runner(tmp_path / "runner"))
