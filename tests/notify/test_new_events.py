"""Senders are woken by their streams. Here nothing else would wake them within a test's time."""

from collections import Counter
from contextlib import AsyncExitStack

import pytest

from testbed.redis_server import RedisServer
from testbed.topologies import Cluster
from testbed.waiting import eventually
from tests.notify.test_stored_channels import running
from tests.support.notifier import add_sites, check_now
from urlpulse.operations import channels, monitors
from urlpulse.operations.selection import Selection
from urlpulse.settings import load_settings
from urlpulse.store.alerting.channels import Lease, list_channels
from urlpulse.store.store import open_store


@pytest.fixture(autouse=True)
def no_polling(monkeypatch):
    monkeypatch.setattr("urlpulse.notify.new_events.BLOCK", 3600)


async def blocked(store):
    lists = await store.connection.try_masters("CLIENT", "LIST")
    lines = b"".join(lists.values()).splitlines()
    return sum(b" flags=b " in line and b" cmd=xread " in line for line in lines)


async def until_idle(store, channels):
    async def is_so():
        attended = sum(each.attended for each in await list_channels(store))
        return (attended, await blocked(store)) == (channels, len(store.keys))

    await eventually(is_so)


async def add_event(store, shard):
    fields = "type", "many_removed", "at", 1000, "alert", "", "detail", f"shard {shard}"
    await store.connection.call("XADD", store.keys[shard].events, "*", *fields)


async def test_channels_share_one_read_for_each_shard_of_a_cluster(tmp_path, receiver):
    notify = [f"{name}={receiver.webhook}" for name in "abc"]
    with Cluster(tmp_path) as cluster:
        settings = load_settings(redis_url=cluster.url, shards=4)
        async with open_store(settings) as store, running(store, notify=notify):
            for shard in store.shards:
                await store._create(shard)
            await until_idle(store, 3)
            for shard in store.shards:
                await add_event(store, shard)
            await eventually(lambda: len(receiver.events) == 12)
    assert sorted(each["detail"] for each in receiver.events) == [f"shard {n // 3}" for n in range(12)]


async def test_the_read_follows_a_shard_to_its_new_master(tmp_path, receiver):
    with Cluster(tmp_path) as cluster:
        settings = load_settings(redis_url=cluster.url, shards=2)
        master = cluster.owner_of("urlpulse:{1}:events")
        replica = cluster.add_replica(master)
        async with open_store(settings) as store, running(store, notify=[receiver.webhook]):
            await store._create(1)
            await until_idle(store, 1)
            await eventually(lambda: "keys=" in str(replica.cli("INFO", "keyspace")))
            master.kill()
            replica.cli("CLUSTER", "FAILOVER", "TAKEOVER")
            await eventually(lambda: "cmd=xread " in str(replica.cli("CLIENT", "LIST")))
            await add_event(store, 1)
            await eventually(lambda: receiver.types == ["many_removed"])


async def test_a_read_that_is_cut_off_is_made_again(tmp_path, receiver):
    with RedisServer(tmp_path) as redis:
        settings = load_settings(redis_url=redis.url)
        async with open_store(settings) as store, running(store, notify=[receiver.webhook]):
            await until_idle(store, 1)
            redis.cli("CLIENT", "KILL", "TYPE", "normal")
            redis.cli("XADD", store.keys[0].events, "*", "type", "many_removed", "at", "1000", "alert", "")
            await eventually(lambda: receiver.types == ["many_removed"])


@pytest.fixture
def holds(monkeypatch):
    """How often each channel has gone to Redis. Leases are renewed without pause."""
    monkeypatch.setattr("urlpulse.notify.leases.RENEW_EVERY", 0.02)
    monkeypatch.setattr("urlpulse.notify.leases.LEASE", 3600)
    monkeypatch.setattr("urlpulse.notify.new_events.GATHER", 0.01)
    counts, hold = Counter(), Lease.hold
    monkeypatch.setattr(Lease, "hold", lambda lease: counts.update([lease._name]) or hold(lease))
    return counts


async def until_no_backlog(store):
    async def is_so():
        return not any(each.backlog for each in await list_channels(store))

    await eventually(is_so)


async def test_only_the_channels_that_an_event_concerns_are_woken(world, receiver, holds):
    ids = await add_sites(world, 1, tags=["a"])
    async with running(world.store, notify=[f"{name}:{name}={receiver.webhook}" for name in "ab"]):
        await until_idle(world.store, 2)
        await check_now(world, ids, "status")
        await eventually(lambda: receiver.types == ["down"])
        await until_no_backlog(world.store)
        before = holds["b"]
        await monitors.edit(world.store, Selection(ids), {"tags": ["c"]})
        await check_now(world, ids, "ok")
        await eventually(lambda: receiver.types == ["down", "up"])
        await until_no_backlog(world.store)
        assert holds["b"] == before
        await world.wait(60)
        await until_idle(world.store, 2)  # both are still attended


async def test_a_standby_takes_idle_channels_over_where_they_were_moved_to(world, receiver, holds):
    await channels.add(world.store, load_settings(), "b", receiver.webhook, ["b"])
    others, own = await add_sites(world, 1, "a", tags=["a"]), await add_sites(world, 1, "b", tags=["b"])
    async with AsyncExitStack() as first:
        await first.enter_async_context(running(world.store))
        await until_idle(world.store, 1)
        await check_now(world, others, "status")
        await until_no_backlog(world.store)
        await world.call("XTRIM", world.store.keys[0].events, "MAXLEN", 0)
        async with running(world.store):
            await eventually(lambda: world.call("ZRANGE", world.store.keys[0].leases, 1, 1))
            await first.aclose()
            await check_now(world, own, "status")
            await eventually(lambda: receiver.types == ["down"])
    assert [each.dropped for each in await list_channels(world.store)] == [0]
