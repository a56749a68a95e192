"""`konstruct ci`: its checks, and what it writes."""

import io
import shutil

from konstruct.interfaces.ci.log import Log
from konstruct.interfaces.ci.thread import marker
from konstruct.interfaces.comment import Annotation
from tests.ci.hub import TOKEN
from tests.ci.runner import ACTION, commands_in
from tests.repo import PROJECT, Repo


def test_any_other_ci_needs_only_flags(world, tmp_path):
    world.on("work").edit("models/fees.sql", "fee, ", "").commit()
    world.happens("", world.tip()).clone.git("remote", "set-url", "origin", world.origin.root.as_uri())
    done = world.command("--base", "main", "--report", str(tmp_path / "out/report.md"))
    assert (done.code, done.commands, world.hub.requests) == (1, [], [])
    assert "totals" in done.log and "totals" in (tmp_path / "out/report.md").read_text()
    (review,) = world.json("--base", "main")["reviews"]
    assert (review["passed"], review["lock"], review["receipts"]) == (False, None, None)


def test_the_lock_is_checked_against_another_checkout(world, tmp_path):
    pair = ACTION.parent / "integration_projects/pair"
    shutil.copytree(pair / "finance", world.origin.root / "finance")
    billing = Repo.create(shutil.copytree(pair / "billing", tmp_path / "elsewhere")).commit()
    world.origin.commit()
    world.on("work").commit()
    flags = ["-C", "finance", "--repository", f"billing={billing.root}"]
    assert world.pull_request().command(*flags, "--strict").code == 0
    assert world.command(*flags[:2], "--strict").code == 1
    billing.edit("models/stg_invoices.sql", "from", "from (select 1 as one) as o,").commit()
    assert world.json(*flags)["reviews"][0]["lock"]["passed"] is False
    assert "No project lists 'biling'" in world.command(*flags[:3], f"biling={billing.root}").log
    for wrong, why in (("billing=nowhere", "is not at nowhere"), ("billing", "does not name")):
        done = world.command("--repository", wrong)
        assert done.code == 2 and why in done.log


def test_receipts_are_checked_even_when_the_change_deletes_them(world):
    world.origin.project.build()
    world.origin.project.receipt(["totals.total"])
    world.origin.commit()
    world.on("work").edit("models/totals.sql", "sum", "max").commit()
    assert world.pull_request().json()["reviews"][0]["receipts"]["passed"] is False
    shutil.rmtree(world.origin.root / "konstruct-out")
    world.origin.commit()
    assert world.pull_request().json()["reviews"][0]["receipts"]["passed"] is False


def test_a_project_that_cannot_be_read_replaces_its_comment_and_spares_the_others(world):
    for folder in "abc":
        world.origin.write({f"{folder}/{name}": text for name, text in (PROJECT | {"konstruct.toml": ""}).items()})
    world.origin.write({"dbt_project.yml": None}).commit()
    world.hub.add(f"{marker('a')}\n\npassed", world.hub.login)
    world.on("work").write({"a/konstruct.toml": "[", "b/models/m.sql": "select 1 as x"}).commit()
    done = world.pull_request().command()
    assert (done.code, done.outputs["passed"], done.outputs["selector"]) == (2, "false", "m")
    broken, changed = world.hub.own
    assert "konstruct.toml" in broken and "passed" not in broken and changed.startswith(marker("b"))


def test_a_sparse_checkout_gets_the_files_it_lacks(world):
    world.on("work").edit("models/fees.sql", "days", "days + 1 as days").commit()
    done = world.pull_request("--depth=1", "--filter=blob:none").command("--strict")
    assert (done.code, done.outputs["selector"]) == (0, "fees"), done.log


def test_runs_that_check_nothing_say_so(world):
    world.on("work").commit()
    world.pull_request().event = "pull_request_target"
    done = world.command("--base", "main", "--install-packages")
    assert (done.code, done.outputs["passed"], world.hub.requests) == (2, "false", [])
    assert "does not run on pull_request_target" in done.summary
    done = world.happens("push", world.tip(), deleted=True).command()
    assert done.code == 0 and "deletes a branch" in done.summary


def test_a_missing_permission_is_a_warning_with_its_fix(world):
    world.on("work").models(new="select 1 as x").commit()
    world.hub.read_only = True
    done = world.pull_request().command()
    assert done.code == 0 and any(n == "warning" and "pull-requests: write" in text for n, _, text in done.commands)
    world.hub.requests.clear()
    assert world.command("--no-comment").code == 0 and world.hub.requests == []


def test_a_large_change_stays_within_every_limit(world, monkeypatch):
    monkeypatch.setattr("konstruct.interfaces.ci.publishing._LARGEST_SUMMARY", 20_000)
    long = "é" * 1900
    world.origin.models(**{f"m{n}": f"select fee, '{long}' as x, '{long}' as y from @fees" for n in range(30)}).commit()
    world.on("work").models(
        **{f"m{n}": f"select fee, '{n}{long}' as x, '{n}y{long}' as y from @fees" for n in range(30)}
    )
    world.origin.edit("models/fees.sql", "fee, ", "").commit()
    done = world.pull_request().command("--report", str(world.folder / "report.md"))
    assert len((world.folder / "report.md").read_bytes()) > 65536 >= len(world.hub.own[0].encode())
    assert 0 < len(done.summary.encode()) <= 20_000
    assert [name for name, _, _ in done.commands].count("error") == 10 and "no room for" in done.log


def test_project_text_is_no_workflow_command_and_cannot_read_the_token(world):
    name = "m\n::stop-commands::x\npassed<<EOF ##[group],%0A"
    sql = "select '\n::add-mask::a\r::add-mask::b ##[debug]c {{ env_var('COPY', 'none') }}' as x, gone from @fees"
    world.on("work").models(**{name: sql}).commit()
    env = {"KONSTRUCT_TRUST_CONFIG": "1", "COPY": f"user:{TOKEN}"}
    done = world.pull_request().command(env=env)
    assert "stop-commands" in done.log and "***" not in done.summary
    assert {command for command, _, _ in done.commands} <= {"error", "warning", "notice"}
    assert list(done.outputs) == ["passed", "selector", "selectors", "report"] and done.outputs["selector"] == name
    assert world.json(env=env)["selector"] == name and commands_in(world.result.stdout) == []


def test_an_annotation_arrives_as_it_was_written():
    log = Log(io.StringIO(), TOKEN, on_github=True)
    log.annotate(Annotation("error", "a,b::c%2C.sql", 3, "x: y, z", f"100%0A\r\n::two {TOKEN}"))
    log.annotate(Annotation("notice", "", 0, "t", "🙂" * 3000))
    first, second = commands_in(log.stream.getvalue())
    assert first == ("error", {"file": "a,b::c%2C.sql", "line": "3", "title": "x: y, z"}, "100%0A\n::two ***")
    assert second == ("notice", {"title": "t"}, "🙂" * 2047 + "…")


def test_a_project_that_moves_keeps_its_approvals_and_leaves_no_old_verdict(world):
    term = "terms: [{name: Total, definition: All, owner: Finance, status: approved, approved: 2026-01-01, columns: [totals.total]}]"
    world.origin.write({"definitions.yml": term, "konstruct.toml": ""}).commit()
    work = world.on("work").edit("models/totals.sql", "sum", "max")
    (work.root / "dbt").mkdir()
    work.git("mv", *work.git("ls-tree", "--name-only", "HEAD").split(), "dbt")
    work.commit()
    assert world.pull_request().command().code == 1
    assert "Changes an approved term" in next(body for body in world.hub.own if body.startswith(marker("")))
    work.edit("dbt/models/totals.sql", "max", "sum").commit()
    assert world.pull_request().command().code == 0
    assert "earlier commit" in next(body for body in world.hub.own if body.startswith(marker("")))


def test_a_pin_that_is_accepted_or_dropped_is_shown(world):
    world.origin.project.lock(["totals.total"])
    world.origin.commit()
    work = world.on("work").edit("models/totals.sql", "sum", "max")
    work.project.lock(update=True)
    work.commit()
    done = world.pull_request().command()
    assert done.code == 0 and "accepts a new meaning for totals.total" in world.hub.own[0]
    work.write({"konstruct.lock": None}).commit()
    assert "drops the pin on totals.total" in world.pull_request().command().summary
