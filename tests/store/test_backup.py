"""All of a store, through a backup, into a store with another number of shards."""

import asyncio
import io
import re
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path

import msgpack
import pytest

from testbed.redis_server import RedisServer
from testbed.topologies import Cluster, SentinelSet
from tests.support.notifier import Notifier, add_sites, check_now
from tests.support.receiver import Receiver
from tests.support.world import World
from urlpulse.model.access import Actor, Level
from urlpulse.model.channel import StoredChannel
from urlpulse.model.definition import Definition
from urlpulse.model.domain import Lookup
from urlpulse.model.errors import URLPulseError
from urlpulse.model.push import Push
from urlpulse.model.status_page import StatusPage
from urlpulse.model.times import DAY, HOUR
from urlpulse.operations import accounts, backups, reports, trash
from urlpulse.operations import maintenance as planning
from urlpulse.operations import pushes as pushing
from urlpulse.settings import load_settings
from urlpulse.store import domains, join_tokens, keys, layout, limits, status_pages, upkeep
from urlpulse.store.alerting import alerts, channels, stored_channels
from urlpulse.store.backup import file, reading
from urlpulse.store.backup.shard import Shard
from urlpulse.store.catalog import monitors, sources, views
from urlpulse.store.keys import KINDS, Carry, Kind
from urlpulse.store.past import check_log, notes
from urlpulse.store.schedule import pushes
from urlpulse.store.search import index
from urlpulse.store.store import open_store


@pytest.fixture
async def opened(settings):
    """Opens the store of a namespace, at a time. Streams and a restore go by the real one."""
    async with AsyncExitStack() as stack:

        async def open_world(name, now, **given):
            store = await stack.enter_async_context(open_store(elsewhere(settings, name, **given)))
            return await World.around(store, now)

        yield open_world


@pytest.fixture
def restored(settings, opened):
    names = count()

    async def restore(world, data=None, **given):
        name = f"copy{next(names)}"
        await backups.restore(elsewhere(settings, name, **given), io.BytesIO(data or await saved(world)))
        return await opened(name, world.now)

    return restore


def elsewhere(settings, name, **given):
    return settings.model_copy(update={"namespace": f"{settings.namespace}-{name}", **given})


async def saved(world):
    await backups.back_up(world.store, data := io.BytesIO())
    return data.getvalue()


async def refusal(work):
    with pytest.raises(URLPulseError) as caught:
        await work
    return caught.value.code


async def run(world, seconds, reasons=(), workers=("east", "west")):
    """Workers take the shards in different orders, so that their numbers differ between shards."""
    for step in range(seconds // 10):
        for name in workers:
            await world.beat(name, name)
        await world.tick()
        await world.tick()
        for name in workers[:: 1 if step % 2 else -1]:
            outcomes = defaultdict(list)
            for task in await world.claim(name, location=name):
                by = name if task.monitor.is_placed else workers[(step + task.shard) % len(workers)]
                outcomes[by].append((task, dict(reasons).get(task.monitor.id, "ok")))
            for by, some in outcomes.items():
                assert await world.report_all(some, by, by, cert_expires_at=2_000_000_000)
        await world.wait(10)


async def push(world, monitor_id="job"):
    (found,) = await pushes.find(world.store, (await world.view(monitor_id)).monitor.push_token)
    await pushing.take(world.store, found.shard, [(found, Push())], "web")


async def listen(world):
    for shard in world.store.shards:
        await pushes.listen(world.store, shard, "web", is_new=True)


@pytest.fixture
async def full(opened):
    """A store with something under every key that a backup carries."""
    world = await opened("full", time.time() - 3 * HOUR, shards=3)
    store = world.store
    await limits.hold(store, load_settings(results_stream=1000, keep_removed="9d"))
    await listen(world)
    for name in "abcd":
        await world.add(name, interval=10, tags=["shop", name], headers={"X-Key": "hunter2"})
    await world.add("everywhere", interval=10, every_location=True)
    await world.add("named", url="http://shop.test/", interval=10, locations=["east"], domain_warning="30d")
    await world.add("paused", paused=True)
    await world.add("job", url="push://job", interval="1d")
    listed = {each: Definition({"list": {"url": f"http://127.0.0.1/{each}"}}) for each in ("kept", "gone")}
    await monitors.change(
        store, {each: lambda _, new=new: new for each, new in listed.items()}, source="list"
    )
    await sources.record_sync(store, "list", "7", "", 0, "")
    await sources.record_success(store, "list")
    await stored_channels.add(store, StoredChannel("ops", "webhook+http://127.0.0.1:9/", ["shop"]))
    await status_pages.change(store, "shop", lambda _: StatusPage("shop"))
    await join_tokens.add(store, "office", shared=False)
    await accounts.add_user(store, "ann", "viewer", ["shop"])
    await accounts.add_key(store.acting(Actor("ann", Level.ADMIN)), "ci", "editor")
    await planning.add(store, duration="1d", tags=["d"])
    await push(world)
    await run(world, 30)
    await world.wait(HOUR)
    await run(world, 30, {"a": "status", "b": "timeout", "gone": "status"})
    await run(world, 340, {"a": "status"})
    await notes.acknowledge(store, ["a"], DAY, "on it")
    await monitors.change(store, {"gone": lambda _: None}, source="list")
    await domains.record_lookup(store, "shop.test", Lookup(round(world.now) + 90 * DAY))
    await domains.review(store, "shop.test")
    await alerts.announce_stall(store, "lag", "late", world.now)
    await world.call("HSET", store.keys[0].alerts("ops"), "a-1", "{}")
    return world


def kind_of(name):
    kinds = [each for each, kind in KINDS.items() if kind.prefix and name.startswith(kind.prefix)]
    assert kinds or name in KINDS, f"declare the key '{name}' in store/keys.py"
    return kinds[0] if kinds else name


async def contents(world):
    """By key's name, what all shards hold."""
    found = {}
    for each in world.store.keys:
        for key in await world.call("KEYS", f"{each.prefix}*"):
            name, kind = key.decode().removeprefix(each.prefix), await world.call("TYPE", key)
            if name == "time" or KINDS[kind_of(name)].carry is Carry.TRANSIENT:  # `time` is the world's
                continue
            if kind == b"stream":
                held = [tuple(fields) for _, fields in await world.call("XRANGE", key, "-", "+")]
            elif kind in (b"list", b"set"):
                held = await world.call(*(("LRANGE", key, 0, -1) if kind == b"list" else ("SMEMBERS", key)))
            else:
                read = ("HGETALL", key) if kind == b"hash" else ("ZRANGE", key, 0, -1, "WITHSCORES")
                flat = await world.call(*read)
                held = zip(flat[::2], flat[1::2], strict=True)
            found.setdefault(name, set()).update(held)
    return found


async def seen(world):
    """What users see of the values that a restore rewrites."""
    store, ids = world.store, (await index.page(world.store)).ids
    whole = [await views.read_whole(store, each) for each in ids]
    checks = [[each async for each in (await check_log.read(store, view.monitor)).items] for view in whole]
    rows = [row async for row in (await reports.report(store)).rows]
    counts = Counter()
    for each in store.keys:
        flat = await world.call("HGETALL", each.counts)
        counts.update({k: int(v) for k, v in zip(flat[::2], flat[1::2], strict=True) if b"_at" not in k})
    backlogs = [replace(each, attended=False) for each in await channels.list_channels(store)]
    return whole, checks, sorted(rows, key=lambda row: row["id"]), counts, backlogs


async def sizes(world, key):
    return sum([int(await world.call("HGET", getattr(each, key), "bytes") or 0) for each in world.store.keys])


@pytest.mark.parametrize("shards", [1, 3, 5])
async def test_every_key_is_carried_or_declared_transient(full, restored, shards, monkeypatch):
    monkeypatch.setattr(reading, "_BLOCKS", 10)  # so that the check log takes several calls
    before = await contents(full)
    kept = {name for name, kind in KINDS.items() if kind.carry is not Carry.TRANSIENT}
    assert kept - {"watch"} <= set(map(kind_of, before)), "have the fixture `full` write the new key"

    copy = await restored(full, shards=shards)
    after = await contents(copy)
    assert len(copy.store.keys) == shards
    assert await seen(copy) == await seen(full)
    assert before.keys() == after.keys() - {"watch"}
    for name in before.keys() - {"meta", "reporters", "counts", "check_log_size", "channel:ops"}:
        old, new = before[name], after[name]
        if name in ("states", "due", "timelines", "check_log"):
            old, new = (
                {field[:20] for field, _ in held if name != "due" or b"@" not in field} for held in (old, new)
            )
        assert old == new, name
    assert before["timelines"] - after["timelines"] <= {
        each for each in before["timelines"] if each[0] == b"bytes"
    }
    for key in ("timelines", "check_log_size"):
        assert await sizes(copy, key) == await sizes(full, key) > 0
    for each in copy.store.keys:
        assert await copy.call("HMGET", each.meta, "keep_removed", "results_stream") == [b"777600", b"1000"]
        assert await copy.call("HLEN", each.maintenance) == 1
        times = [name[-17:-4] for name in await copy.call("LRANGE", each.check_log_order, 0, -1)]
        assert times == sorted(times)
    assert (await trash.restore(copy.store, last=True)).ids == ["gone"]


def test_no_key_or_field_of_meta_is_used_without_being_declared():
    package = Path(keys.__file__).parents[1]
    scripts = "\n".join(path.read_text() for path in package.rglob("*.lua"))
    assert set(re.findall(r"\bK\.(\w+)", scripts)) <= KINDS.keys()
    assert not re.findall(r"prefix \.\. '", scripts)
    fields = set(re.findall(r"'HSET(?:NX)?', K\.meta, '(\w+)", scripts)) | set(limits.NAMES)
    assert "ticket" in fields and fields <= {*keys.META_CARRIED, *keys.META_LEFT}
    with pytest.raises(AttributeError):
        _ = keys.Keys("urlpulse", 0).undeclared


async def test_a_new_key_needs_only_its_line(opened, restored, monkeypatch):
    world = await opened("old", time.time(), shards=2)
    await world.add("a")
    (shard,) = world.store.by_shard(["a"])
    for name, kind, at, command, *values in [
        ("new_by_id", Kind(Carry.BY_ID, "zset"), shard, "ZADD", 0, "a"),
        ("new_more", Kind(Carry.BY_ID_AND_MORE), shard, "HSET", "a 1", b"\xff\0"),
        ("new_whole", Kind(Carry.WHOLE), 0, "HSET", "", ""),
        ("new_stream", Kind(Carry.STREAM), 0, "XADD", "*", "who", "me"),
    ]:
        monkeypatch.setitem(KINDS, name, kind)
        await world.call(command, world.key(name, at), *values)
    before, after = await contents(world), await contents(await restored(world, shards=7))
    assert [after[name] for name in before if "new_" in name] == [before[n] for n in before if "new_" in n]


async def test_a_restored_fleet_goes_on_and_keeps_to_its_slots(full, restored):
    copy = await restored(full, shards=2)
    await copy.go_to(began := time.time())
    for name in ("a", "b", "named", "kept"):
        monitor, due = (await copy.view(name)).monitor, await copy.due(name)
        assert began - 5 < due <= began + monitor.interval
        assert round(due * 1000) % round(monitor.interval * 1000) == monitor.phase_ms
    assert (await index.count(copy.store))["stale"] == 6  # silence is never up
    await run(copy, 80)
    for shard in copy.store.shards:
        await upkeep.tidy(copy.store, shard)
    assert await index.count(copy.store) == {"down": 0, "stale": 0, "pending": 0, "up": 8, "paused": 1}
    new = [each for each in await copy.events() if each.at > began - 1]  # a check may be due at once
    assert [(each.monitor.id, each.type) for each in new] == [("a", "up")]
    assert (await copy.view("everywhere")).by_location.keys() == {"east", "west"}


@pytest.mark.parametrize(("gap", "counted"), [(2.5 * HOUR, 0), (DAY, HOUR)])
async def test_the_time_since_the_backup_is_not_uptime(opened, restored, gap, counted):
    world = await opened("old", time.time() - gap)
    await world.add(interval="1h")
    await world.check()
    copy = await restored(world)
    await copy.go_to(time.time())
    await check_now(copy, ["a"])
    assert sum(day.up_s for day in (await copy.view()).history.bars(86400).values()) == pytest.approx(
        counted, abs=2
    )


async def test_a_push_that_was_due_since_the_backup_is_not_missed(opened, restored):
    world = await opened("old", time.time() - 2 * HOUR, shards=2)
    await listen(world)
    await world.add("job", url="push://job", interval="1h", grace="5m")
    await push(world)
    copy = await restored(world, shards=3)
    await copy.go_to(time.time() + 1)
    await copy.tick()
    await listen(copy)
    await copy.wait(3)
    await copy.tick()
    assert ((await copy.view("job")).last.reason, await copy.events()) == ("local", [])
    await push(copy)
    assert (await copy.view("job")).last.reason == "ok"


@pytest.mark.parametrize(("old", "new"), [(1, 1), (1, 4), (4, 1), (3, 2)])
async def test_each_channel_hears_once_what_it_had_not_heard(opened, restored, old, new):
    world = await opened("old", time.time() - 1, shards=old)
    with Receiver() as ahead, Receiver() as behind:
        named = [f"ahead={ahead.webhook}", f"behind={behind.webhook}"]
        first, _ = [await Notifier(world, each).work() for each in named]
        ids = await add_sites(world, 12)
        await check_now(world, ids[:6], "status")
        await first.work()
        await asyncio.sleep(0.002)  # entries of different shards are ordered by their milliseconds
        await check_now(world, ids[6:], "status")
        await check_now(world, ids[:2])
        copy = await restored(world, shards=new)
        assert [each.backlog for each in await channels.list_channels(copy.store)] == [8, 14]
        await check_now(copy, ids[2:7])
        for each in named:
            await Notifier(copy, each).work()
        for receiver in (ahead, behind):
            heard = {each: [] for each in ids}
            for event in receiver.events:
                heard[event["monitor"]["id"]].append(event["type"])
            assert list(heard.values()) == [["down", "up"]] * 7 + [["down"]] * 5


async def test_a_store_that_changes_meanwhile_gives_whole_monitors(opened, restored, monkeypatch):
    world = await opened("old", time.time() - 30, shards=2)
    ids, steps, plain = await add_sites(world, 6, interval=1), count(), Shard.run

    async def run_after_a_change(shard, commands, **how):
        if (step := next(steps)) % 2:
            await world.wait(1)
            await check_now(world, ids, "status" if step % 4 == 1 else "ok")
        return await plain(shard, commands, **how)

    with monkeypatch.context() as patch:
        patch.setattr(Shard, "run", run_after_a_change)
        data = await saved(world)
    copy = await restored(world, data, shards=1)
    for each in ids:
        view = await copy.view(each)
        assert (view.state == "down") == (view.incidents[0].ended_at is None)
        checks = [check.at async for check in (await check_log.read(copy.store, view.monitor)).items]
        assert checks == sorted(set(checks)) and checks[-1] == int(view.last.at)
    assert sum((await index.count(copy.store)).values()) == 6


async def test_a_monitor_that_a_scan_meets_twice_is_restored_once(opened, restored, monkeypatch):
    world, plain = await opened("old", time.time()), reading._ids
    await add_sites(world, 1)

    async def twice(shard):
        for reason in ("ok", "status"):
            await check_now(world, ["s0"], reason)
            async for ids in plain(shard):
                yield ids

    monkeypatch.setattr(reading, "_ids", twice)
    assert sum((await index.count((await restored(world)).store)).values()) == 1


async def test_corrupt_records_are_carried_and_lost_states_are_mended(opened, restored):
    world = await opened("old", time.time())
    await add_sites(world, 3)
    await world.call("HDEL", world.key("states"), "s0")
    await world.call("HSET", world.key("states"), "s1", "x")
    await world.call("HSET", world.key("monitors"), "s2", b"\xff")
    copy = await restored(world)
    await copy.wait(60)
    await copy.tick()
    assert sorted((await upkeep.tidy(copy.store, 0)).corrupt_ids) == ["s0", "s1"]
    assert await copy.call("HGET", copy.key("monitors"), "s2") == b"\xff"


async def test_a_file_that_is_cut_or_damaged_anywhere_changes_nothing(opened, settings, redis_server):
    world = await opened("old", time.time())
    await add_sites(world, 3)
    data, target = await saved(world), elsewhere(settings, "new")
    flipped = [data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :] for at in range(len(data))]
    for bad in [*(data[:size] for size in range(len(data))), *flipped, data + data, data + b"x"]:
        assert await refusal(backups.restore(target, io.BytesIO(bad))) in ("damaged_backup", "no_backup")
    assert redis_server.cli("KEYS", f"{target.namespace}:*") == []


async def test_a_store_in_mid_upgrade_and_a_later_format_are_refused(opened, settings):
    world = await opened("old", time.time(), shards=2)
    await world.call("HSET", world.key("meta", 1), "format", 2)
    assert await refusal(saved(world)) == "interrupted"
    later = file._MAGIC + msgpack.packb({"layout": 1, "format": layout.FORMAT + 1})
    assert await refusal(backups.restore(settings, io.BytesIO(file.zstd.compress(later)))) == "newer_backup"


async def test_only_an_empty_store_on_which_nothing_runs_is_restored_into(opened, settings):
    world = await opened("old", time.time())
    await world.add()
    data, used = await saved(world), await opened("used", time.time(), shards=4)

    def restore(**given):
        return backups.restore(elsewhere(settings, "used", **given), io.BytesIO(data))

    await used.beat("worker")
    assert await refusal(restore()) == "store_in_use"
    await used.go_to(used.now - 60)
    await used.beat("worker")
    assert list(used.store.by_shard([await used.add("a")])) != [0]
    assert await refusal(restore(shards=1)) == "store_not_empty"
    await monitors.change(used.store, {"a": lambda _: None})
    assert await refusal(restore()) == "store_not_empty"  # it is in the trash
    await trash.empty(used.store)
    assert (await restore()).shards == 4


async def test_a_restore_that_stops_at_any_call_cannot_be_opened_and_is_repeated(
    opened, settings, monkeypatch
):
    world = await opened("old", time.time())
    await add_sites(world, 4)
    await check_now(world, ["s0"], "status")
    data, plain, outcomes = await saved(world), Shard.run, []
    for calls in count():
        target, left = elsewhere(settings, f"new{calls}", shards=2), iter(range(calls))

        async def run_until_killed(shard, commands, left=left, **how):
            if next(left, None) is None:
                raise URLPulseError(code="killed")
            return await plain(shard, commands, **how)

        with monkeypatch.context() as patch:
            patch.setattr(Shard, "run", run_until_killed)
            try:
                await backups.restore(target, io.BytesIO(data))
                break
            except URLPulseError:
                outcomes.append(await refusal(open_store(target, existing=True).__aenter__()))
        await backups.restore(target.model_copy(update={"shards": 1}), io.BytesIO(data))
        async with open_store(target) as store:
            assert sum((await index.count(store)).values()) == 4
            assert await store.connection.call("XLEN", store.keys[0].events) == 1
            assert await store.connection.call("KEYS", f"{target.namespace}:{{1}}:*") == []
    assert list(dict.fromkeys(outcomes)) == ["no_store", "restore_unfinished"]


async def test_of_two_restores_at_once_only_one_ends_well(opened, settings):
    world = await opened("old", time.time())
    await add_sites(world, 250)
    data, target, begun = await saved(world), elsewhere(settings, "new"), asyncio.Event()
    first = asyncio.create_task(backups.restore(target, io.BytesIO(data), lambda _: begun.set()))
    await begun.wait()
    ends = await asyncio.gather(first, backups.restore(target, io.BytesIO(data)), return_exceptions=True)
    assert sum(isinstance(each, URLPulseError) for each in ends) == 1
    async with open_store(target) as store:
        assert sum((await index.count(store)).values()) == 250


@pytest.mark.parametrize("keeps_data", ["yes", "no"])
async def test_a_backup_fails_if_redis_restarts_meanwhile(tmp_path, keeps_data):
    with RedisServer(tmp_path / "redis", "--appendonly", keeps_data) as server:
        async with open_store(load_settings(redis_url=server.url)) as store:
            await add_sites(await World.around(store), 1)

            def restart(_):
                server.stop()
                server.start()

            data = io.BytesIO()
            assert await refusal(backups.back_up(store, data, restart)) in (
                "interrupted",
                "store_unavailable",
            )
    assert await refusal(backups.restore(load_settings(), io.BytesIO(data.getvalue())))


async def test_a_full_redis_that_forbids_info_can_be_backed_up(tmp_path, restored):
    with RedisServer(tmp_path / "redis") as server:
        async with open_store(load_settings(redis_url=server.url)) as store:
            world = await World.around(store)
            await world.add()
            server.cli("CONFIG", "SET", "maxmemory", 1)
            server.cli("ACL", "SETUSER", "default", "-info")
            assert (await index.page((await restored(world)).store)).ids == ["a"]


async def test_it_passes_through_every_layout(full, restored, tmp_path):
    data = await saved(full)
    with Cluster(tmp_path / "cluster") as cluster, SentinelSet(tmp_path / "sentinel") as sentinel:
        for given in ({"redis_url": cluster.url, "shards": 6}, {"redis_url": sentinel.url, "shards": 1}, {}):
            target = load_settings(data_dir=tmp_path / "data", **given)
            await backups.restore(target, io.BytesIO(data))
            async with open_store(target, existing=True) as store:
                await backups.back_up(store, written := io.BytesIO())
            data = written.getvalue()
    assert await seen(await restored(full, data, shards=3)) == await seen(full)
