"""What GitHub Actions tells a run about itself."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from konstruct.core import jsonio
from konstruct.core.errors import KonstructError

_TOKEN_VARIABLES = ("KONSTRUCT_GITHUB_TOKEN", "GITHUB_TOKEN")


class CiError(KonstructError):
    """The run cannot do what it was asked to."""


@dataclass
class Event:
    name: str
    payload: Any
    repository: str  # owner/name
    api_url: str
    server_url: str
    run_id: str

    def field(self, path: str) -> str:
        """A value of the payload, such as `pull_request.head.sha`. Empty if it is missing or false."""
        value = self.payload
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return str(value or "")

    @property
    def pull_request(self) -> str:
        return self.field("pull_request.number")

    @property
    def run_url(self) -> str | None:
        return f"{self.server_url}/{self.repository}/actions/runs/{self.run_id}" if self.run_id else None

    @property
    def is_privileged(self) -> bool:
        """Whether a stranger can start the run, though it has the repository's secrets."""
        return self.name in ("pull_request_target", "workflow_run", "issue_comment")


def on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def read_event() -> Event | None:
    """None in any other CI."""
    if not on_github():
        return None
    given = os.environ.get
    path = given("GITHUB_EVENT_PATH")
    return Event(
        given("GITHUB_EVENT_NAME", ""),
        jsonio.loads(Path(path).read_bytes(), path) if path else {},
        given("GITHUB_REPOSITORY", ""),
        given("GITHUB_API_URL", "").rstrip("/"),
        given("GITHUB_SERVER_URL", "").rstrip("/"),
        given("GITHUB_RUN_ID", ""),
    )


def take_token() -> str:
    """The token. Every variable that holds it is removed, since templates and dbt can read the environment."""
    token = next(filter(None, (os.environ.get(name, "").strip() for name in _TOKEN_VARIABLES)), "")
    for name in [name for name, value in os.environ.items() if token and token in value]:
        del os.environ[name]
    return token
