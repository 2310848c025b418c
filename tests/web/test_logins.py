"""Logging out, and guessing at tokens."""

import asyncio
import time
from collections import Counter

import pytest

from testbed.redis_server import RedisServer
from testbed.topologies import Cluster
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


async def use_up_the_guesses(client):
    for number in range(FREE_GUESSES):
        await client("GET", "/metrics", 401, headers=bearer(f"guess {number}"))


async def test_a_copied_cookie_ends_with_its_login_on_every_process(serve):
    one, other = await serve(token=TOKEN), await serve(token=TOKEN)
    stays, cookie = await log_in(one, TOKEN), await log_in(one, TOKEN)
    await other("GET", "/api/v1/status", headers=cookie)
    assert "Max-Age=0" in (await one("POST", "/logout", 303, headers=cookie)).headers["Set-Cookie"]
    for client in (one, other):
        await client("GET", "/api/v1/status", 401, headers=cookie)
        await client("POST", "/add", 401, data={"url": "http://127.0.0.1/"}, headers=cookie)
        await client("GET", "/login", 200, headers=cookie)
        await client("GET", "/api/v1/status", headers=stays)


async def test_past_the_limit_the_oldest_login_of_that_right_ends(world, serve, monkeypatch):
    monkeypatch.setattr(logins, "MAX_LOGINS", 3)
    client, store = await serve(token=TOKEN, read_token=READ_TOKEN), world.store
    # Release 1.1 kept logouts here, by the second.
    await store.connection.call("HSET", store.keys[0].logins, f"write:{'0' * 32}", int(time.time()) + 3600)
    cookies = []
    for token in (TOKEN, *[READ_TOKEN] * 5):
        cookies.append(await log_in(client, token))
        await world.wait(1)
    statuses = [(await client("GET", "/api/v1/status", None, headers=each)).status for each in cookies]
    assert statuses == [200, 401, 401, 200, 200, 200]
    assert await store.connection.call("HLEN", store.keys[0].logins) == 4


async def test_without_redis_nobody_is_let_in_or_told_that_they_are_logged_out(serve, tmp_path):
    with RedisServer(tmp_path / "redis", "--appendonly", "yes", "--appendfsync", "always") as redis:
        async with open_store(load_settings(redis_url=redis.url)) as store:
            client = await serve(store, token=TOKEN)
            cookie = await log_in(client, TOKEN)
            redis.kill()
            for answer in (
                await client("GET", "/", 503, headers=cookie | HTML),
                await client("POST", "/login", 503, data={"token": TOKEN}, headers=HTML),
                await client("POST", "/login", 503, data={"link": "any"}, headers=HTML),
                await client("POST", "/logout", 503, headers=cookie | HTML),
            ):
                assert "Redis is away" in answer.words and "Set-Cookie" not in answer.headers
                assert store.connection.address not in answer.text
            await client("GET", "/metrics", headers=bearer(TOKEN))
            redis.start()
            await client("GET", "/metrics", headers=cookie)


async def test_a_redis_that_is_full_still_lets_people_in_and_out(serve, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        async with open_store(load_settings(redis_url=redis.url)) as store:
            client = await serve(store, token=TOKEN)
            await store.connection.call("CONFIG", "SET", "maxmemory", 1)
            cookie = await log_in(client, TOKEN)
            await client("GET", "/add", headers=cookie)
            await client("POST", "/logout", 303, headers=cookie)
            await client("GET", "/add", 401, headers=cookie)


async def test_a_cluster_without_its_first_shard_keeps_its_logins_and_takes_new_ones(serve, tmp_path):
    with Cluster(tmp_path) as cluster:
        async with open_store(load_settings(redis_url=cluster.url, shards=6)) as store:
            client = await serve(store, token=TOKEN)
            stays, ended = await log_in(client, TOKEN), await log_in(client, TOKEN)
            await client("POST", "/logout", 303, headers=ended)
            cluster.owner_of(store.keys[0].logins).kill()
            for cookie in (stays, await log_in(client, TOKEN)):
                await client("GET", "/add", headers=cookie)
            await client("GET", "/add", 401, headers=ended)
            await client("POST", "/logout", 503, headers=stays)
            await client("POST", "/login", 503, data={"name": "ann", "password": "users are on that shard"})


@pytest.mark.parametrize("way", ["bearer", "form"])
async def test_guesses_at_once_are_slowed_and_then_a_right_one_does_not_show(serve, way):
    client = await serve(token=SHORT_TOKEN)

    def guess(token):
        forged = {"X-Forwarded-For": f"127.0.0.{hash(token) % 250}"}
        if way == "form":
            return client("POST", "/login", None, data={"token": token}, headers=forged)
        return client("GET", "/metrics", None, headers=bearer(token) | forged)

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
    client = await serve(token=SHORT_TOKEN)
    for _ in range(2 * FREE_GUESSES):
        for headers in (bearer("an old token"), {}):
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
