"""The run's log. A CI runner obeys some of the lines that it sees there, so everything printed passes through here."""

from __future__ import annotations

import base64
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TextIO

from konstruct.core.terminal import printable
from konstruct.interfaces.comment import Annotation

_MOST_OF_A_LEVEL = 10
_LONGEST_MESSAGE = 4096
_LONGEST_TITLE = 255
_LINE_COMMAND = re.compile(r"^([^\w\n]*?):(?=:)", re.MULTILINE)
_INLINE_COMMAND = re.compile(r"##(?=(?:vso|teamcity)?\[)", re.IGNORECASE)


def basic_credentials(token: str) -> str:
    return base64.b64encode(f"x-access-token:{token}".encode()).decode()


@dataclass
class Log:
    stream: TextIO
    token: str = field(default="", repr=False)
    on_github: bool = False
    _annotated: Counter[str] = field(default_factory=Counter)

    def masked(self, text: str) -> str:
        for secret in (self.token, basic_credentials(self.token)) if self.token else ():
            text = text.replace(secret, "***")
        return text

    def say(self, text: str) -> None:
        self._print(_LINE_COMMAND.sub(r"\1: ", self._inert(text)))

    def say_json(self, text: str, stream: TextIO) -> None:
        """No line of JSON starts with `::`, and an escape keeps the value of any `##[` in it."""
        print(_INLINE_COMMAND.sub(r"#\\u0023", self.masked(text)), file=stream, flush=True)

    def problem(self, level: Literal["error", "warning", "notice"], message: str) -> None:
        """Something about the run itself. On GitHub it also shows on the run's page."""
        if not self.annotate(Annotation(level, "", 0, "Konstruct", message)):
            self.say(f"{level.capitalize()}: {message}")

    def annotate(self, note: Annotation) -> bool:
        """False if there is no room for it."""
        if not self.on_github or self._annotated[note.level] >= _MOST_OF_A_LEVEL:
            return False
        self._annotated[note.level] += 1
        place = {"file": note.path, "line": str(max(note.line or 1, 1))} if note.path else {}
        properties = ",".join(
            f"{name}={self._escaped(value, longest).replace(':', '%3A').replace(',', '%2C')}"
            for values, longest in ((place, _LONGEST_MESSAGE), ({"title": note.title}, _LONGEST_TITLE))
            for name, value in values.items()
        )
        self._print(f"::{note.level} {properties}::{self._escaped(note.message, _LONGEST_MESSAGE)}")
        return True

    def _escaped(self, text: str, longest: int) -> str:
        text = self._inert(text)
        units = text.encode("utf-16-le")  # which the runner counts in
        if len(units) > 2 * longest:
            text = units[: 2 * longest - 2].decode("utf-16-le", "ignore") + "…"
        return text.replace("%", "%25").replace("\n", "%0A")

    def _inert(self, text: str) -> str:
        return _INLINE_COMMAND.sub("## ", printable(self.masked(text).replace("\r\n", "\n")))

    def _print(self, text: str) -> None:
        print(text, file=self.stream, flush=True)
