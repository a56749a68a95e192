"""A column's history and release notes, from real git histories."""

import os

import pytest

from konstruct import Project, QueryError
from tests.repo import PROJECT, Repo

TERM = "terms:\n  - {name: Fees, definition: All fees., owner: Desk, status: agreed, columns: owed.fees}\n"
EXPOSURE = "exposures: [{name: board, type: dashboard, owner: {name: Desk}, depends_on: [\"ref('report')\"]}]"
OWED = "models/owed.sql"
APPROVE = ("definitions.yml", "status: agreed", "status: approved, approved: 2026-01-01")


@pytest.fixture
def repo(repo):
    repo.models(
        owed="select member_id,\n\n\n{{ total('fee') }} as fees,\n\n\nmax(days) as days\nfrom @loans\ngroup by 1\n"
    )
    repo.models(report="select fees * 2 as doubled from @owed")
    repo.write(
        {
            "macros/m.sql": "{% macro total(x) %}sum({{ x }}){% endmacro %}",
            "definitions.yml": TERM,
            "models/e.yml": EXPOSURE,
        }
    )
    repo.commit("Start", env=on("2026-01-01")).git("tag", "v1")
    return repo


def on(day):
    return os.environ | {"GIT_COMMITTER_DATE": f"{day}T12:00:00", "GIT_AUTHOR_DATE": f"{day}T12:00:00"}


def formulas(repo, column="owed.fees", **options):
    return [(change.commit.subject, change.after) for change in repo.project.history(column, **options).formulas]


def headlines(repo, *args, **options):
    return [
        (change.commit.subject, change.headline()) for change in repo.project.release_notes(*args, **options).changes
    ]


def test_history_follows_macros_and_moves_and_skips_reformats(repo):
    repo.edit("macros/m.sql", "sum(", "max(").commit("Macro\n\nCo-authored-by: Night shift <n@example.com>")
    repo.edit(OWED, "select", "SELECT").commit("Reformat")
    repo.git("mv", OWED, "models/dues.sql")
    repo.edit("models/report.sql", "owed", "dues").edit("models/dues.sql", "as fees", "+ 1 as fees").commit("Rename")
    repo.edit("models/dues.sql", "+ 1", "+ 2")
    assert formulas(repo, "dues.fees") == [
        ("Start", "SUM(loans.fee)"),
        ("Macro", "MAX(loans.fee)"),
        ("Rename", "MAX(loans.fee) + 1"),
        ("Uncommitted changes", "MAX(loans.fee) + 2"),
    ]
    history = repo.project.history("dues.fees")
    assert (history.formulas[1].commit.by, history.formulas[1].path) == ("Test with Night shift", OWED)
    assert headlines(repo) == [("Rename", "dues.fees: formula changed"), ("Macro", "owed.fees: formula changed")]
    renamed, earlier = repo.project.release_notes().changes
    assert renamed.previous_path == OWED and earlier.node_id == "model.p.dues#fees"


def test_approval_goes_by_ancestry_and_not_by_date(repo):
    def approved():
        return repo.project.history("owed.fees").approved_since_last_change

    assert approved() is None
    repo.git("checkout", "-qb", "side")
    repo.edit(OWED, "as fees", "+ 1 as fees").commit("Add one", env=on("2026-02-01")).git("checkout", "-q", "main")
    repo.edit(*APPROVE).commit("Approve", env=on("2026-03-01"))
    assert approved() is True
    repo.git("merge", "-q", "side")
    assert approved() is False and formulas(repo)[1:] == [("Add one", "SUM(loans.fee) + 1")]
    change = next(change for change in repo.project.release_notes().changes if change.kind == "formula")
    assert change.approvals[0].text() == "'Fees' (bound to it) is approved, but not since this change"
    repo.edit("definitions.yml", "2026-01-01", "2026-04-01").commit("Approve again")
    assert approved() is True and repo.project.history("owed.fees").last_approval.commit.subject == "Approve again"
    (change,) = repo.project.release_notes(until="side").changes
    assert change.approvals[0].approved.subject == "Approve again"


def test_history_says_when_the_rows_changed_since_the_approval(repo):
    repo.edit(*APPROVE).commit().edit(OWED, "group by", "where days > 1 group by").commit()
    assert "have changed since the approval" in repo.project.history("owed.fees").notes[0]


def test_a_merge_is_listed_only_for_what_it_changes_itself(repo):
    repo.git("checkout", "-qb", "side")
    repo.edit(OWED, "as fees", "+ 1 as fees").commit("Side").git("checkout", "-q", "main")
    repo.edit(OWED, "max(days)", "min(days)").commit("Main").git("merge", "-q", "--no-commit", "side")
    repo.edit(OWED, "group by", "where days > 1 group by").commit("Merge")
    assert sorted(headlines(repo)) == [
        ("Main", "owed.days: formula changed"),
        ("Merge", "owed: rows changed"),
        ("Side", "owed.fees: formula changed"),
    ]


def test_an_entry_has_english_reach_and_terms_in_every_format(repo):
    repo.edit(OWED, "{{ total('fee') }}", "min(fee)").edit(OWED, "group by", "where days > 1 group by").edit(*APPROVE)
    formula, rows, term = repo.commit("Fix <b>@all</b>").project.release_notes().changes
    assert (formula.before, formula.before_english) == ("SUM(loans.fee)", "the sum of [fee]")
    assert formula.affected.to_dict() == {
        "columns": 1,
        "relations": 1,
        "exposures": ["board (Desk)"],
        "terms": ["Fees"],
    }
    assert rows.added_english == ["keeps only rows where [days] is more than 1"]
    assert formula.approvals[0].approved.sha == formula.commit.sha
    assert term.fields == {"status": ("agreed", "approved"), "approved": (None, "2026-01-01")}
    assert "3 changes in 1 of 1 commit since v1." in repo.cli("release-notes").stdout
    assert "`<b>@all</b>`" in repo.cli("release-notes", "--format", "markdown").stdout
    assert repo.json("release-notes")["changes"][0]["after"] == "MIN(loans.fee)"
    assert repo.json("history", "owed.fees")["approved_since_last_change"] is True


def test_ranges_by_tag_date_and_limit(repo):
    for day, n in (("2026-02-01", 1), ("2026-03-01", 2), ("2026-04-01", 3)):
        repo.edit(OWED, "as fees", f"+ {n} as fees").commit(f"Add {n}", env=on(day))
    repo.git("tag", "-am", "Second", "v2", "HEAD~1")

    def subjects(*args, **options):
        return list(dict.fromkeys(subject for subject, _ in headlines(repo, *args, **options)))

    assert subjects() == ["Add 3"] and subjects(until="v2") == ["Add 2", "Add 1"]
    assert subjects("2026-02-15", until="2026-03-15") == ["Add 2"]
    assert subjects("2025-01-01") == ["Add 3", "Add 2", "Add 1", "Start"]
    assert subjects("v1", limit=1) == ["Add 3"] and "--limit" in repo.project.release_notes("v1", limit=1).notes[0]
    history = repo.project.history("owed.fees", limit=2)
    assert history.window.subject == "Add 2" and len(history.formulas) == 2
    for bad in ({"since": "v9"}, {"until": "2026-13-01"}, {"limit": 0}, {"since": "--all"}):
        with pytest.raises(QueryError):
            repo.project.release_notes(**bad)


def test_a_shallow_clone_leaves_out_its_oldest_commit_and_says_so(repo, tmp_path):
    for n in (1, 2):
        repo.edit(OWED, "as fees", f"+ {n} as fees").commit(f"Add {n}")
    repo.git("clone", "-q", "--depth", "2", "--no-tags", repo.root.as_uri(), str(tmp_path / "clone"))
    clone = Repo(tmp_path / "clone")
    notes, history = clone.project.release_notes(), clone.project.history("owed.fees")
    assert headlines(clone) == [("Add 2", "owed.fees: formula changed")] and "--unshallow" in notes.notes[0]
    assert history.window.subject == "Add 1" and [change.commit.subject for change in history.formulas] == ["Add 2"]


def test_a_commit_that_cannot_be_read_is_unknown(repo):
    repo.edit(*APPROVE).commit().edit(OWED, "select", "select ((").commit("Break").edit(OWED, "((", "").commit("Mend")
    history = repo.project.history("owed.fees")
    assert [commit.subject for commit in history.unknown] == [
        "Break",
        "Mend",
    ] and history.approved_since_last_change is None
    assert len(repo.project.release_notes().notes) == 2


def test_no_history_and_no_column_get_a_clear_answer(tmp_path):
    plain = Repo(tmp_path / "plain").write(PROJECT).models(m="select fee from @loans")
    assert "not in a git repository" in Project(plain.root).history("m.fee").notes[0]
    with pytest.raises(QueryError, match="not in a git repository"):
        plain.project.release_notes()
    empty = Repo.create(plain.root)
    assert formulas(empty, "m.fee") == [("Uncommitted changes", "loans.fee")] and headlines(empty) == []
    for ref, message in (("m", "not a column"), ("m.fees", r"m\.fee"), ("fee", "could be")):
        with pytest.raises(QueryError, match=message):
            empty.project.history(ref)


def test_history_outlives_a_moved_macro_a_renamed_column_and_a_moved_project(repo):
    repo.project.lock(["report.doubled"])
    repo.commit().edit("macros/m.sql", "sum(", "max(").commit("Macro").git("mv", "macros/m.sql", "macros/other.sql")
    for file in (OWED, "models/report.sql"):
        repo.edit(file, "fees", "dues")
    repo.edit("definitions.yml", "owed.fees", "owed.dues").commit("Rename")
    files = repo.git("ls-tree", "--name-only", "HEAD").split()
    (repo.root / "dbt").mkdir()
    repo.git("mv", *files, "dbt")
    moved = Repo(repo.commit("Move").root / "dbt")
    assert formulas(moved, "Fees") == [("Start", "SUM(loans.fee)"), ("Macro", "MAX(loans.fee)")]
    changes = moved.project.release_notes().changes
    assert {change.commit.subject for change in changes} == {"Rename", "Macro"} and changes[-1].affected.terms == [
        "Fees"
    ]
    assert [edit.subject for edit in moved.project.check_lock().changes[0].changed_by] == ["Macro"]


def test_an_approval_does_not_cover_a_column_that_was_bound_later(repo):
    repo.edit(OWED, "max(days)", "min(days)").commit().edit(*APPROVE).commit()
    repo.edit("definitions.yml", "owed.fees", "[owed.fees, owed.days]").commit()
    assert [repo.project.history(c).approved_since_last_change for c in ("owed.fees", "owed.days")] == [True, False]
    assert repo.project.release_notes().changes[-1].approvals[0].approved is None
