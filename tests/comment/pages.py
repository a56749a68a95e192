"""Reviews to test, and their Markdown as a real parser reads it."""

import html
import random
import re
from itertools import count

from markdown_it import MarkdownIt

from konstruct.analysis.diff import ColumnChange, DefinitionsChange, Diff, RelationChange, Selection, YamlChange
from konstruct.analysis.diff.reach import Reached, TouchedTerm
from konstruct.analysis.gate import Finding, Gate, Waived
from konstruct.analysis.lock.changes import Attribution, PinChange
from konstruct.analysis.lock.results import LockCheck
from konstruct.analysis.receipts.results import CheckedReceipt, ReceiptCheck
from konstruct.interfaces.comment import Review

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
LINKED = re.compile(r"@\w|#\d|\bgh-\d|://|www\.|(?<!\w):\w+:", re.IGNORECASE)
FOLD = re.compile(r"<details>\n<summary>(?:[^<>\n]|</?code>)*</summary>\n|</details>\n?")
SCRAPS = [
    *"@#`\\|*_~$!<>[]()&\"'-+=.:; \t\n\r\x1b\u202e\xa0é日",
    *[
        "@finance",
        "#12",
        "GH-7",
        "a/b#1",
        "``",
        "```",
        "~~~",
        "\n\n",
        "\r\n",
        "    ",
        "**",
        "__",
        "---",
        "| - |",
        "\\|",
    ],
    *[
        "12.",
        "1)",
        "# ",
        "> ",
        "- ",
        "[ ] ",
        "[a](b)",
        "![a](b)",
        "[a]: b",
        "<b>",
        "</details>",
        "<!--",
        "-->",
        "&#64;x",
    ],
    *[
        "&amp;",
        "http://a.test",
        "WWW.a.test",
        ":smile:",
        "x",
        "team",
        "7",
        '"]',
        "%%{init: {}}%%",
        "direction TB",
        "end",
    ],
]


def awkward_texts(seed):
    chance = random.Random(seed)
    return lambda: "".join(chance.choices(SCRAPS, k=chance.randint(1, 5)))


def review_of(repo, **more):
    return Review("", repo.diff(), repo.gate(), **more)


def filled(text, size=1):
    """A review with `size` of everything, and `text()` wherever a project has a say."""

    numbers = count()  # equal notes are shown once

    def several(make):
        return [make() for _ in range(size)]

    def finding():
        return Finding("breaking", text(), f"models/{text()}x", text(), 3, "0123456789ab")

    def relation():
        column = ColumnChange(text(), "changed", text(), text(), None, [], text(), text())
        change = RelationChange(text(), text(), "model", "modified", None, [column], [text()], [text()])
        change.causes, change.settings, change.added_english = [text()], [text()], [text()]
        return change

    def pin():
        edit = Attribution(text(), "abcdef012", text(), "2026-01-01", text(), text())
        return PinChange(text(), text(), ["formula"], text(), None, None, text(), text(), changed_by=[edit])

    def receipt():
        return CheckedReceipt(
            "r1",
            "stale",
            f"{text()}x",
            1,
            None,
            [],
            text(),
            [pin()],
            [text()],
            [f"{next(numbers)}{text()}"],
            blocks=True,
        )

    diff = Diff(text(), "HEAD", {}, relations=several(relation), selection=Selection(several(text)))
    diff.other, diff.refactored, diff.warnings = several(text), several(text), [f"{n}{text()}" for n in range(size)]
    diff.yaml, diff.definitions = [YamlChange(text(), several(text))], [DefinitionsChange(text(), [text()])]
    diff.approved_terms = several(
        lambda: TouchedTerm(text(), "kept", "approved", None, f"a{text()}", "b", True, text())
    )
    diff.reached = [Reached(str(n), text(), "model", "modified", [str(n + 1)]) for n in range(size)]
    diff.reached.append(Reached(str(size), text(), "exposure", "downstream", [], text(), text()))
    gate = Gate(text(), several(finding), waived=several(lambda: Waived(finding(), text())), notices=several(finding))
    lock = LockCheck("konstruct.lock", size, several(pin))
    return Review(f"p{text()}x", diff, gate, lock, ReceiptCheck(text(), several(receipt)), problems=[text()])


def structure(markdown):
    """The kinds of its blocks. It fails on any markup that only a project's text could have brought."""
    tokens, depth = PARSER.parse(markdown), 0
    for token in tokens:
        if token.type == "html_block":
            assert FOLD.fullmatch(token.content), token.content
            assert not LINKED.search(html.unescape(re.sub("<code>.*?</code>", " ", token.content)))
            depth += -1 if token.content.startswith("</") else 1
        for child in token.children or []:
            assert child.type in ("text", "code_inline", "strong_open", "strong_close"), markdown
            assert child.type != "text" or not LINKED.search(child.content), child.content
    assert depth == 0
    return [(token.type, token.info) for token in tokens]


def shown(markdown):
    """The text that a reader sees on each line."""
    return ["".join(child.content for child in t.children) for t in PARSER.parse(markdown) if t.type == "inline"]


def fenced(markdown, language):
    return [t.content.removesuffix("\n") for t in PARSER.parse(markdown) if t.type == "fence" and t.info == language]
