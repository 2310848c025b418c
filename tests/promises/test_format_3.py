"""What release 2.0 stored, backed up and exported. write_sample.py says what is in it."""

import json

import pytest

from tests.support.notifier import Notifier
from tests.support.receiver import Receiver
from tests.support.samples import SAMPLES, load
from tests.support.world import World
from urlpulse.model.times import DAY, HOUR
from urlpulse.operations import accounts, audit, backups, locations, past, reports, status_pages, trash
from urlpulse.operations.maintenance import schedule
from urlpulse.operations.selection import Selection
from urlpulse.sources import ListRequest, import_list
from urlpulse.store.alerting import stored_channels
from urlpulse.store.search import index
from urlpulse.store.store import open_store

FOLDER = SAMPLES / "format-3"


@pytest.fixture
def written_at():
    commands = map(json.loads, (FOLDER / "store.jsonl").read_text().splitlines())
    (fields,) = [each[2:] for each in commands if each[1].endswith(":time")]
    time = dict(zip(fields[::2], fields[1::2], strict=True))
    return int(time["s"]) + int(time["us"]) / 1e6


async def assert_monitors_whole(world):
    ids = ["job", "listed", "placed", "shop", "slow"]
    assert sorted((await index.page(world.store)).ids) == ids
    job, listed, placed, shop, slow = [await world.view(each) for each in ids]
    assert (job.monitor.cron, job.monitor.timezone) == ("30 2 * * *", "Europe/Berlin")
    assert (job.monitor.max_runtime, job.last.latency_ms) == (2 * HOUR, 7)
    assert (listed.state, listed.definition.sources) == ("down", ["sites"])
    assert listed.monitor.tags == ["acme", "vip"]
    assert (placed.monitor.locations, placed.monitor.every_location) == (["paris", "tokyo"], True)
    assert (shop.monitor.target, shop.monitor.steps[0]["body"]) == (99.9, "pw=secret")
    assert [each.reason for each in shop.incidents] == ["timeout", "status"]
    assert (slow.monitor.url, slow.monitor.warn_latency) == ("https://slow.shop.test/?key=secret", 1)

    shown = (await past.show_incident(world.store, listed.incidents[0].id)).answer()
    assert [each["reason"] for each in shown["timeline"]] == ["ok", "timeout"]
    assert (shown["acknowledged"]["by"], shown["notes"][-1]["text"]) == ("ann", "the pool is too small")
    (row,) = [row async for row in (await reports.report(world.store, since="2h", tag="shop")).rows]
    assert row["downtime_s"] == 600
    assert [window.cron for window in (await schedule(world.store)).windows] == ["0 3 * * sun"]


@pytest.mark.parametrize("sample", ["store.jsonl", "backup"])
async def test_it_opens_whole(redis_server, settings, written_at, sample):
    if sample == "backup":
        with (FOLDER / sample).open("rb") as file:
            await backups.restore(settings, file)
    else:
        load(f"format-3/{sample}", redis_server, settings)
    async with open_store(settings) as store:
        world = await World.around(store, written_at)
        await assert_monitors_whole(world)
        job, placed, slow = [await world.view(each) for each in ("job", "placed", "slow")]
        assert job.running_since and slow.degraded.reason == "slow"
        assert slow.domain.expires_at == pytest.approx(written_at + 20 * DAY, abs=1)
        assert {name: each.last.reason for name, each in placed.by_location.items()} == {
            "paris": "ok",
            "tokyo": "connect",
        }
        checks = [each async for each in (await past.list_checks(store, Selection(["slow"]))).items]
        assert [each.latency_ms for each in checks].count(1500) == 33

        bob, (key,) = (
            await accounts.find_by_password(store, "bob", "the password of bob"),
            await accounts.list_keys(store),
        )
        assert (bob.access, bob.scope, key.name, key.access) == ("responder", ["shop"], "ci", "editor")
        assert [each.name for each in await locations.list_all(store)] == ["paris"]
        entries = (await audit.page(store, audit.Filter(who="ann"), 100)).items
        assert [
            [change.monitor for change in each.changes] for each in entries if each.action == "monitor.remove"
        ] == [["old"]]
        page = await status_pages.read(store, "shop")
        assert page.private and [label for label, *_ in page.announcements[0].story] == ["Resolved", "Posted"]
        assert (await trash.restore(store, last=True)).ids == ["old"]
        assert (await world.view("old")).monitor.headers == {"X-Key": "secret"}

        (channel,) = await stored_channels.read_all(store)
        assert (channel.url, channel.after, channel.remind) == (
            "webhook+https://hooks.test/secret",
            900,
            HOUR,
        )
        with Receiver() as receiver:
            boss = Notifier(world, f"boss={receiver.webhook}")
            boss.channel.after = channel.after
            await boss.work_after(channel.after + 60)
        downs = [(each["monitor"]["id"], each["cause"]) for each in receiver.events if each["type"] == "down"]
        assert downs == [("shop", "escalated")]


async def test_the_export_imports_whole(store, settings, written_at):
    world = await World.around(store, written_at)
    await import_list(store, settings, ListRequest((FOLDER / "export.jsonl").read_bytes()), strict=True)
    await assert_monitors_whole(world)
