import asyncio
import ssl

import pytest
import trustme
from redis.crc import key_slot

from testbed.dns_server import REFUSED, SILENT
from testbed.program import Program
from testbed.redis_server import RedisServer, reserve_port
from testbed.topologies import Cluster
from testbed.waiting import wait_until
from urlpulse.operations import doctor
from urlpulse.operations.redis_servers import Server
from urlpulse.settings import load_settings
from urlpulse.store.store import FORMAT

OLD_OPENSSL = ssl.OPENSSL_VERSION_INFO < (3, 1)
NO_PING = doctor._ping().level != "ok"


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path / "redis", "--appendonly", "yes") as server:
        yield server


@pytest.fixture(autouse=True)
def ca_store(tmp_path, monkeypatch):
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "none"))
    return tmp_path / "ca.pem"


async def examine(url, dns, **flags):
    settings = load_settings(redis_url=url, dns_server=[dns.address], **flags)
    return [finding async for finding in doctor.examine(settings)]


def faults(findings):
    """The level of each topic that is not well, leaving out the roles and this machine's OpenSSL and ping."""
    roles = ("clock", "worker", "notifier", "openssl", "ping")
    return {each.topic: each.level for each in findings if each.level != "ok" and each.topic not in roles}


async def test_a_sound_fleet_passes_and_a_missing_role_does_not(tmp_path, server, dns):
    def use():
        with Program(tmp_path, redis_url=server.url, dns_server=dns.address) as urlpulse:
            warnings = 3 + OLD_OPENSSL + NO_PING
            assert urlpulse.run("doctor").stdout.endswith(f"0 problems, {warnings} warnings.\n")
            assert server.cli("DBSIZE") == 0

            urlpulse.run("add", f"http://127.0.0.1:{reserve_port()}/")
            shown = urlpulse.run("doctor", status=1).stdout
            assert "Start one with --role clock" in shown and "Start one with --role worker" in shown

            urlpulse.start("--role", "clock,worker")
            wait_until(lambda: urlpulse.run("status", status=None).returncode == 0)
            findings = urlpulse.json("doctor")
            assert {each["topic"] for each in findings if each["level"] == "ok"} == {
                *("redis", "version", "eviction", "persistence", "memory", "store"),
                *("clock", "worker", "files", "dns", "ca store"),
                *([] if OLD_OPENSSL else ["openssl"]),
                *([] if NO_PING else ["ping"]),
            }

    await asyncio.to_thread(use)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("maxmemory-policy allkeys-lru", {"eviction": "warning"}),
        ("maxmemory-policy volatile-lru maxmemory 1gb", {"eviction": "problem"}),
        ("appendonly no", {"persistence": "warning"}),
        ("maxmemory 1", {"memory": "problem"}),
    ],
)
async def test_settings_that_lose_data_are_found(server, dns, config, expected):
    server.cli("CONFIG", "SET", *config.split())
    findings = await examine(server.url, dns)
    assert faults(findings) == expected
    assert all(each.remedy for each in findings if each.level != "ok")


async def test_memory_that_is_nearly_full_is_a_warning(server, dns):
    server.cli("SETRANGE", "ballast", 20 << 20, "x")
    server.cli("CONFIG", "SET", "maxmemory", int(server.info("memory")["used_memory"]) * 10 // 9)
    assert faults(await examine(server.url, dns)) == {"memory": "warning"}


async def test_a_replica_is_a_problem(server, dns):
    server.cli("REPLICAOF", "127.0.0.1", reserve_port())
    assert faults(await examine(server.url, dns)) == {"replication": "problem", "fleet": "problem"}


def test_an_old_redis_is_a_problem():
    assert doctor._version(Server("db", {"redis_version": "6.2.14"}, {})).level == "problem"
    assert doctor._version(Server("db", {"redis_version": "10.0.1"}, {})).level == "ok"


def test_an_old_openssl_is_a_warning():
    levels = [doctor._openssl("OpenSSL", each).level for each in [(1, 1, 1), (3, 0, 0, 19), (3, 5, 0)]]
    assert levels == ["warning", "warning", "ok"]


async def test_a_managed_redis_without_config_is_judged_by_info(tmp_path, dns):
    managed = ("--rename-command", "CONFIG", "", "--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru")
    with RedisServer(tmp_path, *managed) as server:
        assert faults(await examine(server.url, dns)) == {"eviction": "problem", "persistence": "unknown"}


async def test_what_a_user_may_not_ask_is_unknown(server, dns):
    server.cli("ACL", "SETUSER", "few", "on", ">hush", "~urlpulse:*", "+@all", "-@dangerous")
    assert faults(await examine(server.url.replace("://", "://few:hush@"), dns)) == {"server": "unknown"}


async def test_each_master_of_a_cluster_is_examined(tmp_path, dns):
    with Cluster(tmp_path) as cluster:
        cluster.masters[2].cli("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
        cluster.masters[2].cli("CONFIG", "SET", "cluster-require-full-coverage", "yes")
        findings = await examine(cluster.url, dns)
        cluster.masters[1].kill()
        lost = [each.server for each in await examine(cluster.url, dns) if each.topic == "server"]
    assert lost == [f"127.0.0.1:{cluster.masters[1].port}"]
    assert faults(findings)["coverage"] == "warning"
    evicting = [each.server for each in findings if (each.topic, each.level) == ("eviction", "warning")]
    assert evicting == [f"127.0.0.1:{cluster.masters[2].port}"]
    assert faults(findings)["shards"] == "warning"


async def test_a_newer_format_is_a_problem(server, dns):
    server.cli("HSET", "urlpulse:{0}:meta", "format", FORMAT + 1, "shards", 1)
    assert faults(await examine(server.url, dns)) == {"store": "problem"}


async def test_this_machine_is_examined_even_without_redis(dns, ca_store, monkeypatch):
    dns.otherwise = SILENT
    ca_store.unlink()
    monkeypatch.setattr(doctor, "raise_file_limit", lambda: 256)
    findings = await examine(f"redis://:hush@127.0.0.1:{reserve_port()}", dns)
    assert faults(findings) == dict.fromkeys(["redis", "files", "dns", "ca store"], "problem")
    assert "hush" not in str(findings)


async def test_a_resolver_that_refuses_is_a_warning(server, dns):
    dns.otherwise = REFUSED
    assert faults(await examine(server.url, dns)) == {"dns": "warning"}


@pytest.mark.parametrize(
    ("masters", "shards", "better"),
    [(3, 1, 16), (3, 3, 16), (3, 6, 16), (3, 16, None), (2, 2, 4), (4, 4, None)],
)
def test_shards_that_fall_unevenly_on_the_masters_are_a_warning(masters, shards, better):
    owners = [str(key_slot(b"%d" % shard) * masters // 16384) for shard in range(256)]
    findings = list(doctor._examine_shards(shards, owners))
    assert [f"--shards {better}`" in each.remedy for each in findings] == [True] * bool(better)
