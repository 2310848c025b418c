"""The clock's script. The first eight tests are the ways in which a circular list fails."""

from collections import Counter

import pytest

from tests.support.world import START
from urlpulse.model.options import parse_options
from urlpulse.operations import monitors as actions
from urlpulse.operations.selection import Selection
from urlpulse.store import upkeep
from urlpulse.store.catalog import monitors
from urlpulse.store.schedule import processes, tasks


async def add_many(world, count, **options):
    ids = [f"m{number}" for number in range(count)]
    given = [parse_options({"id": each, "url": f"http://127.0.0.1/{each}", **options}) for each in ids]
    await actions.add(world.store, given)
    return ids


async def run_for(world, seconds, step=0.5, clocks=1):
    checked = []
    for _ in range(round(seconds / step)):
        await world.wait(step)
        for _ in range(clocks):
            await world.tick()
        for task in await world.claim():
            assert await world.report(task)
            checked.append((task.monitor.id, world.now))
    return checked


async def test_the_first_monitor_is_checked_like_the_others(world):
    ids = await add_many(world, 5, interval=10)
    await run_for(world, 1)
    assert Counter(each for each, _ in await run_for(world, 30)) == dict.fromkeys(ids, 3)


async def test_removing_the_first_monitor_midway_stops_no_other(world):
    first, *others = await add_many(world, 5, interval=10)
    await run_for(world, 5)
    await monitors.remove(world.store, [first])
    assert Counter(each for each, _ in await run_for(world, 20)) == dict.fromkeys(others, 2)


async def test_a_duplicate_is_one_monitor_and_cuts_nothing_short(world):
    urls = ["http://localhost/a", "http://localhost/b", "HTTP://LOCALHOST:80/a#top", "http://localhost/c"]
    for url in urls:
        await actions.add(world.store, [parse_options({"url": url, "interval": 10})])
    await run_for(world, 1)
    assert list(Counter(each for each, _ in await run_for(world, 20)).values()) == [2, 2, 2]


async def test_two_clocks_do_not_double_the_work(world):
    ids = await add_many(world, 5, interval=10)
    await run_for(world, 1, clocks=2)
    assert Counter(each for each, _ in await run_for(world, 20, clocks=2)) == dict.fromkeys(ids, 2)


async def test_the_queue_holds_one_task_per_monitor_while_workers_are_away(world):
    ids = await add_many(world, 20, interval=10)
    for _ in range(101):
        await world.tick()
        await world.wait(1)
    assert sorted(await world.queued()) == sorted(ids)
    assert (await processes.read_status(world.store)).missed == 20 * 10


@pytest.mark.parametrize(("claimed", "back_after"), [(False, 13), (True, 10 + 5)])
async def test_a_worker_that_dies_does_not_take_its_task_along(world, claimed, back_after):
    await world.add(interval=60, timeout=10)
    await world.tick()
    await world.wait(2)
    await (world.claim() if claimed else world.call("LPOP", world.key("queue:fast")))
    await world.wait(back_after - 0.001)
    await world.tick()
    assert await world.queued() == []
    await world.wait(0.001)
    await world.tick()
    assert await world.queued() == ["a"]


async def test_a_long_list_is_spread_over_its_interval(world):
    await add_many(world, 2000, interval=10)
    due = (await world.call("ZRANGE", world.key("due"), 0, -1, "WITHSCORES"))[1::2]
    per_second = Counter(int(float(each) / 1000 - START - 0.001) for each in due)
    assert sorted(per_second) == list(range(10))
    assert 150 < min(per_second.values()) <= max(per_second.values()) < 250


async def test_late_checks_do_not_shift_the_slots(world):
    await world.add(interval=10)
    await world.check()
    first = await world.due()
    for _ in range(50):
        await world.go_to(await world.due() + 3.7)
        await world.check()
    assert await world.due() == pytest.approx(first + 500, abs=1e-4)


async def test_up_to_500_new_monitors_are_due_at_once(world):
    ids = await add_many(world, 500, interval=3600)
    await world.tick()
    assert sorted(await world.queued()) == sorted(ids)


async def test_missed_slots_are_counted_and_not_replayed(world):
    await world.add(interval=10)
    await world.check()
    slot = await world.due()
    await world.go_to(slot + 35)
    await world.check()
    assert await world.due() == pytest.approx(slot + 40, abs=1e-4)
    assert (await processes.read_status(world.store)).missed == 3


async def test_a_report_counts_once_and_only_with_the_current_ticket(world):
    await world.add()
    await world.tick()
    (frozen,) = await world.claim()
    await world.wait(15)
    await world.tick()
    (fresh,) = await world.claim("other")
    assert [await world.report(task) for task in (frozen, fresh, fresh)] == [False, True, False]
    assert len((await world.view()).recent) == 1


async def test_an_edit_voids_the_running_check_and_is_checked_at_once(world):
    await world.add()
    await world.tick()
    (running,) = await world.claim()
    await actions.edit(world.store, Selection(ids=["a"]), {"expect_status": "404"})
    assert not await world.report(running)
    await world.tick()
    assert [task.monitor.expect_status for task in await world.claim()] == ["404"]


async def test_adding_the_same_monitor_again_disturbs_nothing(world):
    await world.add(interval=30)
    await world.check()
    due = await world.due()
    (outcome,) = await actions.add(world.store, [{"id": "a", "url": "http://127.0.0.1/a"}])
    assert (outcome.kind, await world.due(), (await world.view()).monitor.interval) == ("unchanged", due, 30)


async def test_churn_without_workers_leaves_no_void_tasks(world):
    ids = await add_many(world, 150)
    for round_number in range(3):
        await world.tick()
        await actions.edit(world.store, Selection(ids=ids[::2]), {"timeout": round_number + 1})
    await monitors.remove(world.store, ids[:10])
    await world.tick()
    while (await upkeep.tidy(world.store, 0)).more:
        pass
    assert sorted(await world.queued()) == sorted(ids[10:])
    assert len(await world.claim()) == 140


async def test_the_last_check_chooses_the_lane(world):
    await world.add()
    lanes = []
    for reason, latency in [
        ("ok", 1500),
        ("ok", 900),
        ("timeout", 10_000),
        ("timeout", 10_000),
        ("status", 5),
    ]:
        await world.check(reason, latency_ms=latency)
        await world.go_to(await world.due())
        await world.tick()
        lanes += [lane for lane in ("fast", "slow", "down") if await world.queued(lane)]
    assert lanes == ["slow", "fast", "down", "down", "fast"]


async def test_a_check_that_is_given_up_is_queued_as_slow_without_a_result(world):
    await world.add()
    await world.tick()
    (task,) = await world.claim()
    await tasks.hand_back(world.store, 0, [task.text], lane="slow")
    assert await world.queued("slow") == ["a"]
    assert not await world.report(task)
    assert (await world.view()).recent == []


async def fail_once_then_tick(world, workers):
    await world.add()
    await world.check()
    await world.check("connect", worker="first", location="here")
    await world.go_to(await world.due())
    for worker, location in workers.items():
        await world.beat(worker, location)
    await world.tick()


@pytest.mark.parametrize(
    ("workers", "chosen"),
    [
        ({"first": "here", "beside": "here", "far": "there"}, "far"),
        ({"first": "here", "beside": "here"}, "beside"),
        ({"first": "here"}, "first"),
        ({}, None),
    ],
)
async def test_a_recheck_prefers_another_location_and_then_another_worker(world, workers, chosen):
    await fail_once_then_tick(world, workers)
    assert await world.queued("fast", chosen) == ["a"]


async def test_a_recheck_waits_ten_seconds_for_the_preferred_worker(world):
    await fail_once_then_tick(world, {"first": "here", "far": "there"})
    await world.wait(9.9)
    await world.tick()
    assert await world.claim("first") == []
    await world.wait(0.1)
    await world.tick()
    assert (await world.queued(), await world.queued("fast", "far")) == (["a"], [])


async def test_a_worker_hears_of_its_failures_that_others_overturn(world):
    await fail_once_then_tick(world, {"first": "here", "far": "there"})
    await world.check(worker="far", location="there", address="127.0.0.9")
    assert await world.beat("first") == {"127.0.0.9": "a"}
    assert await world.beat("first") == {}


async def test_a_worker_that_cannot_tell_does_not_block_the_confirmation(world):
    await fail_once_then_tick(world, {"first": "here", "far": "there"})
    await world.check("local", worker="far", location="there")
    await world.go_to(await world.due())
    await world.beat("first", "here")
    await world.beat("far", "there")
    await world.check("connect", worker="first")
    assert (await world.view()).state == "down"


@pytest.mark.parametrize(
    ("reasons", "latency_ms", "lane"),
    [
        ("timeout", 900, "down"),
        ("dns", 9500, "down"),
        ("status", 5000, "slow"),
        ("timeout timeout", 900, "down"),
        ("resolver", 5000, "slow"),
        ("resolver resolver", 5000, "down"),
        ("resolver resolver ok", 5000, "slow"),
        ("challenge challenge", 20, "fast"),
    ],
)
async def test_whatever_hangs_leaves_the_lanes_of_live_sites(world, reasons, latency_ms, lane):
    await world.add()
    for reason in reasons.split():
        await world.check(reason, latency_ms=latency_ms)
    await world.go_to(await world.due())
    await world.tick()
    assert await world.queued(lane) == ["a"]


@pytest.mark.parametrize(("interval", "rest"), [("10s", 0.1), ("30s", 0.35), ("1h", 0.35)])
async def test_the_clock_wakes_on_time_unless_the_monitor_is_checked_rarely(world, interval, rest):
    await world.add(interval=interval)
    await world.check()
    await world.go_to(await world.due() - 0.1)
    assert (await tasks.enqueue_due(world.store, 0, 200, 0.5)).rest == rest
