"""Notifiers whose Redis goes away, with the alarm's delays shortened."""

import asyncio
import time
from contextlib import asynccontextmanager
from datetime import datetime

import pytest

from testbed.program import Program
from testbed.redis_server import RedisServer
from testbed.topologies import SentinelSet
from testbed.waiting import eventually, wait_until
from urlpulse.notify import redis_alarm, role
from urlpulse.runtime.process import Process
from urlpulse.settings import load_settings
from urlpulse.store.alerting import alerts
from urlpulse.store.redis.connection import connect
from urlpulse.store.store import Store


@pytest.fixture
def set_delays(monkeypatch):
    def shorten(**seconds):
        for name, value in {
            "POLL_EVERY": 0.05,
            "OUTAGE_ID_EVERY": 0.05,
            "RECOVERY_DELAY": 0.2,
            **seconds,
        }.items():
            monkeypatch.setattr(redis_alarm, name, value)

    return shorten


@asynccontextmanager
async def running_notifier(redis, receiver):
    settings = load_settings(redis_url=redis.url, notify=[f"ops={receiver.webhook}"])
    async with connect(settings) as connection:
        process = Process(settings, Store(connection, settings.namespace, settings.shards))
        running = asyncio.gather(process.open_store(), role.run(process))
        try:
            yield process
        finally:
            process.stopping.set()
            process.opened.set()
            await running


def mark_of(redis):
    return redis.cli("HGET", "urlpulse:{0}:meta", "outage")


async def test_a_standby_speaks_later_and_under_the_holders_id(tmp_path, receiver, set_delays, monkeypatch):
    learned, outage_mark = {}, alerts.outage_mark

    async def learn(store, *used):
        mark = await outage_mark(store, *used)
        if used:
            learned[id(store)] = mark
        return mark

    monkeypatch.setattr(alerts, "outage_mark", learn)
    set_delays(HOLDER_ALARM_DELAY=0.2, STANDBY_ALARM_DELAY=2)
    with RedisServer(tmp_path) as redis:
        async with running_notifier(redis, receiver), running_notifier(redis, receiver):
            await eventually(lambda: mark_of(redis) and redis.cli("EXISTS", "urlpulse:{0}:channel:ops"))
            await eventually(lambda: list(learned.values()) == [mark_of(redis)] * 2)
            mark = mark_of(redis)
            redis.kill()
            await eventually(lambda: len(receiver.events) == 2)
    holder, standby = receiver.requests
    assert [event["id"] for event in receiver.events] == [f"redis-{mark}-stalled"] * 2
    assert holder.headers["webhook-id"] == standby.headers["webhook-id"]
    assert standby.at - datetime.fromisoformat(receiver.events[1]["since"]).timestamp() >= 1.9


async def test_two_notifiers_tell_once_that_redis_is_gone_and_back(tmp_path, receiver, set_delays):
    # The standby may take the lease as Redis returns, and needs that long to see that its trouble is over.
    set_delays(HOLDER_ALARM_DELAY=5, RECOVERY_DELAY=1)
    with RedisServer(tmp_path) as redis:
        async with running_notifier(redis, receiver), running_notifier(redis, receiver):
            await eventually(lambda: mark_of(redis) and redis.cli("EXISTS", "urlpulse:{0}:channel:ops"))
            redis.kill()
            await eventually(lambda: receiver.requests)
            await asyncio.to_thread(redis.start)  # and empty
            await eventually(lambda: "recovered" in receiver.types)
            await eventually(lambda: redis.cli("EXISTS", "urlpulse:{0}:channel:ops"))
    assert [(each["type"], each["cause"], each["monitor"]) for each in receiver.events] == [
        ("stalled", "redis", None),
        ("recovered", "redis", None),
    ]


async def test_taking_the_lease_as_redis_returns_does_not_repeat_the_alarm(tmp_path, receiver, set_delays):
    set_delays(HOLDER_ALARM_DELAY=60)
    with RedisServer(tmp_path) as redis:
        async with running_notifier(redis, receiver) as process:
            await eventually(lambda: redis.cli("EXISTS", "urlpulse:{0}:channel:ops"))
            # The lease is new, and another loop of the process has yet to see that the outage is over.
            process.redis_trouble, process.redis_trouble_since = "away", time.monotonic() - 100
            await asyncio.sleep(10 * redis_alarm.POLL_EVERY)
    assert receiver.events == []


async def test_a_notifier_that_never_reached_redis_says_so_and_tells_of_each_outage(
    tmp_path, receiver, set_delays
):
    set_delays(STARTUP_ALARM_DELAY=0.2, HOLDER_ALARM_DELAY=0.2)
    redis = RedisServer(tmp_path)
    async with running_notifier(redis, receiver):
        await eventually(lambda: receiver.types == ["stalled"])
        await asyncio.sleep(redis_alarm.POLL_EVERY)
        time.sleep(2 * redis_alarm.RECOVERY_DELAY)  # a notifier that stalls must not lose track of the outage
        await asyncio.sleep(redis_alarm.POLL_EVERY)
        with redis:
            await eventually(lambda: receiver.types == ["stalled", "recovered"])
            await eventually(lambda: redis.cli("EXISTS", "urlpulse:{0}:channel:ops"))
        await eventually(lambda: receiver.types == ["stalled", "recovered", "stalled"])
    assert {event["cause"] for event in receiver.events} == {"redis"}
    assert len({event["id"] for event in receiver.events}) == 3


async def test_an_outage_after_a_restart_has_a_new_id(tmp_path, receiver, set_delays):
    """Else a receiver would drop it as a repeat of the one in which the notifier was stopped."""
    set_delays()
    with RedisServer(tmp_path) as redis:
        async with running_notifier(redis, receiver):
            await eventually(lambda: mark_of(redis))
        before = mark_of(redis)
        async with running_notifier(redis, receiver):
            await eventually(lambda: mark_of(redis) != before)


async def test_an_alarm_that_is_refused_does_not_hold_up_the_next(tmp_path, receiver, set_delays):
    set_delays(STARTUP_ALARM_DELAY=0.2, FIRST_RETRY=0.01)
    receiver.status = lambda body: 400 if b'"stalled"' in body else 200
    redis = RedisServer(tmp_path)
    async with running_notifier(redis, receiver):
        await eventually(lambda: receiver.requests)
        with redis:
            await eventually(lambda: receiver.types == ["recovered"])


def test_an_alert_opened_before_a_sentinel_failover_is_ended_after_it(tmp_path, receiver, site):
    with SentinelSet(tmp_path) as redis, Program(tmp_path, redis_url=redis.url) as urlpulse:
        site.answers["/"] = 500
        for roles in ("clock,worker,notifier", "notifier"):
            urlpulse.start("--role", roles, "--notify", f"ops={receiver.webhook}")
        urlpulse.run("add", site.url(), "--interval", "1s")
        wait_until(lambda: redis.replica.cli("HEXISTS", "urlpulse:{0}:channel:ops", "success_at"))
        redis.master.kill()
        site.answers.clear()
        wait_until(lambda: "up" in receiver.types, seconds=60)
    down, up = (event for event in receiver.events if event["monitor"])
    assert (down["type"], up["type"], up["alert_id"]) == ("down", "up", down["alert_id"])
