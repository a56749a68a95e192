"""GitHub's REST API: pages, redirects and retries, with the token sent to its own host only."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.parse import urljoin, urlsplit

from konstruct.interfaces.ci.event import CiError

_MOST_ATTEMPTS = 5
_MOST_REDIRECTS = 5
_MOST_PAGES = 100
_LONGEST_WAITING = 300.0  # seconds, over the whole run
_TIMEOUT = 30
_NO_ANSWER = 599
_NEXT_PAGE = re.compile(r'<([^>]*)>\s*;\s*rel="next"')


class ApiError(CiError):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status  # only of a refusal that asking again would not change


@dataclass
class Reply:
    status: int
    headers: Message
    body: Any

    @property
    def message(self) -> str:
        said = str(self.body.get("message", ""))[:200] if isinstance(self.body, dict) else ""
        return f"did not answer ({said})" if self.status == _NO_ANSWER else f"answered {self.status} {said}".strip()

    def wait(self, attempt: int) -> float | None:
        """The seconds to leave before trying again, or None if that is of no use."""
        if self.status < 500 and self.status not in (403, 429):
            return None
        if (seconds := self.headers.get("retry-after", "")).isdecimal():
            return float(seconds)
        if self.status >= 500:
            return 2.0**attempt
        reset = self.headers.get("x-ratelimit-reset", "")
        if self.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - time.time(), 0) + 1
        return 60 * 2.0**attempt if self.status == 429 or "rate limit" in self.message.lower() else None


@dataclass
class Api:
    url: str
    token: str = field(repr=False)
    say: Callable[[str], None]
    _waited: float = 0

    def call(self, method: str, path: str, body: Any = None, *, landed: Callable[[], Any] | None = None) -> Any:
        """A request that failed may have been carried out. `landed` gives its result if so, and stops the retry."""
        return self._retried(method, self.url + path, body, landed).body

    def pages(self, path: str) -> Iterator[Any]:
        url = f"{self.url}{path}?per_page=100"
        for _ in range(_MOST_PAGES):
            reply = self._retried("GET", url)
            if not isinstance(reply.body, list):
                raise ApiError("GitHub's answer is not a list")
            yield from reply.body
            if not (link := _NEXT_PAGE.search(reply.headers.get("link", ""))):
                return
            url = urljoin(url, link[1])
        raise ApiError(f"GitHub lists more than {_MOST_PAGES} pages")

    def _retried(self, method: str, url: str, body: Any = None, landed: Callable[[], Any] | None = None) -> Reply:
        attempt = 0
        while (reply := self._followed(method, url, body)).status >= 300:
            wait = reply.wait(attempt)
            attempt += 1
            if wait is None:
                raise ApiError(f"GitHub {reply.message}", reply.status)
            if attempt == _MOST_ATTEMPTS:
                raise ApiError(f"GitHub {reply.message}, at the last of {attempt} tries")
            if self._waited + wait > _LONGEST_WAITING:
                raise ApiError(f"GitHub {reply.message}, and {wait:,.0f} s more is too long to wait")
            self.say(f"GitHub {reply.message}. Trying again in {wait:.0f} s")
            self._waited += wait
            time.sleep(wait)
            if landed and reply.status >= 500 and (result := landed()):
                return Reply(200, reply.headers, result)
        return reply

    def _followed(self, method: str, url: str, body: Any) -> Reply:
        for _ in range(_MOST_REDIRECTS):
            if urlsplit(url)[:2] != urlsplit(self.url)[:2]:
                raise ApiError(f"GitHub pointed to {urlsplit(url).netloc}, and the token is not sent to another host")
            reply = self._sent(method, url, body)
            if reply.status not in (301, 302, 307, 308):
                return reply
            url = urljoin(url, reply.headers.get("location", ""))
        raise ApiError("GitHub redirects without end")

    def _sent(self, method: str, url: str, body: Any) -> Reply:
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "User-Agent": "konstruct",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        data = None if body is None else json.dumps(body).encode()
        # The usual opener follows a redirect by itself, token and all.
        opener = request.OpenerDirector()
        for handler in (
            request.ProxyHandler(),
            request.HTTPHandler(),
            request.HTTPSHandler(),
            request.UnknownHandler(),
        ):
            opener.add_handler(handler)
        try:
            with opener.open(request.Request(url, data, headers, method=method), timeout=_TIMEOUT) as response:
                status, received, text = response.status, response.headers, response.read()
        except (OSError, HTTPException) as error:
            return Reply(_NO_ANSWER, Message(), {"message": str(error)})
        except ValueError:
            # Its text would quote the header.
            raise ApiError("the token or GITHUB_API_URL cannot be used in a request") from None
        try:
            return Reply(status, received, json.loads(text))
        except ValueError:
            return Reply(status, received, None)
