"""A Cluster loses a master that has no replica. Shard 0 has one master, and shards 1 and 2 another."""

import asyncio
import os
import signal
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import pytest

from testbed.topologies import Cluster
from testbed.waiting import eventually
from tests.support.receiver import Receiver
from tests.support.web import Client
from urlpulse import clock
from urlpulse.model.errors import StoreUnavailable
from urlpulse.model.options import parse_options
from urlpulse.notify import redis_alarm, watch
from urlpulse.notify import role as notifier
from urlpulse.operations import monitors
from urlpulse.operations.overview import read_overview
from urlpulse.runtime.health import listening
from urlpulse.runtime.process import Process
from urlpulse.settings import load_settings
from urlpulse.store import reachability
from urlpulse.store.catalog import views
from urlpulse.store.keys import shard_of
from urlpulse.store.redis import topology
from urlpulse.store.search import index
from urlpulse.store.store import open_store
from urlpulse.web.application import build_application
from urlpulse.worker import role as worker

IDS = [next(f"s{n}" for n in range(99) if shard_of(f"s{n}", 4) == shard) for shard in range(4)]


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    for module, seconds in [
        (watch, {"POLL_EVERY": 0.4, "ALERT_DELAY": 2, "RECOVERY_DELAY": 0.2}),
        # A master that has restarted refuses work for two seconds, which must not pass for a second outage.
        (redis_alarm, {"POLL_EVERY": 0.2, "HOLDER_ALARM_DELAY": 5}),
        (reachability, {"LATE": 1}),
        (topology, {"QUICK_REFRESH": 2}),  # no slot moves, and redis-py is slow to read the map
    ]:
        for name, value in seconds.items():
            monkeypatch.setattr(module, name, value)


class Durable(Cluster):
    def _node(self, name):
        node = super()._node(name)
        node.extra_args = (*node.extra_args, "--appendonly", "yes", "--appendfsync", "no")
        return node


@asynccontextmanager
async def running(settings, *roles):
    async with open_store(settings) as store:
        process = Process(settings, store)
        await process.open_store()
        work = asyncio.gather(process.repeat(process.beat), *(role.run(process) for role in roles))
        try:
            yield process
        finally:
            process.stopping.set()
            await work


@pytest.mark.parametrize(("lost", "fault"), [([1, 2], "killed"), ([0], "killed"), ([0], "silent")])
async def test_the_living_shards_go_on_and_nothing_is_lost(tmp_path, site, lost, fault):
    async with AsyncExitStack() as stack:
        cluster, receiver = stack.enter_context(Durable(tmp_path)), stack.enter_context(Receiver())
        settings = load_settings(
            redis_url=cluster.url,
            shards=4,
            grace=0,
            notify=[f"ops={receiver.webhook}"],
            concurrency=50,
            no_auth=True,
        )
        process = await stack.enter_async_context(running(settings, clock, worker, notifier))
        address = await stack.enter_async_context(listening(build_application(process), "127.0.0.1", 0))
        client = Client(await stack.enter_async_context(aiohttp.ClientSession()), address)
        await client("GET", "/metrics")  # it learns that there is no user, as its role does at start
        master = cluster.owner_of(f"urlpulse:{{{lost[0]}}}:meta")
        living = [each for shard, each in enumerate(IDS) if shard not in lost]

        def told(kind):
            return sorted(e["monitor"]["id"] for e in receiver.events if e["type"] == kind)

        def about_shards():
            return [event for event in receiver.events if event["cause"] in ("shards", "redis")]

        async def are_up_again():
            return {view.state for view in await views.read(process.store, living)} == {"up"}

        async def all_saved():
            return [channel.backlog for channel in (await read_overview(process.store)).channels] == [0]

        site.answers["/s"] = 500
        given = [{"id": each, "url": site.url("/s"), "interval": 1} for each in IDS]
        await monitors.add(process.store, [parse_options(each) for each in given])
        await eventually(lambda: told("down") == sorted(IDS))
        await eventually(all_saved)
        await stack.enter_async_context(running(settings, notifier))  # a standby

        if fault == "killed":
            master.kill()
        else:
            os.kill(master.pid, signal.SIGSTOP)
        try:
            site.answers.clear()
            await eventually(are_up_again)
            if 0 not in lost:  # it has the channels' records, so alerts wait for it
                await eventually(lambda: told("up") == sorted(living))
            (stalled,) = await eventually(about_shards)
            assert stalled["cause"] == "shards" and f"127.0.0.1:{master.port}" in stalled["detail"]

            status = await client.api("GET", "/status")
            assert (status["shards_away"], status["problems"][0]["cause"]) == (lost, "shards")
            assert (status["states"]["up"], status["workers"]) == (len(living), 2)
            for path in ("/", "/fleet", f"/monitors/{living[0]}"):
                assert " of 4 " in (await client.page(path)).words
            metrics = (await client("GET", "/metrics")).text
            assert f"urlpulse_shards_away {len(lost)}" in metrics and "checks_total" not in metrics
            assert (await client("GET", "/metrics/monitors")).text.count('state="up"') == len(living)
            await client("GET", "/readyz")
            await clock.Upkeep(process.store).step()
            async with open_store(settings) as started_later:
                assert list((await read_overview(started_later)).fleet.away) == lost
                if fault == "killed":
                    with pytest.raises(StoreUnavailable):
                        await index.page(started_later)  # a part of the list must not pass for the whole
        finally:
            await asyncio.to_thread(master.start) if fault == "killed" else os.kill(
                master.pid, signal.SIGCONT
            )

        await eventually(lambda: told("up") == sorted(IDS) and len(about_shards()) == 2)
        await eventually(all_saved)
        assert about_shards()[1]["alert_id"] == stalled["alert_id"]
        assert told("down") == told("up") == sorted(IDS)
        kept = cluster.owner_of("{0}").cli("HKEYS", "urlpulse:{0}:alerts:ops")
        assert [each for each in kept if not each.startswith("fleet:")] == []
