"""Logging out, and guessing at tokens."""

import asyncio
import hmac
import time
from collections import Counter

import pytest

from testbed.redis_server import RedisServer
from testbed.waiting import eventually
from tests.support.topologies import Cluster
from tests.support.web import HTML, READ_TOKEN, TOKEN, bearer, log_in
from urlpulse.settings import load_settings
from urlpulse.store import logins
from urlpulse.store.store import open_store
from urlpulse.web import guesses
from urlpulse.web.guesses import FREE_GUESSES, Guesses

LONG_TOKEN, SHORT_TOKEN = "0123456789abcdef", "0123456789abcde"


@pytest.fixture(autouse=True)
def no_guess_is_forgiven(monkeypatch):
    monkeypatch.setattr(guesses, "SECONDS_PER_GUESS", 3600)


def cookie_of_1_0(token):
    ends = int(time.time()) + 3600
    signature = hmac.new(token.encode(), f"login until {ends}".encode(), "sha256").hexdigest()
    return {"Cookie": f"urlpulse-login={ends}.{signature}"}


async def use_up_the_guesses(client):
    for number in range(FREE_GUESSES):
        await client("GET", "/metrics", 401, headers=bearer(f"guess {number}"))


@pytest.mark.parametrize("format", [1, 2])
async def test_a_copied_cookie_ends_with_its_login_on_every_process(store, serve, format):
    one, other = await serve(token=TOKEN), await serve(token=TOKEN)
    await store.connection.call("HSET", store.keys[0].meta, "format", format)
    stays = await log_in(one, TOKEN)
    for cookie in (await log_in(one, TOKEN), cookie_of_1_0(TOKEN)):
        await other("GET", "/api/v1/status", headers=cookie)
        await one("POST", "/logout", 303, headers=cookie)
        for client in (one, other):
            await client("GET", "/api/v1/status", 401, headers=cookie)
            await client("POST", "/add", 401, data={"url": "http://127.0.0.1/"}, headers=cookie)
            await client("GET", "/login", 200, headers=cookie)
    for cookie in (stays, await log_in(one, TOKEN)):
        await other("GET", "/api/v1/status", headers=cookie)
    assert await store.connection.call("HGET", store.keys[0].meta, "format") == b"%d" % format


async def test_past_the_limit_no_logout_is_forgotten_and_readers_end_no_writers_login(
    store, serve, monkeypatch
):
    monkeypatch.setattr(logins, "MAX_ENDED", 3)
    client = await serve(token=TOKEN, read_token=READ_TOKEN)
    writer, readers = await log_in(client, TOKEN), [await log_in(client, READ_TOKEN) for _ in range(8)]
    for number, cookie in enumerate(readers):
        await logins.end(store, logins.Login("read", str(number), number))  # one that ran out long ago
        await client("POST", "/logout", 303, headers=cookie)
    assert await store.connection.call("HLEN", store.keys[0].logins) == 3 + 1
    for cookie in readers:
        await client("GET", "/api/v1/status", 401, headers=cookie)
    await client("GET", "/api/v1/status", headers=writer)


async def test_without_redis_a_login_shows_only_that_and_a_logout_is_stored_later(serve, tmp_path):
    with RedisServer(tmp_path / "redis", "--appendonly", "yes", "--appendfsync", "always") as redis:
        async with open_store(load_settings(redis_url=redis.url)) as store:
            one, other = await serve(store, token=TOKEN), await serve(store, token=TOKEN)
            redis.kill()
            cookie = await log_in(one, TOKEN)
            assert "Redis is away" in (await other("GET", "/", 503, headers=cookie | HTML)).words
            await other("GET", "/metrics", 503, headers=cookie)
            await other("GET", "/metrics", headers=bearer(TOKEN))
            left = await one("POST", "/logout", 303, headers=cookie)
            assert "Max-Age=0" in left.headers["Set-Cookie"]
            assert "once Redis is back" in (await one.page(left.headers["Location"][1:])).words
            await one("GET", "/metrics", 401, headers=cookie)
            redis.start()

            async def is_refused():
                return (await other("GET", "/metrics", None, headers=cookie)).status == 401

            await eventually(is_refused)


async def test_a_cluster_without_its_first_shard_lets_a_login_read_but_not_write(serve, tmp_path):
    with Cluster(tmp_path) as cluster:
        async with open_store(load_settings(redis_url=cluster.url, shards=6)) as store:
            client = await serve(store, token=TOKEN)
            cookie = await log_in(client, TOKEN)
            cluster.owner_of(store.keys[0].logins).kill()
            await client("GET", "/add", headers=cookie | HTML)
            page = await client("POST", "/add", 503, data={"url": "http://127.0.0.1/"}, headers=cookie | HTML)
            assert "Send it again" in page.words


@pytest.mark.parametrize("way", ["bearer", "form", "cookie"])
async def test_guesses_at_once_are_slowed_and_then_a_right_one_does_not_show(serve, way):
    client = await serve(token=SHORT_TOKEN)

    def guess(token):
        forged = {"X-Forwarded-For": f"127.0.0.{hash(token) % 250}"}
        if way == "form":
            return client("POST", "/login", None, data={"token": token}, headers=forged)
        sent = bearer(token) if way == "bearer" else cookie_of_1_0(token)
        return client("GET", "/metrics", None, headers=sent | forged)

    answers = await asyncio.gather(*(guess(f"guess {number}") for number in range(40)))
    wrong = 403 if way == "form" else 401
    assert Counter(each.status for each in answers) == {wrong: FREE_GUESSES, 429: 40 - FREE_GUESSES}
    right = await guess(SHORT_TOKEN)
    assert right.status == 429 and int(right.headers["Retry-After"]) > 0 and "too many" in right.text.lower()


async def test_a_guesser_keeps_out_neither_a_login_nor_a_long_token(serve):
    client, elsewhere = await serve(token=LONG_TOKEN, read_token=SHORT_TOKEN), await serve(token=LONG_TOKEN)
    reader = await log_in(client, SHORT_TOKEN)
    await use_up_the_guesses(client)
    await client("GET", "/metrics", 429, headers=bearer("one more"))
    for headers in (reader, bearer(LONG_TOKEN), await log_in(elsewhere, LONG_TOKEN)):
        await client("GET", "/metrics", headers=headers)
    await log_in(client, LONG_TOKEN)
    await client("GET", "/status")


async def test_an_old_token_that_is_sent_again_and_again_is_one_guess(serve):
    client, old_cookie = await serve(token=SHORT_TOKEN), cookie_of_1_0("an old token")
    for _ in range(2 * FREE_GUESSES):
        for headers in (bearer("an old token"), old_cookie, {}):
            await client("GET", "/metrics", 401, headers=headers)
    await client("GET", "/metrics", headers=bearer(SHORT_TOKEN))


async def test_after_a_change_of_token_everyone_behind_one_proxy_can_log_in_again(serve):
    old, client = await serve(token="the token of yesterday"), await serve(token=TOKEN)
    for _ in range(FREE_GUESSES + 2):
        headers = await log_in(old, "the token of yesterday") | HTML
        assert (await client("GET", "/fleet", 303, headers=headers)).headers[
            "Location"
        ] == "./login?next=fleet"
        assert "--read-token" in (await client("GET", "/login", headers=headers)).words
        page = await client("POST", "/add", None, data={"name": "Shop"}, headers=headers)
        assert "Your login has ended" in page.words and "Shop" in page.words
        await client("POST", "/login", 303, data={"token": TOKEN}, headers=headers)


async def test_a_logout_that_must_wait_does_not_pass_for_done(serve):
    client = await serve(token=SHORT_TOKEN)
    await use_up_the_guesses(client)
    assert (
        "Set-Cookie" not in (await client("POST", "/logout", 429, headers=cookie_of_1_0(SHORT_TOKEN))).headers
    )


def test_each_network_waits_by_itself_and_not_for_ever(monkeypatch):
    counted, now = Guesses(), time.monotonic()
    monkeypatch.setattr(guesses.time, "monotonic", lambda: now)
    for number in range(FREE_GUESSES):
        counted.count(f"2001:db8::{number}")
        counted.count("::ffff:192.0.2.1")
    waits = [
        counted.wait_for(each) for each in ("2001:db8::ff", "192.0.2.1", "2001:db8:1::", "::ffff:192.0.2.2")
    ]
    assert waits == pytest.approx([3600, 3600, 0, 0])
    now += 3601
    assert not counted.wait_for("192.0.2.1")


def test_only_so_much_is_remembered():
    latest = guesses.Latest()
    for number in range(guesses.MOST_REMEMBERED + 5):
        latest.note(number, None)
        latest.note("in use", None)
    assert len(latest) == guesses.MOST_REMEMBERED and "in use" in latest and 0 not in latest
