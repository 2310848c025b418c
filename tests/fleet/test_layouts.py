"""The whole service on Sentinel, on a Cluster, and over TLS as a user with few rights."""

import json
import re
import time

from testbed.fleet import Fleet
from testbed.program import ROOT
from testbed.redis_server import reserve_port
from testbed.topologies import Cluster, SentinelSet, tls_redis
from testbed.waiting import wait_until
from tests.support.receiver import Receiver


def many(sites, count=30):
    return {f"site-{number}": sites.url(f"site-{number}") for number in range(count)}


def test_a_sentinel_failover_under_load_loses_no_monitor(tmp_path, sites):
    urls = many(sites)
    with SentinelSet(tmp_path) as servers, Fleet(tmp_path, servers.url) as fleet:
        fleet.add(urls)
        roles = [fleet.start_role("clock"), fleet.start_role("worker"), fleet.start_role("worker")]
        fleet.wait_for_results(urls)
        last = {"last": sites.url("last")}
        fleet.add(last)
        servers.master.kill()

        wait_until(lambda: servers.replica.info("replication")["role"] == "master")
        fleet.wait_for_results(urls | last, rounds=2)
        fleet.assert_unharmed(urls | last)
        assert [role.stop() for role in roles] == [0] * 3
        assert not any("hush" in role.log for role in roles)


def test_four_shards_on_three_masters_with_slots_moved_while_checks_run(tmp_path, sites):
    urls = many(sites)
    with (
        Cluster(tmp_path) as cluster,
        Receiver() as receiver,
        Fleet(tmp_path, cluster.url, shards=4) as fleet,
    ):
        fleet.add(urls)
        assert all(master.cli("DBSIZE") for master in cluster.masters)
        fleet.start_role("clock")
        fleet.start_role("worker")
        fleet.start_role("notifier", "--notify", receiver.webhook)
        fleet.wait_for_roles(clock=1, worker=1, notifier=1)
        fleet.wait_for_results(urls)

        for shard in (0, 2):  # shard 0 also holds what belongs to the whole store
            key = f"urlpulse:{{{shard}}}:meta"
            source = cluster.owner_of(key)
            for _ in cluster.move_slot(key):
                time.sleep(0.08)  # so that every role meets the slot half moved
            assert cluster.owner_of(key) is not source
        fleet.wait_for_results(urls, rounds=2)
        fleet.assert_unharmed(urls)
        assert all(process.running for process in fleet.services)
        wait_until(lambda: fleet.status().states["up"] == len(urls))  # on a busy machine, some may be stale
        status = fleet.status()
        assert (status.shards, status.corrupt) == (4, 0)

        assert "down" not in receiver.types
        sites.failing.update(urls)
        wait_until(lambda: fleet.states(urls) == {"down"})
        wait_until(lambda: "down" in receiver.types)


def test_every_role_works_over_tls_with_the_rights_that_the_docs_give(tmp_path, sites, urls):
    rule = re.search(r"^ACL SETUSER urlpulse .*$", (ROOT / "docs/production.md").read_text(), re.MULTILINE)[0]
    with tls_redis(tmp_path / "redis") as server:
        server.cli(*rule.split())
        server.cli("SET", "somebody:else", "kept")
        with Fleet(tmp_path, server.tls_url.replace("://", "://urlpulse:PASSWORD@")) as fleet:
            fleet.add(urls)
            service = fleet.start_role(
                "all", "--listen", f"127.0.0.1:{reserve_port()}", "--notify", "webhook+" + sites.url("hook")
            )
            fleet.wait_for_results(urls)
            sites.failing.add("site-0")
            wait_until(lambda: sites.requests_to("hook"))
            row = json.dumps({"url": sites.url("imported")})
            for command in ["import -", "list", "show site-0", "incidents", "export", "remove site-1"]:
                done = fleet.run(*command.split(), input=row, status=None)
                assert done.returncode == 0, (command, done.stderr)
            assert "Monitors" in fleet.run("status", status=None).stdout
            assert service.stop() == 0
            assert server.cli("ACL", "LOG") == []

            elsewhere = fleet.run("add", sites.url("new"), "--namespace", "somebody", status=None)
            assert elsewhere.returncode == 1 and "denies our user a right" in elsewhere.stderr
        assert [key for key in server.cli("KEYS", "*") if not key.startswith("urlpulse:")] == [
            "somebody:else"
        ]
