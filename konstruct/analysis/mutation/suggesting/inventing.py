"""Made-up values. Equal values stay equal, and each keeps its side of every literal that the model tests it by."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import count, groupby, islice
from uuid import UUID

from konstruct.core.sql.mutants.literals import Literals

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?", re.ASCII)
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)(?:([ T])(\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[+-][\d:]+)?)?", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
# Anything but ASCII's punctuation and spaces, which give a value the shape that a model may split it by.
_WORD = re.compile(r"[^\x00-/:-@\[-`{-\x7f]+")
_SYNTAX = ("true", "false", "null", "nan", "inf", "infinity")
_NAMES = ("alfa", "bravo", "delta", "echo", "golf", "hotel", "kilo", "lima", "oscar", "tango")
_MIDNIGHT = "00:00:00"
_LONGEST_SPAN = 40_000  # days


@dataclass(frozen=True)
class Spacing:
    """How far apart the numbers and days are, and whether they start at the literal above them or the one below."""

    step: int
    from_above: bool = False
    keeps_lengths: bool = False  # of digits within a text, as in a phone number. Otherwise they are a number too


SPACINGS = (
    Spacing(10, keeps_lengths=True),
    Spacing(1),
    Spacing(1, True),
    Spacing(400, True),
    Spacing(4000),
    Spacing(4000, True),
)


def invent(texts: Collection[str], literals: Literals, spacing: Spacing, types: Iterable[str]) -> dict[str, str]:
    """Another text for each of `texts`, which are values cast to text. `types` name a struct's fields, which stay."""
    left = sorted(set(texts) - set(literals.strings))
    made = {text: text for text in texts if text in literals.strings}
    within = set() if spacing.keeps_lengths else {word for word in _lower_words(left) if word.isdigit()}
    numbers = _numbers([text for text in (*left, *within) if _NUMBER.fullmatch(text)], literals, spacing)
    made |= {text: numbers[text] for text in left if text in numbers}
    made |= _times([found for text in left if (found := _TIME.fullmatch(text)) and _day(text)], literals, spacing)
    made |= {text: str(UUID(int=n)) for n, text in enumerate(filter(_UUID.fullmatch, left), 1)}
    words = _Words(literals, types, texts, {word: numbers[word] for word in within if word in numbers})
    return made | {text: _WORD.sub(lambda found: words.other(found[0]), text) for text in left if text not in made}


def _numbers(texts: list[str], literals: Literals, spacing: Spacing) -> dict[str, str]:
    quoted = (Decimal(text) for text in literals.strings if _NUMBER.fullmatch(text))
    placed = _placed(set(map(Decimal, texts)), {Decimal(0), *literals.bounds, *quoted}, spacing)
    return {text: format(placed[Decimal(text)].normalize(), "f") for text in texts}


def _day(text: str) -> Decimal | None:
    with suppress(ValueError):
        return Decimal(date.fromisoformat(text[:10]).toordinal())
    return None


def _times(found: list[re.Match[str]], literals: Literals, spacing: Spacing) -> dict[str, str]:
    # Any number in the query may be that of `current_date - 30`.
    spans = [*literals.numbers, *(Decimal(n) for text in literals.strings for n in re.findall(r"^\d+(?= day)", text))]
    today = Decimal(date.today().toordinal())
    bounds = {today - int(span) for span in (Decimal(0), *spans) if span < _LONGEST_SPAN}
    bounds |= {day for text in literals.strings if _TIME.match(text) and (day := _day(text))}
    days = {match[0]: _day(match[0]) or today for match in found}
    placed = _placed(set(days.values()), bounds, spacing)
    clocks = sorted({match[3] for match in found if match[3] not in (None, _MIDNIGHT)})
    made_clocks = {clock: f"{9 + n // 60 % 15:02}:{n % 60:02}:00" for n, clock in enumerate(clocks)}
    made = {}
    for match in found:
        made_day = date.fromordinal(min(max(int(placed[days[match[0]]]), 1), date.max.toordinal()))
        clock = f"{match[2]}{made_clocks.get(match[3], _MIDNIGHT)}{match[4] or ''}" if match[3] else ""
        made[match[0]] = f"{made_day}{clock}"
    return made


def _placed(values: set[Decimal], bounds: set[Decimal], spacing: Spacing) -> dict[Decimal, Decimal]:
    """In the same order, and between the same two bounds where there is room."""
    placed, ordered, taken = {value: value for value in values & bounds}, sorted(bounds), values | bounds
    for gap, group in groupby(sorted(values - bounds), lambda value: bisect(ordered, value)):
        own, step = list(group), Decimal(spacing.step)
        if 0 < gap < len(ordered):
            room = (ordered[gap] - ordered[gap - 1]) / (2 * len(own) + 1)
            is_whole = room >= 1 or any(value == int(value) for value in own)
            step = min(step, Decimal(max(int(room), 1)) if is_whole else Decimal(10) ** room.adjusted())
        is_down = gap == 0 or (spacing.from_above and gap < len(ordered))
        start, step = (ordered[gap], -step) if is_down else (ordered[gap - 1], step)
        free = (made for n in range(1, 2 * len(taken)) if (made := start + step * n) not in taken)
        chosen = sorted(islice(free, len(own)))
        # Past the precision of a Decimal a step changes nothing, and the bound itself has to do.
        placed |= dict.fromkeys(own, start) | dict(zip(own, chosen, strict=False))
        taken.update(chosen)
    return placed


class _Words:
    def __init__(self, literals: Literals, types: Iterable[str], real: Iterable[str], made: dict[str, str]) -> None:
        self._kept = {*_SYNTAX, *_lower_words([*literals.strings, *types])}
        self._patterns = sorted(_lower_words(text for text in literals.strings if "%" in text))
        self._taken, self._made = _lower_words(real), made

    def other(self, word: str) -> str:
        key = word.lower()
        if key in self._kept:
            return word
        if key not in self._made:
            self._made[key] = next(made for made in self._candidates(key) if made not in self._taken)
            self._taken.add(self._made[key])
        made = self._made[key]
        return made.upper() if word.isupper() else made if word.islower() else made.capitalize()

    def _candidates(self, word: str) -> Iterator[str]:
        """Each starts or ends as the word does, where a LIKE of the model looks for that."""
        start = max((part for part in self._patterns if word.startswith(part)), key=len, default="")
        end = max((part for part in self._patterns if word.endswith(part)), key=len, default="")
        for n in count():
            if word.isdigit():
                yield f"{start}{10 ** max(min(len(word), 30) - len(start + end) - 1, 0) + n}{end}"
            else:
                yield f"{start}{_NAMES[n % len(_NAMES)]}{n // len(_NAMES) or ''}{end}"


def _lower_words(texts: Iterable[str]) -> set[str]:
    return {word.lower() for text in texts for word in _WORD.findall(text)}
