"""Every role rides out what can happen to Redis, and no site goes down for it."""

import json

import psutil

from testbed.fleet import Fleet
from testbed.redis_server import RedisServer, reserve_port
from testbed.topologies import Relay
from testbed.waiting import wait_until

LOST, BACK = "Waiting for Redis", "Redis is back"


def start_every_role(fleet, sites, urls):
    fleet.add(urls)
    roles = [
        fleet.start_role("clock"),
        fleet.start_role("worker"),
        fleet.start_role("notifier", "--notify", "webhook+" + sites.url("hook")),
        fleet.start_role("web", "--listen", f"127.0.0.1:{reserve_port()}"),
    ]
    fleet.wait_for_roles(clock=1, worker=1, notifier=1, web=1)
    fleet.wait_for_results(urls)
    return roles


def assert_recovered(fleet, urls):
    fleet.wait_for_results(urls)
    fleet.wait_for_roles(clock=1, worker=1, notifier=1, web=1)
    assert all(process.running for process in fleet.services)
    fleet.assert_unharmed(urls)


def refusals(server, code):
    return int(server.info("errorstats").get(f"errorstat_{code}", "count=0").removeprefix("count="))


def test_a_restart_a_full_memory_and_a_replica_each_cost_one_log_line_each_way(fleet, server, sites, urls):
    roles = clock, worker, *_ = start_every_role(fleet, sites, urls)
    seen = dict.fromkeys(roles, 0)

    def news(role):
        return [line for line in role.log[seen[role] :].splitlines() if LOST in line or BACK in line]

    def assert_one_line_each_way():
        assert_recovered(fleet, urls)
        wait_until(lambda: all(BACK in news(role)[-1] for role in roles if news(role)))
        for role in roles:
            assert [LOST in line for line in news(role)] in ([], [True, False]), news(role)
            seen[role] = len(role.log)

    def assert_refused(fault, code):
        wait_until(lambda: fault in "".join(news(clock)))
        refused = fleet.run("add", sites.url("late"), status=None)
        assert refused.returncode == 1 and fault in refused.stderr and len(refused.stderr.splitlines()) == 1
        wait_until(lambda: refusals(server, code) > 10)

    server.kill()
    wait_until(lambda: all(map(news, roles)))
    server.start()
    assert_one_line_each_way()

    server.cli("CONFIG", "SET", "maxmemory", 1)
    assert_refused("out of memory", "OOM")
    wait_until(lambda: any("out of memory" in problem.detail for problem in fleet.status().problems))
    server.cli("CONFIG", "SET", "maxmemory", 0)
    assert_one_line_each_way()

    server.cli("REPLICAOF", "127.0.0.1", reserve_port())
    assert_refused("read-only replica", "READONLY")
    server.cli("REPLICAOF", "NO", "ONE")
    assert_one_line_each_way()

    assert fleet.status().monitors == len(urls)
    assert worker.stop() == 0


def test_flushed_scripts_and_dropped_or_silently_dead_connections(tmp_path, server, sites, urls):
    with Relay(server.port) as relay, Fleet(tmp_path, f"redis://127.0.0.1:{relay.port}") as fleet:
        clock, *_ = start_every_role(fleet, sites, urls)
        server.cli("SCRIPT", "FLUSH")
        assert_recovered(fleet, urls)
        server.cli("CLIENT", "KILL", "TYPE", "normal")
        assert_recovered(fleet, urls)
        relay.go_silent()
        assert_recovered(fleet, urls)
        assert "does not answer" in clock.log


def test_a_service_waits_for_its_redis_and_a_command_does_not(fleet, server, urls):
    fleet.add(urls)
    server.stop()
    service, impatient = fleet.start_role("clock,worker"), fleet.start_role("worker")
    wait_until(lambda: all("Connection refused" in each.log for each in fleet.services))
    done = fleet.run("list", status=None)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert impatient.stop() == 0
    server.start()
    fleet.wait_for_results(urls)
    assert service.stop() == 0


def test_a_wrong_password_ends_a_service_with_one_line(tmp_path):
    with (
        RedisServer(tmp_path / "redis", password="right-hush") as server,
        Fleet(tmp_path, server.url.replace("right", "wrong")) as fleet,
    ):
        done = fleet.run("--role", "clock,worker", status=None)
    assert done.returncode == 1
    assert "refused the user name or password" in done.stderr
    assert len(done.stderr.splitlines()) == 1 and "hush" not in done.stderr


def test_a_killed_embedded_redis_comes_back_with_its_data(tmp_path, urls):
    def servers():
        return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == f"{tmp_path}/data/redis"]

    with Fleet(tmp_path) as fleet:
        fleet.add(urls)
        clock, worker = fleet.start_role("clock"), fleet.start_role("worker")
        fleet.wait_for_results(urls)
        (killed,) = servers()
        killed.kill()
        wait_until(lambda: servers() not in ([], [killed]))
        fleet.wait_for_results(urls)
        fleet.assert_unharmed(urls)

        assert clock.stop() == 0
        assert len(servers()) == 1
        assert worker.stop() == 0
        assert servers() == []
        assert len(fleet.run("list", "--json", status=None).stdout.splitlines()) == len(urls)


def test_sources_fill_a_redis_that_comes_back_empty(tmp_path, urls):
    rows = [json.dumps({"id": name, "url": url}) for name, url in urls.items()]
    (tmp_path / "sites.jsonl").write_text("\n".join(rows))
    with RedisServer(tmp_path / "redis") as server, Fleet(tmp_path, server.url, shards=3) as fleet:
        fleet.start_role("clock", "--source", "sites.jsonl", "--interval", 1, "--timeout", 2)
        fleet.start_role("worker")
        fleet.wait_for_results(urls)
        server.kill()
        server.start()
        assert "rdb_last_load_keys_loaded:0" in server.cli("INFO", "persistence")
        fleet.wait_for_results(urls)
        fleet.assert_unharmed(urls)


def test_a_corrupt_record_is_reported_and_stops_nothing_else(fleet, server, urls):
    fleet.add(urls)
    service = fleet.start_role("clock,worker")
    fleet.wait_for_results(urls)
    server.cli("HSET", "urlpulse:{0}:monitors", "site-0", b"\xff not a record")
    server.cli("HSET", "urlpulse:{0}:states", "site-1", "short")
    server.cli("RPUSH", "urlpulse:{0}:queue:fast", "not a task", b"\xff", "")
    server.cli("HSET", "urlpulse:{0}:processes", "nobody", "garbage")

    wait_until(lambda: "site-0 is corrupt" in service.log and "site-1 was corrupt" in service.log)
    others = list(urls)[1:]  # a state, unlike a record, can be built again
    fleet.wait_for_results(others, rounds=2)
    status = fleet.run("status", status=None)
    assert "site-0" in status.stdout + status.stderr
    listed = fleet.run("list", "--json", status=None)
    assert {json.loads(line)["id"] for line in listed.stdout.splitlines()} >= set(others)

    assert fleet.run("remove", "site-0", status=None).returncode == 0
    assert fleet.status().corrupt == 0
    fleet.add(urls)
    fleet.wait_for_results(urls)
    fleet.assert_unharmed(urls)
    assert fleet.status().monitors == len(urls)
