"""No address gets a burst of checks, whatever happens to us. The test is the clock and the worker."""

from collections import Counter, defaultdict
from typing import NamedTuple

import pytest

from tests.support.world import World
from urlpulse.model.address import Address
from urlpulse.model.definition import Definition
from urlpulse.operations import monitors as actions
from urlpulse.operations.selection import Selection
from urlpulse.store.catalog import monitors
from urlpulse.store.schedule import addresses, processes, tasks
from urlpulse.store.store import open_store

STEP = 0.125


class Start(NamedTuple):
    at: float
    id: str


class Worker:
    """A monitor's address is its first tag. Its checks give `reasons[id]`, or else ok."""

    def __init__(self, world):
        self.world, self.starts = world, []
        self.reasons, self.max_rates, self.fields, self.landings = {}, {}, {}, {}
        self._running = []

    async def add(self, address, count, at_once=False, **options):
        ids = [f"{address}{number}" for number in range(count)]
        definition = Definition({"": {"url": "http://127.0.0.1/", "tags": [address], **options}})
        await monitors.change(self.world.store, dict.fromkeys(ids, lambda _: definition), at_once=at_once)
        return ids

    async def run(self, seconds, *, clock=True, worker=True):
        for _ in range(round(seconds / STEP)):
            await self.world.wait(STEP)
            if clock:
                await self.world.tick()
            if worker:
                await self.work()

    async def work(self):
        world, found = self.world, defaultdict(list)
        for task in await world.claim():
            name = task.monitor.tags[0]
            if task.address != (address := Address(name, self.max_rates.get(name, 0))):
                found[task.shard].append((task, address, False))
                continue
            if (landing := self.landing(task)) and not task.has_landing:
                found[task.shard].append((task, landing, True))
                continue
            self.starts.append(Start(world.now, task.monitor.id))
            reason = self.reasons.get(task.monitor.id, "ok")
            self._running.append(
                (world.now + (task.monitor.timeout if reason == "timeout" else 0), task, reason)
            )
        for shard, located in found.items():
            await tasks.locate(world.store, shard, located)
        ended = [(task, reason) for ends, task, reason in self._running if ends <= world.now]
        assert await world.report_all(ended, landing=self.landing, **self.fields)
        self._running = [each for each in self._running if each[0] > world.now]

    def landing(self, task):
        name = self.landings.get(task.monitor.id)
        return name and Address(name, self.max_rates.get(name, 0))

    def times(self, prefix, since=0.0):
        return [start.at for start in self.starts if start.id.startswith(prefix) and start.at > since]

    def peak(self, prefix, since=0.0):
        """The most checks in any five seconds."""
        times = self.times(prefix, since)
        return max(sum(first <= each < first + 5 for each in times) for first in times)

    async def waits(self):
        found = []
        for shard in self.world.store.shards:
            found = await addresses.add_waits(self.world.store, shard, found)
        return found


@pytest.fixture
def worker(world):
    return Worker(world)


async def missed(world):
    return (await processes.read_status(world.store)).missed


@pytest.mark.parametrize("paused", ["clock", "worker"])
async def test_after_a_pause_an_address_gets_little_more_than_its_steady_rate(world, worker, paused):
    ids = await worker.add("a", 200, interval=20)
    await worker.run(20.5)
    await worker.run(10, **{paused: False})
    resumed = world.now
    await worker.run(20.5)
    assert worker.peak("a") <= 1.5 * 50
    assert {start.id for start in worker.starts if start.at > resumed} == set(ids)
    assert await worker.waits() == []


async def test_checks_that_our_own_trouble_spoiled_are_repeated_at_the_rate_for_catching_up(world, worker):
    ids = await worker.add("a", 100, interval=10)
    await worker.run(10.5)
    worker.reasons = dict.fromkeys(ids, "resolver")
    await worker.run(12)
    assert 50 < worker.peak("a") <= 1.5 * 50


async def test_checks_on_their_slots_never_wait_not_even_after_a_large_import(world, worker):
    ids = await worker.add("a", 400, interval=2)
    await worker.run(6 + 2 * STEP)
    assert min(Counter(start.id for start in worker.starts)[each] for each in ids) == 3
    assert await missed(world) == 0


async def test_new_monitors_start_at_under_ten_a_second_on_one_address_and_at_once_on_many(world, worker):
    await worker.add("a", 100, at_once=True, interval=86400)
    for name in "bcdefghijk":
        await worker.add(name, 5, at_once=True, interval=86400)
    await worker.run(2 * STEP)
    assert Counter(start.id[0] for start in worker.starts) == {"a": 6, **dict.fromkeys("bcdefghijk", 5)}
    (wait,) = await worker.waits()
    assert (wait.address, wait.depth) == ("a", 94)
    await worker.run(15)
    assert (len(worker.times("a")), worker.peak("a") <= 40) == (100, True)


async def test_monitors_that_are_checked_now_delay_no_other_on_their_address(world, worker):
    await worker.add("a", 20, interval=2)
    rare = [f"a{number}" for number in range(20, 120)]
    definition = Definition({"": {"url": "http://127.0.0.1/", "tags": ["a"], "interval": 86400}})
    await monitors.change(world.store, dict.fromkeys(rare, lambda _: definition))
    await worker.run(10 + 2 * STEP)
    assert len(worker.times("a0")) == 5 and await missed(world) == 0
    assert worker.peak("a") <= 100


async def test_rechecks_count_and_thousands_that_hang_together_are_soon_down(world, worker):
    """A sixth of the time that the monitors' usual interval and timeout would take."""
    ids = await worker.add("a", 300, interval=10, timeout=10 / 6)
    await worker.run(10.5)
    worker.reasons = dict.fromkeys(ids, "timeout")
    await worker.run(15.5)
    assert (await processes.read_status(world.store)).states["down"] == 300
    assert worker.peak("a") <= 1.75 * 150


@pytest.mark.parametrize("shards", [1, 4])
async def test_max_rate_caps_one_address_fairly_and_delays_no_other(settings, shards):
    async with open_store(settings.model_copy(update={"shards": shards})) as store:
        worker = Worker(await World.around(store))
        worker.max_rates["a"] = 4
        ids = await worker.add("a", 40, interval=4)
        await worker.add("b", 20, interval=2)
        await worker.run(16)
        assert 3 * 16 <= len(worker.times("a")) <= 4 * 16 + shards
        assert worker.peak("a") <= 4 * 5 + shards
        assert {start.id for start in worker.starts} >= set(ids)
        assert len(worker.times("b0")) in (7, 8)
        (wait,) = await worker.waits()
        assert (wait.address, wait.max_rate, wait.missing_slots) == ("a", 4, True)
        assert (await processes.read_status(store)).queues["fast"].lag_ms < 1000


@pytest.mark.parametrize(("starts", "capped"), [("abcdefghijkl", "z"), ("a", "z"), ("a", "a")])
async def test_a_redirect_is_paced_where_it_starts_and_where_it_lands(world, worker, starts, capped):
    worker.max_rates[capped], ids = 4, []
    for name in starts:
        ids += await worker.add(name, 12 // len(starts), at_once=True, interval=86400)
    worker.landings = dict.fromkeys(ids, "z")
    await worker.run(1)
    assert len(worker.starts) <= 5
    await worker.run(6)
    assert sorted(start.id for start in worker.starts) == sorted(ids)
    await monitors.check_now(world.store, ids)
    await worker.run(1)
    assert len(worker.starts) <= 12 + 5
    assert [wait.address for wait in await worker.waits()] == [capped]

    await monitors.remove(world.store, ids)
    await worker.run(0.5)
    assert [await world.call("KEYS", world.key(name)) for name in ("addresses", "waiting:*")] == [[], []]


async def test_a_recheck_goes_ahead_of_its_addresss_backlog(world, worker):
    ids = await worker.add("a", 200, interval=20)
    await worker.run(20.5)
    await worker.run(10, worker=False)
    await worker.run(1)
    worker.reasons = dict.fromkeys(ids, "status")
    await worker.run(2)
    assert await worker.waits() and (await processes.read_status(world.store)).states["down"]


@pytest.mark.parametrize("max_rate", [8, 1000])
async def test_new_monitors_do_not_starve_others_at_a_capped_address(world, worker, max_rate):
    worker.max_rates["a"] = max_rate
    await worker.add("a", 5, interval=2)
    definition = Definition({"": {"url": "http://127.0.0.1/", "tags": ["a"], "interval": 86400}})
    await monitors.change(world.store, {f"new{number}": lambda _: definition for number in range(100)})
    await worker.run(8)
    assert await missed(world) == 0
    assert [wait.max_rate for wait in await worker.waits()] == [8 if max_rate == 8 else 0]


async def test_checking_now_does_not_pass_a_cap(world, worker):
    worker.max_rates["a"] = 0.1
    ids = await worker.add("a", 1, interval=3600)
    for _ in range(10):
        await monitors.check_now(world.store, ids)
        await worker.run(0.5)
    assert len(worker.starts) == 1


async def test_an_address_that_throttles_gets_fewer_checks_until_it_stops(world, worker):
    ids = await worker.add("a", 50, interval=5)
    await worker.run(5.5)
    worker.reasons, began = dict.fromkeys(ids, "throttled"), world.now
    await worker.run(10)
    assert len(worker.times("a", began)) < 50
    assert [wait.throttled for wait in await worker.waits()] == [True]
    worker.reasons = {}
    await worker.run(15)
    assert (await processes.read_status(world.store)).states["up"] == 50


async def test_one_site_that_always_throttles_goes_stale_and_its_neighbours_go_on(world, worker):
    await worker.add("a", 10, interval=2, timeout=1)
    worker.reasons["a0"] = "throttled"
    await worker.run(16)
    assert [(event.type, event.monitor.id) for event in await world.events()] == [("stale", "a0")]
    assert len(worker.times("a1")) >= 7


@pytest.mark.parametrize(("retry_after", "rest"), [(30, 30), (86400, 300)])
async def test_retry_after_puts_off_the_next_check_within_a_bound(world, retry_after, rest):
    await world.add(interval=5)
    await world.check("throttled", retry_after=retry_after)
    assert rest <= await world.due() - world.now <= rest + 5


async def test_a_lone_hanging_site_does_not_queue_behind_a_crowded_address(world, worker):
    crowd, (lone,) = await worker.add("a", 200, interval=10, timeout=1), await worker.add("b", 1, timeout=1)
    await worker.run(10.5)
    worker.reasons = dict.fromkeys([*crowd, lone], "timeout")
    await monitors.check_now(world.store, [lone])
    await worker.run(15)
    await worker.run(10, worker=False)
    await world.go_to(await world.due(lone))
    await world.tick()
    assert len(await world.queued("down")) == 201
    first = (await tasks.claim(world.store, 0, "down", "w", b"", 29)).tasks
    assert lone in [task.monitor.id for task in first]


async def test_a_request_that_changes_something_is_not_sent_again_after_a_lost_lease(world, worker):
    await worker.add("a", 1, at_once=True, method="POST", interval=3600)
    await worker.run(1)
    await world.go_to(slot := await world.due("a0"))
    await world.tick()
    assert await world.queued("slow") == ["a0"]
    await world.claim()
    await world.wait(16)
    await world.tick()
    assert (await world.queued(), await missed(world)) == ([], 1)
    assert await world.due("a0") == pytest.approx(slot + 3600, abs=1e-3)


async def test_nothing_is_left_of_an_address_whose_monitors_have_gone(world, worker):
    ids = await worker.add("a", 30, at_once=True, interval=3600)
    await worker.run(2 * STEP)
    await actions.pause(world.store, Selection(ids=ids[:10]))
    await monitors.remove(world.store, ids[10:])
    await worker.run(2)
    assert [await world.call("KEYS", world.key(name)) for name in ("addresses", "paced", "waiting:*")] == [
        []
    ] * 3


async def test_an_address_is_not_blocked_when_the_time_is_set_back(world, worker):
    await worker.add("a", 3, at_once=True, interval=3600)
    await worker.run(1)
    await world.wait(-86400)
    await worker.add("a", 5, at_once=True, interval=3600)
    await worker.run(1)
    assert len(worker.starts) == 5
