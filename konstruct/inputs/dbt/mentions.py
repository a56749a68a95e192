"""What a properties file names outside its entries' own fields, and the shapes in it that dbt refuses."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from konstruct.core import yamlio
from konstruct.inputs.dbt.packages import as_dict, as_list

_SECTIONS = ("models", "seeds", "snapshots", "sources", "exposures", "macros", "metrics", "semantic_models")
_PARTS = ("tables", "versions", "columns", "arguments", "entities", "dimensions", "measures")
_LISTS = ("tables", "versions", "columns", "tests", "data_tests", "constraints")
_DOC = re.compile(r"""\{\{-?\s*doc\s*\(\s*(?:['"]\w+['"]\s*,\s*)?['"](\w+)['"]\s*\)""")


@dataclass
class Mention:
    kind: Literal["doc", "ref", "shape"]
    text: str  # a docs block's name, a call of `ref`, or what is wrong
    section: str
    owner: str  # the name of the item that holds it
    line: int | None


def mentions_in(document: dict[str, Any]) -> Iterator[Mention]:
    for section in _SECTIONS:
        if _is_no_list(document.get(section)):
            yield Mention("shape", f"'{section}' should be a list", section, "", 1)
        for item in map(as_dict, as_list(document.get(section))):
            yield from _in_item(section, item)


def _in_item(section: str, item: dict[str, Any]) -> Iterator[Mention]:
    owner, parts = str(item.get("name")), [item]
    # Whether it is switched on may rest on Jinja.
    is_on = as_dict(item.get("config")).get("enabled", True) is True
    for part in parts:
        parts += [inner for key in _PARTS for inner in as_list(part.get(key)) if isinstance(inner, dict)]
        line = yamlio.line_of(part)
        yield from (Mention("shape", text, section, owner, line) for text in _misshapen(part))
        if is_on and isinstance(description := part.get("description"), str):
            yield from (Mention("doc", name, section, owner, line) for name in _DOC.findall(description))
        if is_on and section == "semantic_models" and isinstance(part.get("model"), str):
            yield Mention("ref", part["model"], section, owner, line)


def _is_no_list(value: object) -> bool:
    return bool(value) and not isinstance(value, list) and not (isinstance(value, str) and "{" in value)


def _misshapen(part: dict[str, Any]) -> Iterator[str]:
    name = part.get("name", part.get("v"))
    yield from (f"'{key}' of {name} should be a list" for key in _LISTS if _is_no_list(part.get(key)))
    for test in (test for key in ("tests", "data_tests") for test in as_list(part.get(key))):
        if isinstance(test, dict) and len(test) > 1 and "test_name" not in test:
            first, second, *_ = test
            yield f"'{second}' should be indented under the test {first} of {name}"
