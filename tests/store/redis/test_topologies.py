import asyncio
import os
import signal

import pytest

from testbed.redis_server import RedisServer, reserve_port
from testbed.topologies import Cluster, SentinelServer, SentinelSet, tls_redis
from testbed.waiting import eventually, wait_until
from urlpulse.model.errors import StoreUnavailable, URLPulseError
from urlpulse.settings import load_settings
from urlpulse.store.redis import topology
from urlpulse.store.redis.connection import NotPermitted, Script, connect
from urlpulse.store.redis.node import MAX_CALLS

COUNT = Script("#!lua\nreturn redis.call('INCR', KEYS[1])")


def connect_to(url):
    return connect(load_settings(redis_url=url))


async def count_when_available(redis, key):
    async with asyncio.timeout(90):
        while True:
            try:
                return await redis.run_script(COUNT, [key], [])
            except StoreUnavailable:
                await asyncio.sleep(0.1)


async def test_sentinel_leads_to_the_master_of_the_moment(tmp_path):
    with SentinelSet(tmp_path) as servers:
        for url, kind, said in [
            (servers.url.replace("hush-2", "hush-3"), NotPermitted, "sentinel_password"),
            (servers.url.split("?")[0], NotPermitted, "sentinel_password"),
            (servers.url.replace("hush-1", "hush-3"), NotPermitted, "refused the user name or password"),
            (servers.url.replace("/main", "/other"), StoreUnavailable, "knows no live master"),
            (f"redis://:hush-2@127.0.0.1:{servers.sentinels[0].port}", URLPulseError, r"redis\+sentinel://"),
        ]:
            async with connect_to(url) as redis:
                with pytest.raises(kind, match=said) as caught:
                    await redis.run_script(COUNT, ["n"], [])
            assert "hush" not in str(caught.value)

        async with connect_to(servers.url) as redis:
            assert await redis.run_script(COUNT, ["n"], [], durable=True) == 1

            # A planned failover leaves the old master alive and writable for a while.
            servers.sentinels[0].cli("SENTINEL", "FAILOVER", "main")
            async with asyncio.timeout(60):
                while await redis.try_masters("ECHO", "ok") != {f"127.0.0.1:{servers.replica.port}": b"ok"}:
                    await asyncio.sleep(0.05)
            assert servers.master.info("replication")["role"] == "master"
            assert await count_when_available(redis, "n") == 2
            assert servers.replica.cli("GET", "n") == "2"

            for sentinel in servers.sentinels:
                sentinel.kill()
            await asyncio.to_thread(servers.replica.cli, "CLIENT", "KILL", "TYPE", "normal")
            for expected in range(3, 13):
                assert await redis.run_script(COUNT, ["n"], []) == expected
                await asyncio.sleep(0.1)

        async with connect_to(servers.url) as redis:
            with pytest.raises(StoreUnavailable, match=r"no Sentinel at .* can be reached"):
                await redis.call("PING")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), password="hush") as cluster:
        yield cluster


async def test_commands_go_straight_to_the_owner_of_their_key(cluster):
    for master in cluster.masters:
        master.cli("CONFIG", "RESETSTAT")
    async with connect_to(cluster.url) as redis:
        for shard in range(4):
            events, queue = f"a:{{{shard}}}:events", f"a:{{{shard}}}:queue".encode()
            await redis.call("XADD", events, "*", "k", "v")
            await redis.call("RPUSH", queue, "task")
            assert await redis.call_blocking(1, "BLPOP", queue, 1) == [queue, b"task"]
            assert await redis.run_script(COUNT, [f"a:{{{shard}}}:n"], [], durable=True) == 1
        assert list((await redis.try_masters("ECHO", "ok")).values()) == [b"ok"] * 3
    assert all(master.cli("DBSIZE") for master in cluster.masters)
    assert not any("errorstat_MOVED" in master.info("errorstats") for master in cluster.masters)


async def test_a_moving_slot_is_followed_and_no_script_runs_on_half_of_it(cluster):
    keys = ["{moving}:one", "{moving}:two"]
    async with connect_to(cluster.url) as redis:
        for key in keys:
            await redis.call("SET", key, 1)
        for _ in cluster.move_slot(keys[0]):
            assert [await redis.call("GET", key) for key in keys] == [b"1", b"1"]
            with pytest.raises(StoreUnavailable, match="moving a shard"):
                await redis.run_script(COUNT, [keys[0], "{moving}:never"], [])
        assert await redis.run_script(COUNT, [keys[0], "{moving}:never"], []) == 2


async def test_a_moved_slot_is_soon_reached_without_a_redirection(cluster):
    async with connect_to(cluster.url) as redis:
        assert await redis.run_script(COUNT, ["{moved}"], []) == 1
        source = cluster.owner_of("moved")
        assert list(cluster.move_slot("moved")) == ["{moved}"]
        assert await redis.run_script(COUNT, ["{moved}"], [], durable=True) == 2

        async def goes_straight():
            source.cli("CONFIG", "RESETSTAT")
            assert await redis.call("GET", "{moved}") == b"2"
            return "errorstat_MOVED" not in source.info("errorstats")

        await eventually(goes_straight)


async def test_a_cluster_names_a_wrong_password_or_scheme(cluster, tmp_path):
    async with connect_to(cluster.url.replace("hush", "wrong")) as redis:
        with pytest.raises(NotPermitted, match="refused the user name or password"):
            await redis.call("GET", "a")
    stranger = next(node for node in cluster.masters if node is not cluster.owner_of("a"))
    async with connect_to(stranger.url) as redis:
        with pytest.raises(URLPulseError, match=r"redis\+cluster://"):
            await redis.call("GET", "a")
    with RedisServer(tmp_path) as single:
        async with connect_to(f"redis+cluster://127.0.0.1:{single.port}") as redis:
            with pytest.raises(URLPulseError, match="is not a Cluster"):
                await redis.call("GET", "a")
    async with connect_to(f"redis+cluster://127.0.0.1:{single.port}") as redis:
        with pytest.raises(StoreUnavailable, match="Connection refused"):
            await redis.call("GET", "a")


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL], ids=["silent", "dead"])
async def test_living_shards_do_not_wait_for_a_lost_master(tmp_path, monkeypatch, fault):
    with Cluster(tmp_path) as cluster:
        lost, *living = [cluster.key_on(master) for master in cluster.masters]
        with monkeypatch.context() as patch:
            # The URL names only the lost master. A call that waited for its map would now time out.
            patch.setitem(topology._DISCOVERY_OPTIONS, "socket_timeout", 600)
            patch.setattr(topology, "QUICK_REFRESH", 0)
            patch.setattr("urlpulse.store.redis.connection.REPLY_TIMEOUT", 2.5)
            async with connect_to(f"redis+cluster://127.0.0.1:{cluster.masters[0].port}") as redis:
                await redis.call("GET", lost)
                os.kill(cluster.masters[0].pid, fault)
                with pytest.raises(StoreUnavailable):
                    await redis.call("GET", lost)

                stuck = [asyncio.create_task(redis.call("GET", lost)) for _ in range(2 * MAX_CALLS)]
                for count in range(1, 11):
                    assert [await redis.run_script(COUNT, [key], []) for key in living] == [count, count]
                if fault == signal.SIGSTOP:
                    assert not any(call.done() for call in stuck)
                failures = await asyncio.gather(*stuck, return_exceptions=True)
                assert {type(failure) for failure in failures} == {StoreUnavailable}

        async with connect_to(cluster.url) as started_later:
            assert [await started_later.run_script(COUNT, [key], []) for key in living] == [11, 11]


async def test_a_clusters_replica_takes_over(tmp_path):
    with Cluster(tmp_path) as cluster:
        master = cluster.owner_of("n")
        replica = cluster.add_replica(master)
        async with connect_to(cluster.url) as redis:
            assert await redis.run_script(COUNT, ["n"], [], durable=True) == 1
            wait_until(lambda: replica.cli("DBSIZE") == 1)
            master.kill()
            assert await count_when_available(redis, "n") == 2


@pytest.fixture
def patient(monkeypatch):
    """A handshake on a busy machine may outlast the second that discovery gives it."""
    for name in ("socket_timeout", "socket_connect_timeout"):
        monkeypatch.setitem(topology._DISCOVERY_OPTIONS, name, 30)
    monkeypatch.setattr("urlpulse.store.redis.connection.REPLY_TIMEOUT", 30)


async def test_sentinel_and_its_master_over_tls(tmp_path, patient):
    with tls_redis(tmp_path) as master:
        port = reserve_port()
        tls = (*master.extra_args, "--tls-port", port, "--tls-replication", "yes")
        with SentinelServer(tmp_path / "sentinel", master.tls_port, *tls):
            url = f"rediss+sentinel://127.0.0.1:{port}/main"
            async with connect_to(f"{url}?ssl_ca_certs={tmp_path}/ca.pem") as redis:
                assert await count_when_available(redis, "n") == 1
            async with connect_to(url) as redis:
                with pytest.raises(StoreUnavailable, match="certificate"):
                    await redis.call("PING")


async def test_a_cluster_over_tls(tmp_path, patient):
    options = ("--cluster-enabled", "yes", "--cluster-port", reserve_port(), "--tls-cluster", "yes")
    with tls_redis(tmp_path, *options) as node:
        url = node.tls_url.replace("rediss", "rediss+cluster")
        async with connect_to(url) as redis:
            with pytest.raises(StoreUnavailable, match="no slots assigned"):
                await redis.call("GET", "n")
            node.cli("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
            assert await count_when_available(redis, "n") == 1
        async with connect_to(url.split("?")[0]) as redis:
            with pytest.raises(StoreUnavailable, match="certificate that is not trusted"):
                await redis.call("PING")
