"""The base for each event, in shallow clones that kept no credentials."""

import pytest

from konstruct.engine.git import Repository
from konstruct.interfaces.ci.base import find_base
from konstruct.interfaces.ci.event import CiError, Event
from konstruct.interfaces.ci.remote import Remote
from tests.ci.hub import TOKEN, Hub

ZERO = "0" * 40


def base_of(world, given=None, token=TOKEN):
    event = Event(world.event, world.payload, "acme/shop", world.hub.api, world.hub.url, "1") if world.event else None
    remote = Remote(Repository(world.clone.root), world.hub.url, token)
    base = find_base(remote, world.clone.git("rev-parse", "HEAD"), event, given)
    assert world.clone.git("ls-tree", base)
    return base


def add_commits(repo, branch, number):
    commit = f"commit refs/heads/{branch}\ncommitter T <t@example.com> now\ndata {len(branch)}\n{branch}\n"
    stream = f"{commit}from refs/heads/{branch}^0\n" + commit * (number - 1)
    repo.git("fast-import", "--quiet", "--date-format=now", input=stream)


@pytest.fixture
def fork_point(world):
    """`work` left `main` here, and both have gone on."""
    start = world.origin.commit("Second").git("rev-parse", "HEAD")
    world.on("work").models(a="select 1 as x").commit()
    world.on("main").models(b="select 1 as x").commit()
    add_commits(world.origin, "work", 2)
    return start


def test_a_test_merge_is_compared_with_its_parent_and_not_a_stale_payload(world, fork_point):
    assert base_of(world.pull_request(base=fork_point)) == world.tip("main")
    assert world.clone.git("rev-list", "--count", "--all") == "1"


def test_a_checkout_of_the_head_is_deepened_to_the_fork_point(world, fork_point):
    add_commits(world.origin, "work", 70)
    assert base_of(world.pull_request(checkout="work")) == fork_point


def test_a_head_that_merged_the_target_is_not_taken_for_the_test_merge(world, fork_point):
    world.on("work").git("merge", "-q", "main")
    assert base_of(world.pull_request(checkout="work", base=fork_point)) == world.tip("main")


def test_an_older_common_commit_that_shows_first_is_not_the_base(world):
    origin = world.origin
    origin.git("branch", "side")
    origin.commit("Later").git("branch", "work")
    expected = world.tip("main")
    for branch in ("side", "work", "main"):
        add_commits(origin, branch, 1 if branch == "side" else 60)
    for branch in ("work", "main"):
        world.on(branch).git("merge", "-q", "--no-ff", "side~1", "side", "-m", branch)
    assert expected in origin.git("merge-base", "--all", "main", "work")
    assert base_of(world.pull_request(checkout="work")) == origin.git("merge-base", "main", "work")


def test_a_rerun_after_the_merge_still_sees_the_change(world, fork_point):
    world.pull_request(checkout="work")
    world.on("main").git("merge", "-q", "work")
    assert base_of(world) == fork_point


def test_a_commit_that_the_job_made_on_top_is_part_of_the_change(world, fork_point):
    world.pull_request().clone.commit("Format")
    assert base_of(world) == world.tip("main")


def test_a_checkout_of_something_else_is_refused(world, fork_point):
    with pytest.raises(CiError, match="does not contain the pull request"):
        base_of(world.pull_request(checkout="main"))


def test_a_whole_clone_stays_whole(world, fork_point):
    assert base_of(world.pull_request("--no-tags", checkout="work")) == fork_point
    assert world.clone.git("rev-parse", "--is-shallow-repository") == "false"


def test_a_merge_group_and_each_kind_of_push(world, fork_point):
    work, main, earlier = world.tip("work"), world.tip("main"), world.tip("work~2")
    assert base_of(world.happens("merge_group", work, merge_group={"base_sha": earlier})) == earlier
    assert base_of(world.happens("push", work, ref="refs/heads/work", before=earlier)) == earlier
    assert base_of(world.happens("push", work, ref="refs/heads/work", before=ZERO)) == fork_point
    assert base_of(world.happens("push", work, ref="refs/heads/work", before="1" * 40, forced=True)) == fork_point
    assert base_of(world.happens("push", main, ref="refs/heads/main", before=work, forced=True)) == work
    assert base_of(world.happens("push", main, ref="refs/heads/main", before=ZERO)) == main
    with pytest.raises(CiError, match="The base was not found"):
        base_of(world.happens("push", main, ref="refs/heads/main", before="1" * 40, forced=True))


def test_a_named_base_or_none_in_any_other_ci(world, fork_point):
    for given in (None, "main", "origin/main", "HEAD~3", fork_point[:10]):
        assert base_of(world.happens("", world.tip("work")), given) == fork_point
    for given in ("nowhere", "--upload-pack=x", "main:refs/heads/made"):
        with pytest.raises(CiError, match="knows no commit"):
            base_of(world, given)
    assert world.clone.git("branch", "--list", "made") == ""


def test_the_token_replaces_a_spent_header_and_follows_no_redirect(world, fork_point, monkeypatch):
    world.pull_request().clone.git("config", f"http.{world.hub.url}/.extraheader", "AUTHORIZATION: basic spent")
    with pytest.raises(CiError, match="fetch-depth: 0"):
        base_of(world, token="")
    assert base_of(world) == world.tip("main")

    with Hub(world.origin.root) as other:
        serve = world.hub.RequestHandlerClass.git

        def moved(handler, url, data):
            if handler.server is other or not handler.headers["Authorization"]:
                return serve(handler, url, data)
            return handler.reply(302, {"Location": other.url + handler.path}, b"")

        monkeypatch.setattr(world.hub.RequestHandlerClass, "git", moved)
        with pytest.raises(CiError, match="302"):
            base_of(world.pull_request())
        assert other.requests == []
