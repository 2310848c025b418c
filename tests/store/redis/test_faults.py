"""What holds for a call on every layout."""

import asyncio
import os
import signal
from types import SimpleNamespace

import pytest

from testbed.redis_server import RedisServer
from testbed.topologies import QUICK_SYNC, Cluster, SentinelSet, replica_of
from testbed.waiting import eventually
from urlpulse.model.errors import StoreUnavailable
from urlpulse.settings import load_settings
from urlpulse.store.redis.connection import Script, connect
from urlpulse.store.redis.node import MAX_CALLS

COUNT = Script("#!lua\nreturn redis.call('INCR', KEYS[1])")


@pytest.fixture(scope="module", params=["single", "sentinel", "cluster"])
def layout(request, tmp_path_factory):
    """A URL, the master that has the keys tagged `{n}`, and its replica."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "single":
        with RedisServer(folder, *QUICK_SYNC) as master, replica_of(master, folder / "replica") as replica:
            yield SimpleNamespace(url=master.url, master=master, replica=replica)
    elif request.param == "sentinel":
        with SentinelSet(folder) as servers:
            yield servers
    else:
        with Cluster(folder) as cluster:
            master = cluster.owner_of("n")
            yield SimpleNamespace(url=cluster.url, master=master, replica=cluster.add_replica(master))


@pytest.fixture
async def redis(layout):
    async with connect(load_settings(redis_url=layout.url)) as connection:
        await connection.run_script(COUNT, ["{n}"], [])
        await asyncio.gather(*(connection.call("SET", "{n}", 0) for _ in range(5)))
        yield connection


@pytest.fixture
def frozen_replica(layout, redis):
    os.kill(layout.replica.pid, signal.SIGSTOP)
    yield
    os.kill(layout.replica.pid, signal.SIGCONT)


def blocked_clients(server):
    return int(server.info("clients")["blocked_clients"])


async def test_connections_that_were_closed_while_idle_cost_no_failure(layout, redis):
    assert await asyncio.to_thread(layout.master.cli, "CLIENT", "KILL", "TYPE", "normal") >= 5
    counts = await asyncio.gather(*(redis.run_script(COUNT, ["{n}"], []) for _ in range(5)))
    assert sorted(counts) == [1, 2, 3, 4, 5]


async def test_a_command_whose_connection_breaks_is_not_sent_again(layout, redis):
    layout.master.cli("CONFIG", "RESETSTAT")
    call = asyncio.create_task(redis.call_blocking(20, "BLPOP", "{n}:queue", 20))
    await eventually(lambda: blocked_clients(layout.master))
    layout.master.cli("CLIENT", "KILL", "TYPE", "normal")
    with pytest.raises(StoreUnavailable, match="closed the connection"):
        await call
    assert layout.master.info("commandstats")["cmdstat_blpop"].startswith("calls=1,")


async def test_a_script_whose_connection_breaks_is_not_sent_again(layout, redis, frozen_replica, monkeypatch):
    monkeypatch.setattr("urlpulse.store.redis.node.REPLICA_TIMEOUT_MS", 20_000)
    call = asyncio.create_task(redis.run_script(COUNT, ["{n}"], [], durable=True))
    await eventually(lambda: blocked_clients(layout.master))
    layout.master.cli("CLIENT", "KILL", "TYPE", "normal")
    with pytest.raises(StoreUnavailable, match="closed the connection"):
        await call
    assert await redis.call("GET", "{n}") == b"1"


async def test_each_durable_write_waits_on_its_own_connection(redis, frozen_replica, caplog):
    counts = await asyncio.gather(*(redis.run_script(COUNT, ["{n}"], [], durable=True) for _ in range(8)))
    assert sorted(counts) == list(range(1, 9))
    assert caplog.text.count("a failover would lose it") == 8


async def test_blocking_calls_run_their_time_and_leave_room_for_others(layout, redis):
    many = 4 * MAX_CALLS
    pops = asyncio.gather(*(redis.call_blocking(30, "BLPOP", "{n}:queue", 30) for _ in range(many)))
    await eventually(lambda: blocked_clients(layout.master) == many)
    assert await redis.call_blocking(1.5, "BLPOP", "{n}:empty", 1.5) is None
    await redis.call("RPUSH", "{n}:queue", *range(many))
    assert sorted(int(item) for _, item in await pops) == list(range(many))
