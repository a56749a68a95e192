"""Comments, through GitHub's limits and faults."""

import pytest

from konstruct.interfaces.ci.api import Api, ApiError
from konstruct.interfaces.ci.thread import Thread, marker
from tests.ci.hub import TOKEN, Hub

NEW = f"{marker('')}\n\nnew"


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr("konstruct.interfaces.ci.api.time", type("Clock", (), {"sleep": waits.append, "time": int}))
    return waits


def put(hub, text="new", project="", token=TOKEN, **options):
    Thread(Api(hub.api, token, lambda line: None), "acme/shop", "7").put(project, text, **options)


@pytest.mark.parametrize("login", ["github-actions[bot]", "data-team", "own-app[bot]"])
def test_only_the_tokens_own_comment_is_updated(hub, login):
    hub.login = login
    others = [dict(hub.add(f"{marker('')}\nquoted", author)) for author in ("reviewer", "other[bot]", None)]
    quoting = hub.add(f"> {marker('')}", login)["body"]
    put(hub, "old")
    put(hub, "theirs", project="b")
    put(hub)
    assert hub.comments[:3] == others and hub.own == [quoting, NEW, f"{marker('b')}\n\ntheirs"]


def test_the_same_text_is_not_sent_again_and_none_is_started_unasked(hub):
    put(hub, create=False)
    assert hub.own == []
    put(hub, "old")
    put(hub, create=False)
    put(hub)
    assert hub.own == [NEW] and [method for method, _ in hub.requests if method != "GET"] == ["POST", "PATCH"]


@pytest.mark.parametrize(
    ("status", "headers", "message", "expected"),
    [
        (403, {"retry-after": "7", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "99"}, "", [7, 7]),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "99"}, "", [100, 100]),
        (403, {"x-ratelimit-remaining": "5"}, "You have exceeded a secondary rate limit", [60, 120]),
        (429, {}, "", [60, 120]),
        (502, {}, "", [1, 2]),
        (None, {}, "", [1, 2]),
    ],
)
def test_waits_are_as_documented(hub, waits, status, headers, message, expected):
    hub.fail("POST", status, headers, message, times=2)
    put(hub)
    assert (waits, hub.own) == (expected, [NEW])


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "3000"}, []),
        (429, {}, [60, 120]),
        (500, {}, [1, 2, 4, 8]),
        (403, {}, []),
        (422, {}, []),
    ],
)
def test_waiting_ends(hub, waits, status, headers, expected):
    hub.fail("POST", status, headers, times=9)
    with pytest.raises(ApiError, match=str(status)):
        put(hub)
    assert waits == expected


@pytest.mark.parametrize("status", [502, None])
def test_a_post_that_was_carried_out_is_not_repeated(hub, status):
    hub.fail("POST", status, carried_out=True)
    put(hub)
    assert hub.own == [NEW] and [method for method, _ in hub.requests].count("POST") == 1


def test_doubles_are_removed_and_a_deleted_comment_is_replaced(hub):
    first = hub.add(marker(""), hub.login)
    hub.add(marker(""), hub.login)
    put(hub, "old")
    assert hub.comments == [first]
    thread = Thread(Api(hub.api, TOKEN, print), "acme/shop", "7")
    thread.put("", "old")
    hub.comments.clear()
    thread.put("", "new")
    assert hub.own == [NEW]


def test_the_token_stays_with_its_host(hub):
    hub.fail("POST", 307, {"Location": f"{hub.api}/repositories/42/issues/7/comments"})
    put(hub)
    assert hub.own == [NEW]
    with Hub() as other:
        hub.fail("GET", 301, {"Location": f"{other.api}/repositories/42/issues/7/comments"})
        hub.pages_at = other.api
        for _ in range(100):
            hub.add("chat", "reviewer")
        for _ in ("the redirect", "the link"):
            with pytest.raises(ApiError, match="another host"):
                put(hub)
        assert other.requests == []


def test_a_bad_token_is_not_quoted(hub):
    for token in ("wrong", "two\nlines"):
        with pytest.raises(ApiError) as caught:
            put(hub, token=token)
        assert token[:3] not in str(caught.value)
