"""Where other people's machines can get Konstruct, going by where this copy came from."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from konstruct.core.errors import KonstructError
from konstruct.engine.git import Repository

_ON_GITHUB = re.compile(r"(?:https://|ssh://git@|git@)github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?")


@dataclass(frozen=True)
class Origin:
    url: str
    rev: str

    @property
    def github_name(self) -> str | None:
        return found[1] if (found := _ON_GITHUB.fullmatch(self.url)) else None


def find_origin(repo: str | None, rev: str | None) -> Origin | None:
    installed = _installed_from()
    url = repo or (installed and installed.url)
    if not url:
        if rev:
            raise KonstructError("this copy was not installed from a git URL, so --rev needs --repo too")
        return None
    rev = rev or (installed and installed.rev) or (_head_of(Path(url)) if repo else None)
    if not rev:
        raise KonstructError("--repo needs --rev too: the tag or commit to pin")
    if not re.fullmatch(r"\w[\w./+-]*", rev):
        raise KonstructError(f"'{rev}' is not the name of a tag or commit")
    # The file is for committing, and a clone's URL may hold a token.
    return Origin(re.sub(r"^(https?://)[^/]*@", r"\1", url), rev)


def _head_of(folder: Path) -> str | None:
    return Repository(folder).commit("HEAD") if (folder / ".git").exists() else None


def _installed_from() -> Origin | None:
    record = json.loads(distribution("konstruct").read_text("direct_url.json") or "{}")
    if "vcs_info" in record:
        return Origin(record["url"], record["vcs_info"]["commit_id"])
    checkout = Path(url2pathname(urlsplit(record["url"]).path)) if "dir_info" in record else None
    if checkout is None or (head := _head_of(checkout)) is None:
        return None
    remote = Repository(checkout).answer("remote", "get-url", "origin") or ""
    return Origin(remote, head) if re.match(r"(https?|ssh)://|\w+@", remote) else None
