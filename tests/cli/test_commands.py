"""The commands, as a user types them."""

import csv
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from testbed.waiting import wait_until
from tests.support.notifier import check_now
from tests.support.world import World
from urlpulse.operations import monitors as actions

URL = "http://localhost/a"


def test_a_monitor_through_its_life(urlpulse):
    (added,) = urlpulse.json("add", URL, "--interval", "90s", "--tag", "shop", "--name", "A")
    assert {
        key: added[key] for key in ("url", "name", "tags", "interval", "timeout", "sources", "state", "last")
    } == {
        "url": URL,
        "name": "A",
        "tags": ["shop"],
        "interval": 90,
        "timeout": 10,
        "sources": [],
        "state": "pending",
        "last": None,
    }
    assert urlpulse.run("add", URL).stdout.startswith("Unchanged")
    assert urlpulse.json("--timeout", "3s", "edit", added["id"], "--unset", "name")[0]["name"] is None
    assert urlpulse.json("pause", "--tag", "shop")[0]["state"] == "paused"
    assert [monitor["timeout"] for monitor in urlpulse.json("list", "--state", "paused")] == [3]
    assert urlpulse.json("resume", URL)[0]["state"] == "pending"
    assert urlpulse.json("edit", URL, "--reset")[0]["name"] == "A"
    assert urlpulse.json("remove", URL) == [{"id": added["id"], "url": URL, "change": "removed"}]
    assert "no monitor" in urlpulse.run("show", URL, status=1).stderr


@pytest.mark.parametrize(
    ("args", "why"),
    [
        (["add", URL, "not a url"], "'not a url' is not a URL"),
        (["add", "ftp://me:hunter2@localhost/"], "not an http or https URL"),
        (["add", URL, "--interval", "0"], "interval: must be from 1s"),
        (["add", URL, "--header", "hunter2"], "'Name: value'"),
        (["add", URL, "--method", "HEAD", "--expect-text", "x"], "HEAD"),
        (["add", URL, URL + "b", "--id", "x"], "only one URL"),
        (["add", URL, "--tokn=hunter2"], "unknown option --tokn"),
        (["redis://:hunter2@localhost"], "invalid choice"),
        (["--role", "cook"], "--role: 'cook' is not a role"),
        (["--concurrency", "0"], "--concurrency: must be greater"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(urlpulse, redis_server, namespace, args, why):
    done = urlpulse.run(*args, status=2)
    assert why in done.stderr
    assert (done.stdout, done.stderr.count("\n"), "hunter2" in done.stderr) == ("", 1, False)
    assert redis_server.cli("KEYS", f"{namespace}:*") == []


def test_a_store_that_nobody_runs_does_not_pass_for_the_services(urlpulse):
    for args in (["incidents", "--open"], ["maintenance", "add", "--tag", "a", "--for", "1h"]):
        assert "there is no store" in urlpulse.run(*args, status=1).stderr
    for args in (["add", URL], ["list"]):
        assert "no service is running" in urlpulse.run(*args).stderr
    assert "name a monitor" in urlpulse.run("remove", status=2).stderr
    assert "not a state" in urlpulse.run("list", "--state", "green", status=2).stderr
    urlpulse.start("--role", "clock")
    wait_until(lambda: urlpulse.run("list").stderr == "")


def test_a_repeatable_setting_counts_on_both_sides_of_the_command(urlpulse, site):
    args = ["--deny", "127.0.0.1/32", "check", site.url("/a"), "--deny", "127.0.0.2/32"]
    assert urlpulse.json(*args, status=3)[0]["reason"] == "denied"


def test_secrets_and_markup_are_not_shown(urlpulse):
    options = ["--header", "X-Key: hunter2", "--body", "hunter2", "--name", "[red]:smile:[/oops]"]
    shown = urlpulse.run("add", "http://me:hunter2@localhost/a", *options).stdout
    for args in (["list"], ["show", URL], ["report"]):
        plain = urlpulse.run(*args).stdout
        assert "[red]:smile:[/oops]" in plain
        shown += plain + urlpulse.run(*args, "--json").stdout
    assert "hunter2" not in shown


async def test_a_long_list_is_whole_and_survives_a_closed_pipe(urlpulse, store):
    await actions.add(store, [{"url": f"http://localhost/{number:04}/{'x' * 200}"} for number in range(1200)])
    lines = urlpulse.run("list").stdout.splitlines()
    assert [line.split()[2] for line in lines[1:]] == [
        f"http://localhost/{n:04}/{'x' * 200}" for n in range(1200)
    ]
    pipe = subprocess.run(
        f"'{sys.executable}' -m urlpulse list --json | head -1",
        shell=True,
        env=urlpulse.environment(),
        capture_output=True,
    )
    assert (pipe.stdout.count(b"\n"), pipe.stderr) == (1, b"")


def test_status_says_what_is_missing(urlpulse):
    urlpulse.run("add", "http://127.0.0.1:1/")
    urlpulse.start("--role", "clock")
    wait_until(lambda: urlpulse.json("status", status=1)[0]["queued"] == 1)
    assert "No worker is running" in urlpulse.run("status", status=1).stdout
    urlpulse.start("--role", "worker")
    wait_until(lambda: urlpulse.json("status", status=None)[0]["states"]["down"] == 1)
    (status,) = urlpulse.json("status")
    assert [status[key] for key in ("monitors", "queued", "missed", "clocks", "workers")] == [1, 0, 0, 1, 1]
    assert "connection refused" in urlpulse.run("incidents").stdout


def test_a_report_as_csv_starts_no_formula(urlpulse):
    urlpulse.run("add", URL, "--name", '=HYPERLINK("x")', "--tag=@team")
    (row,) = csv.DictReader(urlpulse.run("report", "--csv").stdout.splitlines())
    assert (row["name"], row["uptime"], row["incidents"]) == ('\'=HYPERLINK("x")', "", "0")
    (row,) = csv.DictReader(urlpulse.run("report", "--csv", "--by", "tag").stdout.splitlines())
    assert (row["tag"], row["monitors"]) == ("'@team", "1")


async def test_show_has_the_month_and_the_times_of_a_zone(urlpulse, store):
    world = await World.around(store, datetime(2026, 1, 31, 22, tzinfo=UTC).timestamp())
    await world.add(target=99.9, failures=1)
    await check_now(world, ["a"], "status")
    shown = urlpulse.run("show", "a", "--timezone", "Asia/Kolkata").stdout
    assert "in Asia/Kolkata" in shown and "2026-02-01 03:30:00 IST" in shown and "UTC" not in shown
