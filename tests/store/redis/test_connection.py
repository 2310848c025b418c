import asyncio
import os
import signal
import socket
import time

import pytest

from testbed.redis_server import RedisServer, reserve_port
from testbed.topologies import QUICK_SYNC, Relay, replica_of, tls_redis
from urlpulse.model.errors import BadInput, StoreUnavailable, URLPulseError
from urlpulse.settings import load_settings
from urlpulse.store.redis import connection as connection_module
from urlpulse.store.redis.connection import NotPermitted, ReplyError, Script, connect
from urlpulse.store.redis.node import MAX_CALLS
from urlpulse.store.redis.url import parse_redis_url

COUNT = Script("#!lua\nreturn redis.call('INCR', KEYS[1])")


def connect_to(url):
    return connect(load_settings(redis_url=url))


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path, *QUICK_SYNC) as server:
        yield server


@pytest.fixture
async def redis(server):
    async with connect_to(server.url) as connection:
        yield connection


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connection_module, "REPLY_TIMEOUT", 1.0)


async def test_replies_come_raw(redis):
    assert await redis.call("HSET", "h", "a", 1.5, b"\xff", "é") == 2
    assert await redis.call("HGETALL", "h") == [b"a", b"1.5", b"\xff", "é".encode()]
    assert await redis.call("GET", "missing") is None


async def test_a_unix_socket_and_a_database_number_are_used(server):
    async with connect_to(f"unix://{server.socket}?db=3") as redis:
        await redis.call("SET", "a", 1)
    assert list(server.info("keyspace")) == ["db3"]


async def test_error_replies_keep_their_code(redis):
    await redis.call("SET", "a", "text")
    with pytest.raises(ReplyError, match=r"^WRONGTYPE "):
        await redis.call("LPOP", "a")
    with pytest.raises(ReplyError, match=r"^ERR value is not an integer"):
        await redis.run_script(COUNT, ["a"], [])
    with pytest.raises(ReplyError, match=r"^EMPTY no store"):
        await redis.run_script(Script("return redis.error_reply('EMPTY no store')"), [], [])


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("return redis.error_reply('NOSTORE there is none')", "NOSTORE"),
        ("return {err = 'OTHERSTORE'}", "OTHERSTORE"),
        ("error({err = 'OTHERSTORE of two shards'})", "OTHERSTORE"),
        ("redis.call('SET', 'a', 1); redis.call('LPOP', 'a')", "WRONGTYPE"),
        ("return {err = 'no code at all'}", "ERR"),
        ("not Lua", "ERR"),
    ],
)
async def test_an_error_reply_has_a_code(redis, source, code):
    with pytest.raises(ReplyError) as caught:
        await redis.run_script(Script(source), [], [])
    assert caught.value.code == code


async def test_a_flushed_script_is_loaded_again_and_runs_once(redis, server):
    assert await redis.run_script(COUNT, ["n"], []) == 1
    server.cli("SCRIPT", "FLUSH")
    assert await redis.run_script(COUNT, ["n"], []) == 2
    assert server.cli("SCRIPT", "EXISTS", COUNT.sha) == [1]


async def test_a_blocking_call_outlasts_the_usual_deadline(redis, impatient):
    assert await redis.call_blocking(1.5, "BLPOP", "queue", 1.5) is None


async def test_a_cancelled_call_leaves_no_reply_for_the_next(redis, server):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(redis.call_blocking(5, "BLPOP", "queue", 5), 0.1)
    server.cli("RPUSH", "queue", "late")
    assert await redis.call("ECHO", "mine") == b"mine"


async def test_many_calls_share_a_bounded_number_of_connections(redis, server):
    replies = await asyncio.gather(*(redis.call("ECHO", n) for n in range(500)))
    assert [int(reply) for reply in replies] == list(range(500))
    assert int(server.info("clients")["connected_clients"]) <= MAX_CALLS + 1


async def test_a_script_that_timed_out_is_not_sent_again(redis, server, impatient):
    await redis.run_script(COUNT, ["n"], [])
    os.kill(server.pid, signal.SIGSTOP)
    with pytest.raises(StoreUnavailable, match="does not answer"):
        await redis.run_script(COUNT, ["n"], [])
    os.kill(server.pid, signal.SIGCONT)
    await redis.call("PING")
    assert await redis.call("GET", "n") == b"2"


async def test_silently_dead_connections_cost_one_timeout_in_all(server, impatient):
    with Relay(server.port) as relay:
        async with connect_to(f"redis://127.0.0.1:{relay.port}") as redis:
            await asyncio.gather(*(redis.call("PING") for _ in range(5)))
            relay.go_silent()
            with pytest.raises(StoreUnavailable, match="does not answer"):
                await redis.call("PING")
            assert await asyncio.gather(*(redis.call("PING") for _ in range(5))) == [b"PONG"] * 5


async def test_a_restart_between_calls_goes_unnoticed(redis, server):
    await redis.call("PING")
    await asyncio.to_thread(server.stop)
    await asyncio.to_thread(server.start)
    assert await redis.call("PING") == b"PONG"


async def test_a_redis_that_is_not_there_is_named_without_its_password():
    port = reserve_port()
    async with connect_to(f"redis://me:hush@127.0.0.1:{port}/2") as redis:
        with pytest.raises(StoreUnavailable) as caught:
            await redis.call("PING")
    assert str(caught.value) == f"Redis at redis://127.0.0.1:{port}/2 cannot be reached: Connection refused"


async def test_a_port_that_speaks_another_protocol_is_told_so():
    async def answer(reader, writer):
        await reader.read(1)
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    async with (
        await asyncio.start_server(answer, "127.0.0.1", 0) as other,
        connect_to(f"redis://127.0.0.1:{other.sockets[0].getsockname()[1]}") as redis,
    ):
        with pytest.raises(StoreUnavailable, match="another protocol"):
            await redis.call("PING")


@pytest.mark.parametrize("shebang", ["#!lua\n", ""])
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (("CONFIG", "SET", "maxmemory", 1), "out of memory"),
        (("CONFIG", "SET", "min-replicas-to-write", 1), "too few replicas"),
        (("REPLICAOF", "127.0.0.1", reserve_port), "read-only replica"),
    ],
)
async def test_passing_refusals_are_unavailability(redis, server, fault, said, shebang):
    server.cli(*(part() if callable(part) else part for part in fault))
    with pytest.raises(StoreUnavailable, match=said):
        await redis.call("SET", "a", 1)
    with pytest.raises(StoreUnavailable, match=said):
        await redis.run_script(Script(shebang + "return redis.call('INCR', KEYS[1])"), ["n"], [])


async def test_a_redis_that_cannot_save_is_unavailable(redis, server):
    (server.folder / "dump.rdb").mkdir()
    server.cli("CONFIG", "SET", "save", "3600 1")
    server.cli("BGSAVE")
    while server.info("persistence")["rdb_last_bgsave_status"] == "ok":
        await asyncio.sleep(0.02)
    with pytest.raises(StoreUnavailable, match="cannot write to its disk"):
        await redis.run_script(COUNT, ["n"], [])


async def test_a_redis_held_by_a_long_script_is_unavailable(redis, server):
    server.cli("CONFIG", "SET", "busy-reply-threshold", 10)
    with socket.create_connection(("127.0.0.1", server.port)) as other:
        other.sendall(b"EVAL 'while true do end' 0\r\n")
        with pytest.raises(StoreUnavailable, match="busy"):
            for _ in range(1000):
                await redis.call("GET", "a")


@pytest.mark.parametrize(
    ("password", "login", "said"),
    [
        ("hush", "", "needs a password"),
        ("hush", ":wrong-hush@", "refused the user name or password"),
        ("hush", "nobody:hush@", "refused the user name or password"),
        (None, ":hush@", "has no password"),
    ],
)
async def test_a_wrong_login_is_not_worth_waiting_for(tmp_path, password, login, said):
    with RedisServer(tmp_path, password=password) as server:
        async with connect_to(f"redis://{login}127.0.0.1:{server.port}") as redis:
            with pytest.raises(NotPermitted, match=said) as caught:
                await redis.run_script(COUNT, ["n"], [1] * 50)
    assert "hush" not in str(caught.value)


async def test_a_missing_right_is_not_worth_waiting_for(server):
    server.cli("ACL", "SETUSER", "me", "on", ">p@ss/+", "~ours:*", "+@all", "-@dangerous", "-decr")
    async with connect_to(f"redis://me:p%40ss%2F+@127.0.0.1:{server.port}") as redis:
        assert await redis.run_script(COUNT, ["ours:n"], [], durable=True) == 1
        for source in ["redis.call('GET', 'theirs')", "redis.call('DECR', 'ours:n')"]:
            with pytest.raises(NotPermitted, match="denies our user a right"):
                await redis.run_script(Script(source), [], [])
        with pytest.raises(NotPermitted, match="denies our user a right"):
            await redis.call("GET", "theirs")


async def test_a_missing_database_is_not_worth_waiting_for(server):
    async with connect_to(server.url + "/99") as redis:
        with pytest.raises(URLPulseError, match="no database of that number") as caught:
            await redis.call("PING")
    assert not isinstance(caught.value, StoreUnavailable)


async def test_a_durable_write_waits_for_nobody_without_replicas(redis, server):
    assert await redis.run_script(COUNT, ["n"], [], durable=True) == 1
    assert "cmdstat_wait" not in server.info("commandstats")


async def test_a_durable_write_waits_for_the_replica(redis, server, tmp_path, caplog):
    with replica_of(server, tmp_path / "replica") as replica:
        await redis.run_script(COUNT, ["n"], [], durable=True)
        assert replica.cli("GET", "n") == "1"

        os.kill(replica.pid, signal.SIGSTOP)
        began = time.monotonic()
        assert await redis.run_script(COUNT, ["n"], [], durable=True) == 2
        assert time.monotonic() - began >= 0.9
        assert "a failover would lose it" in caplog.text


@pytest.mark.parametrize("forbidden", ["-wait", "-info"])
async def test_a_durable_write_stands_where_it_may_not_wait(server, tmp_path, forbidden):
    server.cli("ACL", "SETUSER", "me", "on", ">hush", "~*", "+@all", forbidden)
    with replica_of(server, tmp_path / "replica"):
        async with connect_to(f"redis://me:hush@127.0.0.1:{server.port}") as redis:
            assert await redis.run_script(COUNT, ["n"], [], durable=True) == 1


async def test_a_durable_write_that_fails_does_not_quote_its_arguments(redis, server, tmp_path):
    with replica_of(server, tmp_path / "replica"), pytest.raises(ReplyError) as caught:
        await redis.run_script(
            Script("return redis.error_reply('NOSTORE empty')"), [], ["hush"], durable=True
        )
    assert str(caught.value) == "NOSTORE empty"


async def test_tls_verifies_the_server(tmp_path):
    with tls_redis(tmp_path) as server:
        bare = server.tls_url.split("?")[0]
        for url in [server.tls_url, bare + "?ssl_cert_reqs=none"]:
            async with connect_to(url) as redis:
                assert await redis.call("PING") == b"PONG"
        for url in [bare, server.tls_url.replace("127.0.0.1", "localhost")]:
            async with connect_to(url) as redis:
                with pytest.raises(StoreUnavailable, match="certificate that is not trusted"):
                    await redis.call("PING")
        async with connect_to(bare.replace("rediss", "redis")) as redis:
            with pytest.raises(StoreUnavailable, match="rediss://"):
                await redis.call("PING")


async def test_tls_shows_a_client_certificate(tmp_path):
    with tls_redis(tmp_path, ask_for_certificate=True) as server:
        async with connect_to(f"{server.tls_url}&ssl_certfile={server.client_pem}") as redis:
            assert await redis.call("PING") == b"PONG"
        async with connect_to(server.tls_url) as redis:
            with pytest.raises(StoreUnavailable):
                await redis.call("PING")


@pytest.mark.parametrize(
    ("url", "address", "password"),
    [
        ("redis://db", "redis://db:6379", None),
        (" REDIS://:a%2Fb@c@[::1]:7000/2\n", "redis://[::1]:7000/2", "a/b@c"),
        ("redis://hush@db/", "redis://db:6379", "hush"),
        ("valkeys://db?password=a+b", "valkeys://db:6379", "a+b"),
        ("unix://:hush@/run/r.sock", "unix:///run/r.sock", "hush"),
        ("redis+sentinel://u:p@a,b:1/m/3?sentinel_password=x", "redis+sentinel://a:26379,b:1/m/3", "p"),
        ("rediss+cluster://a:1,b:2", "rediss+cluster://a:1,b:2", None),
    ],
)
def test_urls_are_read(url, address, password):
    parsed = parse_redis_url(url)
    assert (parsed.address, parsed.login["password"]) == (address, password)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("db:6379", "must start with"),
        ("http://:hush@db", "must start with"),
        ("redis://", "host or port"),
        ("redis://:hush@db:99999", "host or port"),
        ("redis://:hush@a..b", "host or port"),
        ("redis://me:hush/hush@db", "%2F"),
        ("redis://me:hush#hush@db", "%23"),
        ("redis://me:12?hush@db", "unknown option"),
        ("redis://db/hush", "must be a number"),
        ("redis://a,b", "several hosts"),
        ("redis://db?ssl_cert_reqs=none", "needs TLS"),
        ("rediss://db?ssl_ca_certs=/no/such/file", "ssl_ca_certs cannot be read"),
        (f"rediss://db?ssl_certfile={__file__}", "not a usable PEM file"),
        ("redis+sentinel://:hush@a", "must name the master"),
        ("redis+cluster://a/1", "only database 0"),
        ("unix://run/r.sock", "whole path"),
    ],
)
def test_a_bad_url_is_explained_but_not_shown(url, said):
    with pytest.raises(BadInput, match=said) as caught:
        parse_redis_url(url)
    assert "hush" not in str(caught.value)
