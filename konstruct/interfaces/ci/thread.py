"""Keeps one comment for each project on a pull request."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import msgspec

from konstruct.core.memo import digest
from konstruct.interfaces.ci.api import Api, ApiError

LONGEST_COMMENT = 65536
_MARKER = re.compile(r"<!-- konstruct \w+ -->")
_WORKFLOW_AUTHOR = "github-actions[bot]"


class _User(msgspec.Struct):
    login: str


class _Comment(msgspec.Struct):
    id: int
    body: str | None = None
    user: _User | None = None  # None once the account is deleted


def marker(project: str) -> str:
    """What a project's comment starts with. It is a hash, since a folder's name could end an HTML comment."""
    return f"<!-- konstruct {digest(project)} -->"


def _comment(answer: object) -> _Comment:
    try:
        return msgspec.convert(answer, _Comment)
    except msgspec.ValidationError:
        raise ApiError("GitHub's answer is not a comment") from None


@dataclass
class Thread:
    api: Api
    repository: str
    number: str

    @property
    def _path(self) -> str:
        return f"/repos/{self.repository}/issues/{self.number}/comments"

    @cached_property
    def _author(self) -> str:
        try:
            return msgspec.convert(self.api.call("GET", "/user"), _User).login
        except msgspec.ValidationError:
            raise ApiError("GitHub's answer is not a user") from None
        except ApiError as error:
            # Only a person's token may ask who it is.
            if error.status not in (403, 404):
                raise
            return _WORKFLOW_AUTHOR

    @cached_property
    def _comments(self) -> list[_Comment]:
        return [_comment(answer) for answer in self.api.pages(self._path)]

    def _own(self, project: str, *, afresh: bool = False) -> list[_Comment]:
        """Oldest first."""
        if afresh:
            del self._comments
        marked = (comment for comment in self._comments if (comment.body or "").startswith(marker(project)))
        return [comment for comment in marked if comment.user and comment.user.login == self._author]

    def put(self, project: str, text: str, *, create: bool = True) -> None:
        """Without `create`, only a comment that is already there is brought up to date."""
        body = f"{marker(project)}\n\n{text}"
        if self._settle(self._own(project), body) or not create:
            return

        def landed() -> _Comment | None:
            return next(iter(self._own(project, afresh=True)), None)

        posted = _comment(msgspec.to_builtins(self.api.call("POST", self._path, {"body": body}, landed=landed)))
        # An app's token learns its name only now. And a lost request, or another run, may have posted meanwhile.
        self._author = posted.user.login if posted.user else self._author
        self._settle(self._own(project, afresh=True), body)

    def withdraw_all_but(self, projects: list[str], text: str) -> None:
        """A verdict on a project that has moved or gone must not be left standing."""
        kept = tuple(map(marker, projects))
        for comment in self._comments:
            first_line = (comment.body or "").partition("\n")[0].strip()
            is_marked = _MARKER.fullmatch(first_line) and first_line not in kept
            if is_marked and comment.user and comment.user.login == self._author:
                self._settle([comment], f"{first_line}\n\n{text}")

    def _settle(self, own: list[_Comment], body: str) -> bool:
        """Leaves only the first of `own` that is still there, saying `body`. False if none is."""
        is_kept = False
        for comment in own:
            path = f"/repos/{self.repository}/issues/comments/{comment.id}"
            try:
                if is_kept:
                    self.api.call("DELETE", path)
                elif comment.body != body:
                    self.api.call("PATCH", path, {"body": body})
                is_kept = True
            except ApiError as error:
                if error.status != 404:
                    raise
        return is_kept
