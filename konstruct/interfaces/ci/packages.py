"""Installs the dbt packages that a tree needs and that are not at hand.

`dbt deps` runs on a copy of the dependency files alone, and what it installs goes to the cache. So the base gets its
own versions, and nothing in the checkout changes.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from konstruct.core.tree import Tree, join
from konstruct.engine import trust
from konstruct.engine.cache import open_memo
from konstruct.engine.git import clean_environment
from konstruct.engine.reading import Reader
from konstruct.engine.workspace import Workspace
from konstruct.inputs.dbt import installed
from konstruct.inputs.dbt.packages import DEPENDENCY_FILES, Package, with_local_packages
from konstruct.interfaces.ci.event import CiError
from konstruct.interfaces.ci.log import Log

_DBT = "dbt-core>=1.10.8,<1.12"
_LONGEST_RUN = 600


@dataclass
class Installer:
    scratch: Path
    log: Log
    why_not: str = ""  # why dbt is not to be run
    _outcomes: dict[tuple[Path, tuple[str, ...]], str] = field(default_factory=dict)  # what went wrong, or nothing

    def provide(self, workspace: Workspace, sides: dict[str, Tree]) -> list[str]:
        """Returns what could not be installed, and why. Of the named trees, the first one's configuration holds."""
        first = next(iter(sides.values()))
        config = workspace.config_in(first)
        lacks: dict[str, str] = {}
        with open_memo(workspace.top) as memo:
            reader = Reader(workspace, config, memo, trust.is_trusted(workspace, config, first, memo))
            for side, tree in sides.items():
                for root in reader.roots(tree)[0]:
                    local = with_local_packages(root, reader.settings(root), memo, [])
                    wanted = tuple(installed.wanted_versions(local, memo))
                    if not installed.needs_installing(local, reader.settings(root), memo):
                        continue
                    if (workspace.top, wanted) not in self._outcomes:
                        self._outcomes[workspace.top, wanted] = self.why_not or self._install(reader, local, side)
                    if problem := self._outcomes[workspace.top, wanted]:
                        lacks.setdefault(
                            root.folder, f"the packages of {root.name} at {side} were not installed: {problem}"
                        )
        return list(lacks.values())

    def _install(self, reader: Reader, local: list[Package], side: str) -> str:
        root = local[0]
        self.log.say(f"Installing the packages of {root.name} at {side}")
        copy = Path(tempfile.mkdtemp(dir=self.scratch))
        texts = _copy_dependency_files(local, copy)
        command, problem = self._dbt
        if problem:
            return problem
        settings = reader.settings(root)
        arguments = ["deps", "--project-dir", str(copy / root.folder), "--vars", json.dumps(settings.vars, default=str)]
        configured = {name: value for name, value in settings.env.items() if name.encode() in texts}
        try:
            _run("dbt deps", [*command, *arguments], copy / root.folder, configured)
        except CiError as error:
            return self.log.masked(str(error))
        installed.remember_installation(local, copy, reader.memo)
        return ""

    @cached_property
    def _dbt(self) -> tuple[list[str], str]:
        """The user's own dbt or else a private one, as a command; or why there is none."""
        if found := shutil.which("dbt") or shutil.which("dbt", path=sysconfig.get_path("scripts")):
            return [os.path.abspath(found)], ""
        self.log.say("There is no dbt on PATH, so one is being installed in a temporary folder")
        venv = self.scratch / "dbt"
        scripts = Path(sysconfig.get_path("scripts", "venv", {"base": str(venv)}))
        try:
            _run("python -m venv", [sys.executable, "-I", "-m", "venv", str(venv)], self.scratch)
            _run("pip install", [str(scripts / "python"), "-I", "-m", "pip", "install", "-q", _DBT], self.scratch)
        except CiError as error:
            return [], f"there is no dbt on PATH, and {self.log.masked(str(error))}"
        # It is not the dbt that the project runs on, so its version must not rule a package out.
        return [str(scripts / "dbt"), "--no-version-check"], ""


def _copy_dependency_files(local: list[Package], copy: Path) -> bytes:
    """Returns all their text."""
    texts = b""
    for package in (package for package in local if not package.folder.startswith(("..", "/"))):
        (copy / package.folder).mkdir(parents=True, exist_ok=True)
        # Not the real file, whose `packages-install-path` would have dbt empty any folder that it names.
        spec = {"name": package.name, "version": "1.0.0", "config-version": 2, "profile": package.name}
        (copy / package.project_file).write_text(json.dumps(spec))
        for path in (join(package.folder, name) for name in (*DEPENDENCY_FILES, installed.LOCK_FILE)):
            if path in package.tree.files:
                (copy / path).write_bytes(data := package.tree.read(path))
                texts += data
    return texts


def _run(what: str, command: Sequence[str], folder: Path, defaults: dict[str, str] | None = None) -> None:
    env = {name: value for name, value in clean_environment().items() if not name.startswith("ACTIONS_")}
    env = (defaults or {}) | env | {"DO_NOT_TRACK": "1", "DBT_USE_COLORS": "false", "GIT_TERMINAL_PROMPT": "0"}
    try:
        done = subprocess.run(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LONGEST_RUN
        )
    except subprocess.TimeoutExpired:
        raise CiError(f"`{what}` did not finish in {_LONGEST_RUN // 60} minutes") from None
    except OSError as error:
        raise CiError(f"`{what}` did not start: {error}") from None
    if done.returncode:
        output = (done.stdout + done.stderr).decode(errors="replace")
        cause = output.partition("Traceback (most recent")[0].rpartition("Encountered an error:")[2] or output[-400:]
        raise CiError(f"`{what}` failed: {' '.join(cause.split())[:400]}")
