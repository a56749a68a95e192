"""What can be told from SQL as text, without loading the parser."""

from __future__ import annotations

import re

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_STRING = r"'(?:[^'\\]|\\.)*+'"
_QUOTED = r'"[^"]*"|`[^`]*`'
_PIECE = re.compile(rf"({_COMMENT})|({_STRING})|{_QUOTED}", re.S)
_TOKEN = re.compile(rf"{_COMMENT}|({_STRING}|{_QUOTED})|(\w+|\S)", re.S)
_CTE = re.compile(r"""(\w+)["`]?\s*(?:\([\w\s,"`]*\)\s*)?\bas\s*(?:(?:not\s+)?materialized\s*)?\(""", re.I)
_TAG = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)|\{#.*?(?:#\}|\Z)", re.S)
_IN_A_TAG = re.compile(rf"{_STRING}|{_QUOTED}|\w+|\S", re.S)
_BRACKET = re.compile(r"[()]")


def blanked(sql: str) -> str:
    """`sql` without its comments and the insides of its strings. Lines keep their numbers."""

    def blank(match: re.Match[str]) -> str:
        lines = "\n" * match[0].count("\n")
        return f" {lines}" if match[1] else f"''{lines}" if match[2] else match[0]

    return _PIECE.sub(blank, sql)


def words(sql: str) -> list[str]:
    """The same for two texts that differ only in layout, comments and the case of unquoted words."""
    return [quoted or plain.lower() for quoted, plain in _TOKEN.findall(sql) if quoted or plain]


def template_words(template: str) -> list[str]:
    """As `words`, for SQL with Jinja in it. A tag keeps its letter case, and counts even inside an SQL comment."""
    tags: list[str] = []

    def stand_in(tag: re.Match[str]) -> str:
        if tag[0].startswith("{#"):
            return ""
        tags.append(" ".join(_IN_A_TAG.findall(tag[0])))
        return f"_tag{len(tags)}_"

    return [*words(_TAG.sub(stand_in, template)), *tags]


def one_line(sql: str) -> str:
    """`sql` without its comments and layout, but with its strings as they are."""
    pattern = rf"({_STRING}|{_QUOTED})|(?:{_COMMENT}|\s)+"
    return re.sub(pattern, lambda match: match[1] or " ", sql, flags=re.S).strip()


def closing_semicolon(sql: str) -> int | None:
    """The line of the semicolon that `sql` ends with, if it does."""
    text = blanked(sql).rstrip() if ";" in sql else ""
    return text.count("\n") + 1 if text.endswith(";") else None


def is_unbalanced(sql: str) -> bool:
    text = re.sub(_QUOTED, "", blanked(sql))
    return text.count("(") != text.count(")")


def ctes(sql: str) -> dict[str, str]:
    """The body of each CTE, by its name in lower case."""
    text, found = blanked(sql), {}
    for match in _CTE.finditer(text):
        depth, end = 1, len(text)
        for bracket in _BRACKET.finditer(text, match.end()):
            depth += 1 if bracket[0] == "(" else -1
            if not depth:
                end = bracket.start()
                break
        found[match[1].lower()] = text[match.end() : end]
    return found


def names(text: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.I) is not None
