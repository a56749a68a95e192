"""The little Jinja that a pasted query has: `ref`, `source`, `config` and comments."""

from __future__ import annotations

import re
from dataclasses import dataclass

from konstruct.core.sql.records import SqlError

_OPENING = re.compile(r"""--[^\n]*|/\*.*?(?:\*/|\Z)|'[^']*(?:'|\Z)|"[^"]*(?:"|\Z)|(\{[{%#])""", re.S)
_CALL = re.compile(r"\{\{[-+]?\s*(ref|source|config)\s*\((.*)\)\s*[-+]?\}\}", re.S)
_ARGUMENT = re.compile(r"""\s*(?:(?:v|version)\s*=\s*['"]?(?P<version>[\w.]+)['"]?|(['"])(?P<name>[^'"]+)\2)\s*""")


class TemplateError(SqlError):
    """Jinja that only dbt can turn into SQL."""


@dataclass(frozen=True)
class Call:
    function: str  # ref or source
    names: tuple[str, ...]
    version: str | None
    end: int


def without_jinja(text: str) -> tuple[str, dict[int, Call]]:
    """SQL of the same length and lines, and the call that the name at each place in it stands for."""
    pieces, calls, done, at = [], {}, 0, 0
    while found := _OPENING.search(text, at):
        at = found.end()
        if not found[1]:
            continue
        start, end = found.start(), text.find("#}" if found[1] == "{#" else "}}", at) + 2
        tag = text[start:end]
        call = _CALL.fullmatch(tag)
        arguments = [_ARGUMENT.fullmatch(part) for part in call[2].rstrip(", \n").split(",")] if call else []
        blank = re.sub(r"[^\n]", " ", tag)
        if call and call[1] != "config" and all(arguments) and arguments[0] and arguments[0]["name"]:
            names = tuple(argument["name"] for argument in arguments if argument and argument["name"])
            version = next((argument["version"] for argument in arguments if argument and argument["version"]), None)
            calls[start] = Call(call[1], names, version, end)
            blank = "t" + blank[1:]
        elif not tag or not (found[1] == "{#" or (call and call[1] == "config")):
            raise TemplateError("it has Jinja other than ref, source and config", text.count("\n", 0, start) + 1)
        pieces += [text[done:start], blank]
        done = at = end
    return "".join([*pieces, text[done:]]), calls
