"""Whatever a project calls things, a CommonMark parser with GitHub's tables sees only text."""

import random
import re

from konstruct.core.document import Branch, Code, Folded, Heading, Outline, Paragraph, Span, Table
from konstruct.core.markdown import draw
from konstruct.core.terminal import printable
from tests.comment.pages import PARSER, awkward_texts, fenced, filled, shown, structure

NODE = r'n\d+\(?\["(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|#\d+;)+(?: \(\w+\))?"\]\)?'
MERMAID_LINE = re.compile(rf"flowchart LR|  (?:{NODE}|n\d+ -\.?-> n\d+|style n\d+ stroke:#\w+,stroke-width:3px)")


def every_block(line, text):
    outline = Outline([Branch(line, [Branch(line)])])
    return [Heading(line), Paragraph(["x"]), outline, Table(["a", "b"], [[line, line]]), Folded(text, [Code(text)])]


def test_any_spans_read_back_as_they_were_written():
    text, chance = awkward_texts(1), random.Random(1)
    expected = structure(draw(every_block("x", "x")))
    for _ in range(600):
        line = [Span(text(), chance.choice(["plain", "name", "strong", "dim"])) for _ in range(chance.randint(1, 3))]
        code = text()
        markdown = draw(every_block(line, code))
        assert structure(markdown) == expected, markdown
        written = "".join(printable(re.sub("\r?\n", " ", span.text)) for span in line).strip()
        assert [seen.strip() for seen in shown(markdown)] == [
            written,
            "x",
            written,
            written,
            "a",
            "b",
            written,
            written,
        ]
        assert fenced(markdown, "sql") == [printable(code)]
        if written:
            assert structure(draw([Paragraph(line)])) == structure("x")


def test_a_comment_has_the_same_structure_whatever_the_project_says():
    expected = structure(filled(lambda: "x", 2).comment())
    for seed in range(30):
        review = filled(awkward_texts(seed), 2)
        comment = review.comment()
        assert structure(comment) == expected, comment
        assert all(map(MERMAID_LINE.fullmatch, fenced(comment, "mermaid")[0].split("\n"))), comment
        assert len(review.verdict().splitlines()) == 1


def test_a_link_goes_only_to_its_address_and_only_on_the_web():
    markdown = draw([Paragraph(["See!", Span("it", url="https://a.test/x y)<b>?a=1#c"), Span("no", url="file:///x")])])
    assert PARSER.render(markdown) == '<p>See!<a href="https://a.test/x%20y%29%3Cb%3E?a=1#c">it</a>no</p>\n'


def test_awkward_names_in_real_files(shop):
    shop.edit("definitions.yml", "owner: Finance", "owner: '@finance'")
    shop.edit("definitions.yml", "Order amount", "Amount | <b> #1").commit()
    shop.edit("models/marts/orders.sql", "sum(amount)", "sum(amount) + length('`</details>|@all')")
    shop.git("branch", "@team/#1")
    review = filled(lambda: "x", 0)
    review.diff, review.gate = shop.diff(base="@team/#1"), shop.gate(base="@team/#1")
    comment = review.comment()
    assert ("table_open", "") in structure(comment)
    assert "@finance" in shown(comment) and "`@team/#1`" in comment
    assert any("LENGTH('`</details>|@all')" in line for line in shown(comment))
