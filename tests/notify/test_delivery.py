import asyncio
import base64
import time
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook

from testbed.redis_server import RedisServer, reserve_port
from testbed.topologies import Cluster
from testbed.waiting import eventually
from tests.support.notifier import Notifier, add_sites, check_now
from tests.support.receiver import Receiver
from tests.support.world import World
from urlpulse.model.errors import Refused
from urlpulse.model.retry_after import parse_retry_after
from urlpulse.model.times import DAY, HOUR
from urlpulse.operations import channels
from urlpulse.operations import monitors as actions
from urlpulse.operations.selection import Selection
from urlpulse.settings import load_settings
from urlpulse.store.alerting import events
from urlpulse.store.alerting.channels import LEASE, list_channels, remove_channel
from urlpulse.store.store import Store, open_store

SECRET = "whsec_" + base64.b64encode(b"0123456789abcdefghijklmn").decode()


async def status(world):
    (channel,) = await list_channels(world.store)
    return channel


async def stream_length(world):
    return await world.call("XLEN", world.store.keys[0].events)


async def test_a_webhook_hears_of_down_and_up_under_a_signature(world, notifier, receiver):
    one = await notifier(receiver.webhook, webhook_secret=SECRET)
    ids = await add_sites(world, 1, name="Café")
    for reason in ("ok", "status", "ok"):
        await check_now(world, ids, reason)
        await one.work_after(1)

    down, up = (Webhook(SECRET).verify(each.body, each.headers)["events"][0] for each in receiver.requests)
    assert (down["type"], down["monitor"]["name"], down["result"]["http_status"]) == ("down", "Café", 500)
    assert (up["type"], up["incident_id"]) == ("up", down["incident_id"])
    assert (await status(world)).backlog == 0


async def test_a_retry_is_the_same_batch_though_more_events_have_come(world, notifier, receiver):
    one = await notifier(receiver.webhook)
    first, second = await add_sites(world, 2)
    receiver.status = 500
    await check_now(world, [first], "status")
    await one.work()
    await check_now(world, [second], "status")
    failing = await status(world)
    assert (failing.backlog, failing.failing, failing.last_error) == (2, True, "answered with status 500")

    receiver.status = 200
    await one.work_after(1.1)
    failed, retried, later = receiver.requests
    assert (failed.body, failed.headers["webhook-id"]) == (retried.body, retried.headers["webhook-id"])
    assert later.headers["webhook-id"] != failed.headers["webhook-id"]
    assert [event["monitor"]["id"] for event in receiver.events] == [first, second]
    assert not (await status(world)).failing


@pytest.mark.parametrize("scheme", ["webhook+http", "alertmanager+http", "json"])
async def test_retry_after_is_honoured_by_every_notifier(world, notifier, receiver, scheme):
    channel = f"{scheme}://{receiver.address}/"
    one = await notifier(channel)
    receiver.status, receiver.headers = 429, {"Retry-After": 100}
    await check_now(world, await add_sites(world, 1), "status")
    await one.work()
    await one.work_after(90)
    await world.wait(LEASE + 1)
    other = await notifier(channel)
    assert other.sender.lease.held
    assert len(receiver.requests) == 1
    receiver.status = 200
    await other.work_after(30)
    assert [request.status for request in receiver.requests][:2] == [429, 200]


@pytest.mark.parametrize("remedy", ["another URL", "retry"])
async def test_a_long_wait_is_shown_and_can_be_ended(world, notifier, receiver, remedy):
    one = await notifier(f"ops={receiver.webhook}")
    receiver.status, receiver.headers = 429, {"Retry-After": 3000}
    await check_now(world, await add_sites(world, 1), "status")
    await one.work()
    assert 3000 <= (await status(world)).next_try_at - world.now < 3100
    receiver.status = 200
    await world.wait(LEASE + 1)
    if remedy == "retry":
        await channels.retry(world.store, "ops")
        await one.work()
    else:
        await notifier(f"ops={receiver.webhook}/new")
    assert (receiver.types, (await status(world)).next_try_at) == (["down"], None)


def test_retry_after_may_be_a_date_or_nonsense():
    assert 500 < parse_retry_after(formatdate(time.time() + 600, usegmt=True)) <= 600
    assert [parse_retry_after(each) for each in (None, "soon", "-5", "nan", "1e99")] == [0, 0, 0, 0, HOUR]


async def test_retries_slow_down_to_a_limit(world, notifier, receiver):
    one = await notifier(receiver.webhook)
    receiver.status = 503
    await check_now(world, await add_sites(world, 1), "status")
    for _ in range(200):
        await one.work_after(1)
    assert 10 <= len(receiver.requests) <= 14


async def test_only_one_of_two_notifiers_delivers(world, notifier, receiver):
    both = [await notifier(receiver.webhook), await notifier(receiver.webhook)]
    ids = await add_sites(world, 3)
    for reason in ("status", "ok", "status"):
        await check_now(world, ids, reason)
        await world.wait(LEASE + 1)  # so that either may get it
        await asyncio.gather(*(each.work() for each in both))
        both.reverse()
    assert receiver.types == ["down"] * 3 + ["up"] * 3 + ["down"] * 3


async def test_a_notifier_that_was_frozen_cannot_undo_its_successors_work(world, notifier, receiver):
    frozen = await notifier(receiver.webhook)
    ids = await add_sites(world, 1)
    await check_now(world, ids, "status")
    await frozen.sender.step()  # plans
    await world.wait(LEASE + 1)
    await check_now(world, ids, "ok")
    successor = await notifier(receiver.webhook)
    await frozen.work_after(LEASE + 1)
    await successor.work()
    assert receiver.types == ["down", "up"]


async def test_a_new_channel_starts_from_now(world, urlpulse, receiver):
    old, new = await add_sites(world, 2)
    await check_now(world, [old], "status")
    urlpulse.start("--role", "notifier", "--notify", receiver.webhook)
    await check_now(world, [new], "status")
    await eventually(lambda: receiver.events)
    assert [event["monitor"]["id"] for event in receiver.events] == [new]


async def test_a_named_channel_keeps_its_backlog_under_a_new_url_and_kind(world, notifier, receiver):
    broken = await notifier(f"ops=webhook+http://127.0.0.1:{reserve_port()}/secret-path")
    await check_now(world, await add_sites(world, 1), "status")
    await broken.work()
    assert (await status(world)).last_error == "connection refused"
    await world.wait(LEASE + 1)
    await notifier(f"ops=json://{receiver.address}/")
    assert [body["title"] for body in receiver.taken] == ["Down: http://127.0.0.1/s0 (status)"]


async def test_tags_filter_but_an_open_alert_is_followed_to_its_end(world, notifier, receiver):
    one = await notifier(f"db:db,cache={receiver.webhook}")
    ids = [
        *await add_sites(world, 1, "db", tags=["db", "eu"]),
        *await add_sites(world, 1, "web", tags=["web"]),
    ]
    await check_now(world, ids, "status")
    await actions.edit(world.store, Selection(ids=["db0"]), {"tags": ["web"]})
    await check_now(world, ids, "ok")
    await world.wait(1)
    await check_now(world, ids, "status")
    await one.work()
    assert [(event["monitor"]["id"], event["type"]) for event in receiver.events] == [
        ("db0", "down"),
        ("db0", "up"),
    ]


async def test_every_shards_events_arrive_in_order(store, receiver):
    world = await World.around(Store(store.connection, store.namespace, 4), time.time() - 1)
    one = await Notifier(world, receiver.webhook).work()
    ids = await add_sites(world, 250)
    await check_now(world, ids, "status")
    await check_now(world, ids, "ok")
    assert (await status(world)).backlog == 500
    await one.work()
    heard = receiver.events
    for each in ids:
        assert [event["type"] for event in heard if event["monitor"]["id"] == each] == ["down", "up"]
    assert max(len(body["events"]) for body in receiver.taken) == 100


async def test_delivery_works_on_a_cluster(tmp_path, receiver):
    with Cluster(tmp_path) as cluster:
        async with open_store(load_settings(redis_url=cluster.url, shards=3)) as store:
            world = await World.around(store, time.time() - 1)
            one = await Notifier(world, receiver.webhook).work()
            await check_now(world, await add_sites(world, 20), "status")
            await one.work()
            await world.go_to(time.time() + 61)
            await Notifier(world, receiver.webhook).work()  # reviews the open alerts
            await events.trim(store)
            assert receiver.types == ["down"] * 20
            assert await stream_length(world) == 0


async def test_a_full_redis_still_gives_up_its_events(tmp_path, receiver):
    with RedisServer(tmp_path) as redis:
        async with open_store(load_settings(redis_url=redis.url)) as store:
            world = await World.around(store, time.time() - 1)
            one = await Notifier(world, receiver.webhook).work()
            await check_now(world, await add_sites(world, 3), "status")
            await world.go_to(time.time() + 61)
            redis.cli("CONFIG", "SET", "maxmemory", 1)
            await one.work()
            await events.trim(store)
            assert (receiver.types, await stream_length(world)) == (["down"] * 3, 0)


async def test_events_lost_to_the_cap_are_counted_and_their_alerts_closed(world, notifier, receiver):
    one = await notifier(receiver.webhook)
    recovered, down = await add_sites(world, 2)
    await check_now(world, [recovered, down], "status")
    await one.work()
    await check_now(world, [recovered], "ok")
    await world.call("XTRIM", world.store.keys[0].events, "MAXLEN", 0)
    assert (await status(world)).dropped == 1

    await world.wait(LEASE + 1)
    await notifier(receiver.webhook)
    assert [(each["monitor"]["id"], each["type"], each["cause"]) for each in receiver.events[2:]] == [
        (recovered, "closed", "lost")
    ]
    assert (await status(world)).dropped == 1


async def test_the_stream_keeps_only_what_a_channel_has_yet_to_hear(world, notifier, receiver):
    with Receiver() as other:
        alive, dead = await notifier(f"a={receiver.webhook}"), await notifier(f"d={other.webhook}")
        await check_now(world, await add_sites(world, 3), "status")
        await alive.work_after(6 * DAY)
        await events.trim(world.store)
        assert await stream_length(world) == 3
        await dead.work()
        await events.trim(world.store)
        assert (await stream_length(world), other.types) == (0, ["down"] * 3)


async def test_with_no_channel_events_are_kept_for_a_minute(world):
    await check_now(world, await add_sites(world, 3), "status")
    await events.trim(world.store)
    assert await stream_length(world) == 3
    await world.go_to(time.time() + 61)
    await events.trim(world.store)
    assert await stream_length(world) == 0


async def test_a_channel_that_nobody_names_is_forgotten_after_a_week(world, notifier, receiver):
    await notifier(receiver.webhook)
    await check_now(world, await add_sites(world, 1), "status")
    await world.wait(30 * DAY)
    await events.trim(world.store)
    assert (await status(world)).backlog == 1, (
        "the whole fleet was off, and its notifier may be next to start"
    )
    await world.wait(601)
    await events.trim(world.store)
    assert (await list_channels(world.store), await stream_length(world)) == ([], 0)


async def test_a_channel_can_be_removed_only_when_it_is_out_of_use(world, notifier, receiver):
    await notifier(f"ops={receiver.webhook}")
    with pytest.raises(Refused):
        await remove_channel(world.store, "ops")
    await world.wait(LEASE + 1)
    await remove_channel(world.store, "ops")
    assert await list_channels(world.store) == []


async def test_a_service_that_hangs_times_out_off_the_event_loop(world, notifier, receiver, monkeypatch):
    monkeypatch.setattr("urlpulse.channels.apprise.service.SEND_TIMEOUT", 0.3)
    one = await notifier(f"json://{receiver.address}/?rto=60")
    receiver.answering.clear()
    await check_now(world, await add_sites(world, 1), "status")
    await one.work()
    await eventually(lambda: receiver.requests)
    await one.work_after(10)
    assert (await status(world)).last_error == "did not answer in time"
    assert len(receiver.requests) == 1, "no second attempt runs beside the first"
