"""Writes the sample of the present format: a store, its backup and its export.

    python -m tests.promises.write_sample

Run it for a release that brings a new format, and never once that release is out.
"""

import asyncio
import io
import tempfile
import time

from testbed.redis_server import RedisServer
from tests.support import samples
from tests.support.notifier import Notifier, check_now
from tests.support.receiver import Receiver
from tests.support.world import World
from urlpulse.model.access import Actor, Level
from urlpulse.model.domain import Lookup
from urlpulse.model.options import parse_options
from urlpulse.model.push import Push
from urlpulse.model.status_page import Group, StatusPage
from urlpulse.model.times import DAY, HOUR
from urlpulse.operations import accounts, backups, channels, maintenance, monitors, on_call, status_pages
from urlpulse.operations import pushes as pushing
from urlpulse.operations.selection import Selection
from urlpulse.settings import load_settings
from urlpulse.sources import ListRequest, sync_list
from urlpulse.sources.exporting import export
from urlpulse.store import domains, join_tokens, limits
from urlpulse.store.alerting import alerts
from urlpulse.store.keys import KINDS, Carry
from urlpulse.store.layout import FORMAT
from urlpulse.store.schedule import pushes
from urlpulse.store.store import open_store

LOGIN = {"url": "https://shop.test/login", "method": "POST", "body": "pw=secret", "capture": {"t": "$.token"}}
MONITORS = {
    "shop": {"url": "https://shop.test/{{t}}", "steps": [LOGIN], "target": 99.9, "tags": ["public", "shop"]},
    "slow": {"url": "https://slow.shop.test/?key=secret", "warn_latency": "1s", "domain_warning": "30d"},
    "placed": {"url": "tcp://db.test:5432", "locations": ["paris", "tokyo"], "every_location": True},
    "old": {"url": "https://old.test/", "headers": {"X-Key": "secret"}},
}
JOB = {
    "id": "job",
    "url": "push://job",
    "cron": "30 2 * * *",
    "timezone": "Europe/Berlin",
    "max_runtime": "2h",
}


async def add_monitors(world, ann, settings):
    given = [{"id": name, "interval": "1d", **options} for name, options in MONITORS.items()]
    await monitors.add(ann, [parse_options(each) for each in (*given, JOB)])
    listed = b"url,id,interval,tags\nhttps://listed.test/,listed,1d,acme\n"
    await sync_list(world.store, settings, "sites", ListRequest(listed))
    await monitors.edit(ann, Selection(["listed"]), {}, add_tags=["vip"])
    await monitors.remove(ann, Selection(["old"]))


async def give_them_a_past(world):
    """`shop` was down for ten minutes. `slow` is degraded, `job` runs, and `placed` fails from Tokyo."""
    await world.tick()
    await check_now(world, ["shop", "listed"])
    for name in "paris", "tokyo":
        await world.beat(name, name)
    await monitors.check_now(world.store, Selection(["placed"]))
    await world.tick()
    for name, reason in ("paris", "ok"), ("tokyo", "connect"):
        for task in await world.claim(name, location=name):
            await world.report(task, reason if task.monitor.id == "placed" else "ok", name, name)
    for seconds, reason in (60, "status"), (0, "status"), (600, "ok"):
        await world.wait(seconds)
        await check_now(world, ["shop"], reason)
    for _ in range(33):  # more than a state holds, so that the check log gets a block
        await world.wait(1)
        await check_now(world, ["slow"], latency_ms=1500)
    await pushes.listen(world.store, 0, "web", is_new=True)
    for push in Push(ping="7"), Push(ending="start"):
        (found,) = await pushes.find(world.store, (await world.view("job")).monitor.push_token)
        await pushing.take(world.store, 0, [(found, push)], "web")


async def add_the_rest(world, ann, settings):
    _, invitation = await accounts.add_user(ann, "bob", "responder", ["shop"])
    await accounts.set_password(world.store, invitation.partition("=")[2], "the password of bob")
    await accounts.add_key(ann, "ci", "editor", expires="90d")
    await join_tokens.add(ann, "paris", shared=False)
    await channels.add(ann, settings, "boss", "webhook+https://hooks.test/secret", after="15m", remind="1h")
    await status_pages.add(ann, StatusPage("shop", groups=[Group("Web", "shop")], private=True))
    posted = await status_pages.announce(ann, "shop", status_pages.Draft("Outage"))
    await status_pages.add_update(ann, "shop", posted.id, "Mended", resolved=True)
    await maintenance.add(ann, tags=["db"], duration="1h", cron="0 3 * * sun")
    await domains.record_lookup(world.store, "shop.test", Lookup(round(world.now) + 20 * DAY))
    await domains.review(world.store, "shop.test")


async def leave_alerts_open(world, ann):
    """`listed` is acknowledged, and the outage of `shop` waits to be escalated."""
    with Receiver() as receiver:
        boss = Notifier(world, f"boss={receiver.webhook}")
        boss.channel.after = 900
        await boss.work()
        for _ in range(2):
            await check_now(world, ["shop", "listed"], "timeout")
        await boss.work()
        await boss.sender.lease.release()
    (acted,) = await on_call.acknowledge(ann, Selection(["listed"]), duration="1d", note="looking")
    await on_call.add_note(ann, acted.incident.id, "the pool is too small")
    await alerts.announce_stall(world.store, "lag", "checks are late", world.now)


async def write(server):
    settings = load_settings(redis_url=server.url, results_stream=5)
    async with open_store(settings) as store:
        world, ann = await World.around(store, time.time() - HOUR), store.acting(Actor("ann", Level.ADMIN))
        await limits.hold(store, settings)
        await add_monitors(world, ann, settings)
        await give_them_a_past(world)
        await world.go_to(time.time())  # Redis stamps a stream's entries with the real time
        await add_the_rest(world, ann, settings)
        await leave_alerts_open(world, ann)

        folder = samples.SAMPLES / f"format-{FORMAT}"
        folder.mkdir(exist_ok=True)
        await backups.back_up(store, backup := io.BytesIO())
        (folder / "backup").write_bytes(backup.getvalue())
        lines = [line async for some in export(store, history=True) for line in some]
        (folder / "export.jsonl").write_bytes(b"".join(lines))
        names = await samples.save(world, folder / "store.jsonl")
    kept = {name for name, kind in KINDS.items() if kind.carry not in (Carry.TRANSIENT, Carry.DERIVED)}
    assert kept <= names, f"the sample lacks {kept - names}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, RedisServer(scratch) as redis_server:
        asyncio.run(write(redis_server))
