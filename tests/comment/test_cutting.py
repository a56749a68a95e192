"""A comment fits its limit, keeps its findings first, and counts what it leaves out."""

import re
from itertools import count

import pytest

from konstruct.analysis.gate import Finding
from konstruct.core import markdown
from tests.comment.pages import PARSER, awkward_texts, fenced, filled, structure

LINK = "https://ci.test/runs/1"


def numbered(size):
    numbers = count()
    return filled(lambda: f"é{next(numbers)}", size)


def left_out(comment):
    line = comment.rpartition("**Left out to fit:**")[2]
    return {noun: int(n.replace(",", "")) for n, noun in re.findall(r"(\d[\d,]*) ([a-z ]+?)s?(?=[,.]| and)", line)}


def test_every_limit_is_kept_with_nothing_left_open():
    review = filled(awkward_texts(3), 6)
    whole = review.markdown()
    size = len(whole.encode())
    assert review.comment(size) == whole != review.comment(size - 1)
    for limit in [*range(0, 900, 111), *range(900, size, 997)]:
        comment = review.comment(limit)
        assert len(comment.encode()) <= limit
        structure(comment)
        assert fenced(comment, "sh") in ([], fenced(whole, "sh"))
        assert fenced(comment, "mermaid") in ([], fenced(whole, "mermaid"))
        assert limit < 500 or (comment.startswith("### ❌ Konstruct failed") and "Left out to fit" in comment)


def test_findings_are_kept_before_all_else_and_the_rest_share_the_room():
    review = numbered(600)
    review.gate.findings, review.gate.waived = review.gate.findings[:200], []
    review.lock = review.receipts = None
    comment = review.comment(link=LINK)
    assert 64000 < len(comment.encode()) <= 65536
    assert comment.count("**Fix:**") == 200 and "finding" not in left_out(comment)
    assert 0 < comment.count("| before |") == 600 - left_out(comment)["column change"]
    assert "#### Row changes" in comment and fenced(comment, "mermaid") and "Covered " in comment
    assert f'<a href="{LINK}">The whole report</a>' in PARSER.render(comment)


def test_findings_that_do_not_fit_are_counted_and_the_work_grows_in_step(monkeypatch):
    drawn, draw = [], markdown._inline
    monkeypatch.setattr(markdown, "_inline", lambda text, **how: drawn.append(1) or draw(text, **how))
    work = []
    for size in (700, 2800):
        review = numbered(1)
        review.gate.findings *= size
        review.lock, review.receipts, review.problems = None, None, []
        drawn.clear()
        comment = review.comment()
        work.append(len(drawn))
        assert len(comment.encode()) <= 65536 and f"{size:,} findings" in comment.partition("\n")[0]
        assert comment.count("fingerprint") + left_out(comment)["finding"] == size
    assert work[1] < 4 * work[0]


def test_a_selector_is_whole_or_absent():
    review = numbered(1)
    review.diff.selection.models = [f"model_{n}" for n in range(9000)]
    comment = review.comment()
    assert "dbt build" not in comment and left_out(comment) == {"dbt command": 1}
    assert fenced(review.markdown(), "sh") == [f"dbt build --select {review.selector}"]


def test_an_enormous_formula_shows_where_it_differs():
    review = numbered(1)
    column = review.diff.relations[0].columns[0]
    column.before, column.after = ("a + " * 500_000 + end for end in ("gross", "net"))
    comment = review.comment()
    assert (
        len(comment) < 6000 and "+ gross`" in comment and "+ net`" in comment and "`...a" in comment.replace(" + ", "")
    )


@pytest.mark.parametrize("letter", ["x", "`", "@", "日", ":"])
def test_no_one_text_crowds_out_a_finding(letter):
    review = filled(lambda: letter * 100_000)
    review.gate.findings.insert(0, Finding("breaking", letter * 100_000, "a.sql", "Do this."))
    comment = review.comment()
    assert len(comment.encode()) <= 65536 and "**Fix:** Do this." in comment
    assert all(len(annotation.message) < 4096 for annotation in review.annotations())


def test_the_graph_is_capped_and_still_leads_to_the_dashboard():
    comment = numbered(300).markdown()
    (graph,) = fenced(comment, "mermaid")
    assert graph.count('["') == 12 and "n10 -.-> n11" in graph and 'n11(["' in graph
    assert "The graph shows 12 of 301 nodes." in comment
