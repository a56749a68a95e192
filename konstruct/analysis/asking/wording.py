"""Reads a question: what it asks for, and the words that are left to say what it is about."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

_DOES = r"\b(?:does|do|did|would|will|could|can)\b"
_IS = r"\b(?:is|are|was|were|gets?)\b"
_MADE = r"(?:calculated|computed|derived|built|made|produced|populated|sourced|worked out)"
_NEEDS = r"(?:depends?(?: on| upon)?|rel(?:y|ies) on|uses?|reads?(?: from)?|needs?|references?|consumes?|comes? from)"
_REACHES = r"(?:feeds?(?: into)?|affects?|impacts?|flows?(?: into| to)?|go(?:es)?(?: into| to)?|ends? up|drives?)"
_WHAT = r"\b(?:what|which|who)(?: (?:else|other))?(?: (?:models?|columns?|tables?|sources?|dashboards?|tests?))?"
_EDIT = r"(?:chang|dropp?|remov|renam|delet|alter|edit|modify|modifi|touch|break|updat)(?:e|es|ed|ing|s)?"

# The first that fits decides. Where the subject stands matters: `what uses X`, but `what does X use`.
_FORMS = (
    ("downstream", rf"{_WHAT} (?:{_NEEDS}|{_IS} (?:{_MADE} (?:from|on)|using|affected by|impacted by|fed by))\b"),
    ("upstream", rf"{_WHAT} (?:{_REACHES}|makes? up)\b"),
    ("upstream", rf"{_DOES}(.+)\b{_NEEDS}\W*$"),
    ("downstream", rf"{_DOES}(.+)\b{_REACHES}\W*$"),
    (
        "upstream",
        rf"\b(?:how|what|where)\b.*?{_IS}(.+)\b(?:{_MADE}(?: from| of| on)?|affected by|fed by|coming from)\W*$",
    ),
    ("downstream", rf"{_IS}(.+)\bused(?: by| in| for)?\W*$"),
    ("upstream", r"\bhow (?:do \w+|to) (?:calculate|compute|derive|work out)\b"),
)
# Each of these asks wherever it stands, so one question can ask for both.
_CUES = (
    ("downstream", r"\b(?:breaks?|broken|downstream|impact(?:ed)?|affected|blast radius|depend[ae]nts|consumers of)\b"),
    ("downstream", rf"\b(?:happens?(?= if| when)|safe(?:ly)?(?: to)? {_EDIT}|(?:can|if) (?:i|we) {_EDIT})\b"),
    ("upstream", r"\b(?:(?:comes?|came|coming) from|upstream|lineage|trace|provenance|originates?)\b"),
    ("upstream", r"\b(?:sources?|origins?|inputs?|dependencies) (?:of|for|to)\b"),
)
_MAY_ASK = re.compile(rf"(?:{_EDIT}|impact|upstream|downstream|lineage|trace|source|origin|input)\b", re.I)
_MOST_JOINED = 3
_OPENING = r"^\W*(?:(?:what|who|where)(?:'s|’s| is| are| does| do)|define|explain|describe|show(?: me)?|find)\b"  # noqa: RUF001
_ABOUT_WORDS = (
    r"\b(?:(?:definition|meaning) of|meant by|(?:do (?:we|you) )?mean by|who owns)\b|\b(?:means?|defined)\W*$"
)


@dataclass
class Wording:
    directions: set[str]  # downstream, upstream, both or neither
    subject: str


def _without_opening(question: str) -> str:
    """`what is impact score?` without all but `impact score`, which may be a name whatever its words."""
    return re.sub(r"^\s*(?:the|an?|our)\s", "", re.sub(_OPENING, "", question, flags=re.I), flags=re.I).strip(" ?!.")


def _with_names_joined(question: str, is_name: Callable[[str], bool]) -> str:
    """`change count` as `change_count` if that is a name, so that its first word is not taken to ask anything."""
    words = question.split()
    for at in [at for at, word in enumerate(words) if _MAY_ASK.match(word)][:_MOST_JOINED]:
        for start, end in ((at, at + 3), (at - 1, at + 2), (at - 2, at + 1), (at, at + 2), (at - 1, at + 1)):
            if start >= 0 and end <= len(words) and is_name((name := "_".join(words[start:end])).rstrip("?!.,")):
                return " ".join([*words[:start], name, *words[end:]])
    return " ".join(words)


def read(question: str, is_name: Callable[[str], bool]) -> Wording:
    if is_name(whole := _without_opening(question)):
        return Wording(set(), whole)
    directions, rest = set(), _with_names_joined(question, is_name)
    for direction, form in _FORMS:
        if found := re.search(form, rest, re.I):
            directions.add(direction)
            rest = f"{rest[: found.start()]} {found[1] if found.groups() else ''} {rest[found.end() :]}"
            break
    for direction, cue in _CUES:
        rest, count = re.subn(rf"(?<![.\w]){cue}(?!\.\w)", " ", rest, flags=re.I)
        directions |= {direction} if count else set()
    if "downstream" in directions:
        rest = re.sub(rf"(?<![.\w]){_EDIT}\b(?!\.\w)", " ", rest, flags=re.I)
    rest = re.sub(_ABOUT_WORDS, " ", rest, flags=re.I)
    if directions:
        rest = re.sub(r"\b(?:when|how)\b(?! m)", " ", rest, flags=re.I)
    return Wording(directions, " ".join(rest.split()))
