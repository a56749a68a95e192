"""Whatever the shape of an answer, it fits, and its pages make up the whole."""

import random

import msgspec
import pytest

from konstruct.interfaces.mcp_server.caps import LARGEST_JSON, LONGEST_TEXT, cut_json, cut_text


def made_up(rng, depth):
    kind = rng.choice(["number", "text", *(["list", "record", "map"] if depth else [])])
    if kind == "number":
        return rng.randrange(10**6)
    if kind == "text":
        return 'é"x' * rng.choice([1, 1, 1, 1, 300, 20_000 if depth > 1 else 5])
    count = rng.randrange(8) if kind == "record" else rng.choice([0, 3, 70])
    items = [made_up(rng, depth - 1 if count < 10 else depth // 2) for _ in range(count)]
    return items if kind == "list" else {f"a/b~{n}": item for n, item in enumerate(items)}


def restored(whole, part="", offset=0):
    """Puts a value together from its first page and its account of cuts, as an agent would."""
    page, cuts = cut_json(whole, part, offset)
    assert len(msgspec.json.encode([page, cuts])) <= LARGEST_JSON
    by_part = {cut.part: cut for cut in cuts}

    def mend(shown, value, at, start):
        cut = by_part.get(at)
        if isinstance(shown, list):
            shown = [mend(item, value[n], f"{at}/{n}", 0) for n, item in enumerate(shown, start)]
        elif isinstance(shown, dict):
            shown = {
                k: mend(v, value[k], f"{at}/{k.replace('~', '~0').replace('/', '~1')}", 0) for k, v in shown.items()
            }
        elif cut:
            shown = shown[: shown.index(" [cut: ")]
        if cut is None:
            return shown
        assert shown and (cut.offset, cut.count, cut.total) == (start + len(shown), len(value) - cut.offset, len(value))
        rest = restored(value, at, cut.offset)
        return shown | rest if isinstance(shown, dict) else shown + rest

    return mend(page, whole, part, offset)


@pytest.mark.parametrize("seed", range(15))
def test_nothing_is_lost(seed):
    rng = random.Random(seed)
    whole = {"passed": False, **{name: made_up(rng, 3) for name in "abcdef"}}
    assert restored(whole) == whole


def test_one_endless_line_is_cut():
    text, [cut] = cut_text("x" * 50_000)
    assert len(text) < LONGEST_TEXT and cut.offset + cut.count == 50_000


def test_a_long_last_line_does_not_hide_those_before_it():
    text, _ = cut_text("a line\n" * 5_000 + "Rebuild\ndbt build --select " + "model " * 2_000)
    assert len(text) <= LONGEST_TEXT and "Rebuild\ndbt build" in text and text.endswith("more characters]")
