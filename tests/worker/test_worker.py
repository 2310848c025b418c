"""Real clock and worker processes against a real server."""

import json
import signal

import psutil

from testbed.site import HANG
from testbed.waiting import wait_until


def states(urlpulse):
    return {monitor["url"].rpartition("/")[2]: monitor["state"] for monitor in urlpulse.json("list")}


def test_a_site_goes_down_and_comes_back_and_only_that_is_logged(urlpulse, site):
    urlpulse.start("--role", "clock")
    worker = urlpulse.start("--role", "worker", "--location", "paris", "--log-format", "json")
    urlpulse.run("add", site.url("/a"), "--interval", "1s")
    wait_until(lambda: site.count("/a") >= 3)
    site.answers["/a"] = 503
    worker.wait_for_log("is down")
    site.answers["/a"] = 200
    wait_until(lambda: worker.log.count("is up") == 2)

    (shown,) = urlpulse.json("show", site.url("/a"))
    assert (shown["state"], shown["last"]["location"], shown["last_failure"]["http_status"]) == (
        "up",
        "paris",
        503,
    )
    assert [incident["reason"] for incident in shown["incidents"]] == ["status"]
    assert "503" in urlpulse.run("show", site.url("/a")).stdout
    lines = [json.loads(line) for line in worker.log.splitlines() if "is running" not in line]
    assert [line.get("state") for line in lines] == [None, "up", "down", "up"]


def test_concurrency_is_a_hard_cap(urlpulse, site):
    paths = [f"/{number}" for number in range(30)]
    site.delays = dict.fromkeys(paths, 0.15)
    urlpulse.run("add", *map(site.url, paths), "--interval", "1d")
    urlpulse.start("--role", "clock,worker", "--concurrency", "4")
    wait_until(lambda: set(states(urlpulse).values()) == {"up"})
    assert site.most_open == 4


def test_hanging_sites_cannot_fill_the_pool(urlpulse, site):
    hanging = [f"/hang{number}" for number in range(12)]
    site.answers = dict.fromkeys(hanging, HANG)
    urlpulse.run("add", *map(site.url, hanging), "--timeout", "300s", "--interval", "1d")
    urlpulse.run("add", site.url("/well"), "--interval", "1s")
    urlpulse.start("--role", "clock,worker", "--concurrency", "8")
    wait_until(lambda: site.count("/well") >= 3 and all(map(site.count, hanging)) and site.open_now <= 7)
    checks = site.count("/well")
    wait_until(lambda: site.count("/well") >= checks + 2)
    assert states(urlpulse) == {"well": "up", **{path[1:]: "pending" for path in hanging}}
    assert urlpulse.json("status", status=None)[0]["queued"] >= 5


def test_a_slow_live_site_keeps_its_interval_while_hanging_ones_wait(urlpulse, site):
    site.delays["/slow"] = 1.2
    hanging = [f"/hang{number}" for number in range(40)]
    urlpulse.run("add", *map(site.url, hanging), "--timeout", "300s", "--interval", "1s")
    urlpulse.run("add", site.url("/slow"), "--interval", "2s")
    urlpulse.start("--role", "clock,worker", "--concurrency", "24")
    wait_until(lambda: set(states(urlpulse).values()) == {"up"})
    site.answers = dict.fromkeys(hanging, HANG)
    wait_until(lambda: urlpulse.json("status", status=None)[0]["queues"]["down"]["depth"] >= 15)
    checks = site.count("/slow")
    wait_until(lambda: site.count("/slow") >= checks + 2)


def test_a_post_is_sent_once_however_short_slots_are_and_also_across_a_stop(urlpulse, site):
    paths = [f"/{number}" for number in range(8)]
    site.delays, site.answers["/hang"] = dict.fromkeys(paths, 1.3), HANG
    urlpulse.run(
        "add", *map(site.url, ["/hang", *paths]), "--method", "POST", "--interval", "30d", "--timeout", "60s"
    )
    service = urlpulse.start("--role", "clock,worker", "--concurrency", "8", "--grace", "0")
    wait_until(lambda: service.log.count("is up") == 8 and site.count("/hang"))
    assert service.stop() == 0
    assert urlpulse.json("status", status=1)[0]["queued"] == 0
    assert {path: site.count(path) for path in site.hits} == dict.fromkeys(["/hang", *paths], 1)


def test_max_rate_given_to_the_clock_holds_for_a_worker_and_names_the_address(urlpulse, site):
    urlpulse.start("--role", "clock", "--max-rate", "127.0.0.0/8=0.01")
    wait_until(lambda: urlpulse.json("status", status=None)[0]["clocks"])
    urlpulse.run("add", *(site.url(f"/{number}") for number in range(5)), "--interval", "1s")
    urlpulse.start("--role", "worker")
    wait_until(lambda: "127.0.0.1" in str(urlpulse.json("status", status=None)[0]["problems"]))
    assert sum(map(len, site.hits.values())) == 1


def test_lanes_take_turns_at_a_single_slot(urlpulse, site):
    """Each wait for the slot is longer than the live site's interval, after which its task is replaced."""
    site.answers = dict.fromkeys(["/dead", "/gone"], HANG)
    service = urlpulse.start("--role", "clock,worker", "--concurrency", "1")
    urlpulse.run(
        "add", *map(site.url, site.answers), "--interval", "1s", "--timeout", "2s", "--failures", "1"
    )
    wait_until(lambda: service.log.count("is down") == 2)
    urlpulse.run("add", site.url("/live"), "--interval", "1s")
    wait_until(lambda: site.count("/live") >= 2)


def test_a_slow_site_is_up_and_is_asked_once(urlpulse, site):
    site.delays["/slow"] = 1.4
    urlpulse.run("add", site.url("/slow"), "--interval", "30d")
    urlpulse.start("--role", "clock,worker").wait_for_log("is up")
    assert site.count("/slow") == 1
    assert urlpulse.json("list")[0]["last"]["latency_ms"] >= 1400


def test_sigterm_finishes_what_it_can_and_hands_back_the_rest(urlpulse, site):
    site.delays["/quick"], site.answers["/hang"] = 1.5, HANG
    urlpulse.run("add", site.url("/quick"), site.url("/hang"), "--interval", "30d", "--timeout", "300s")
    service = urlpulse.start("--role", "clock,worker", "--grace", "3s")
    wait_until(lambda: site.count("/quick") and site.count("/hang"))
    assert service.stop() == 0
    assert states(urlpulse) == {"quick": "up", "hang": "pending"}
    (status,) = urlpulse.json("status", status=1)
    assert (status["queued"], status["workers"]) == (1, 0)


def test_maintenance_reaches_a_running_worker(urlpulse, site):
    service = urlpulse.start("--role", "clock,worker")
    urlpulse.run("add", site.url("/a"), "--interval", "1s", "--tag", "db")
    (window,) = urlpulse.json("maintenance", "add", "--tag", "db", "--for", "1h")
    site.answers["/a"] = 500
    service.wait_for_log("is down")
    assert urlpulse.json("incidents", "--open")[0]["maintenance"] is True
    urlpulse.run("maintenance", "remove", window["id"])
    wait_until(lambda: urlpulse.json("incidents", "--open")[0]["maintenance"] is False)


def test_processes_are_replaced_with_the_same_settings_and_end_with_their_parent(urlpulse):
    (urlpulse.folder / ".env").write_text("URLPULSE_LOCATION=oslo")
    parent = urlpulse.start("--role", "worker", "--processes", "2")
    wait_until(lambda: parent.log.count(" runs worker") == 2)
    (child,) = psutil.Process(parent.pid).children()
    (urlpulse.folder / ".env").write_text("URLPULSE_LOCATION=lima")
    child.kill()
    wait_until(lambda: parent.log.count(" runs worker") == 3)

    def locations_once_the_new_one_is_listed():
        found = urlpulse.json("status", status=1)[0]["processes"]
        living = [each for each in found if f"-{child.pid}-" not in each["name"]]
        return len(living) == 2 and {each["location"] for each in living}

    assert wait_until(locations_once_the_new_one_is_listed) == {"oslo"}
    parent.kill()
    wait_until(lambda: "Stopping" in parent.log)
    wait_until(lambda: urlpulse.json("status", status=1)[0]["workers"] == 0)


def test_a_closed_terminal_stops_the_service_in_good_order(urlpulse):
    service = urlpulse.start("--role", "worker", prefix=("env", "--default-signal=HUP"))
    service.process.send_signal(signal.SIGHUP)
    assert service.process.wait(30) == 0
    assert urlpulse.json("status", status=1)[0]["workers"] == 0
