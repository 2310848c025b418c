"""What one Redis holds and does. THE NETWORK CALL IS LEFT OUT: every check is given a made-up `up` result.

The real scripts schedule, claim and record. The monitors come from one source; a URL has 39 characters.
"""

import argparse
import asyncio
import random
import time

from bench.no_calls import address_of, made_up_result, url_of
from bench.rig import Rig, cpu, print_versions
from urlpulse.model.address import Address
from urlpulse.model.definition import Definition
from urlpulse.model.ids import monitor_id
from urlpulse.model.times import DAY, HOUR
from urlpulse.rules import percentiles
from urlpulse.rules.effects import CountHours
from urlpulse.rules.past import Reporter
from urlpulse.rules.percentiles import Counts
from urlpulse.rules.recent import RECENT, RECENT_KEPT, Recent, code_latency
from urlpulse.store.catalog import monitors
from urlpulse.store.encoding.history import add_hours
from urlpulse.store.encoding.latencies import with_counts
from urlpulse.store.encoding.states import REVISION_SIZE, decode_state, encode_state
from urlpulse.store.schedule import recording, tasks

TARGET_BYTES = 2500  # for a monitor, beside the check log


def model_history(now):
    """Ninety days cannot be waited for. This is 400 days up, checked each minute in 40 ms to 1 s."""
    chance, counts, today = random.Random(1), Counts(0), int(now // DAY)
    for day in range(today - 400, today + 1):
        took = (30 + 100 * chance.lognormvariate(0, 0.7) for _ in range(1440))
        percentiles.count(counts, [Recent(day * DAY, int(code_latency(ms)), 200 * 64, 1) for ms in took])
    hours = CountHours("", int(now // HOUR) - 400 * 24, 400 * 24, 3600, 0, 150)
    return with_counts(add_hours(None, [hours]), counts)


async def add_monitors(store, numbers):
    for start in range(0, len(numbers), 1000):
        wanted = [{"url": url_of(number)} for number in numbers[start : start + 1000]]
        changes = {monitor_id(o): lambda _, o=o: Definition().named_by("sites.csv", o) for o in wanted}
        await monitors.change(store, changes, source="sites.csv")


async def fill_history(store):
    """Repeats each monitor's one result 32 times. One history serves for all."""
    history, keys, cursor = model_history(await store.now()), store.keys[0], b""
    while cursor != b"0":
        cursor, flat = await store.connection.call("HSCAN", keys.states, cursor or 0, "COUNT", 500)
        states, histories = [], []
        for name, data in zip(flat[::2], flat[1::2], strict=True):
            state = decode_state("", data)
            state.recent = state.recent[: RECENT.size] * RECENT_KEPT
            # As many checks as ever hand theirs on to the counts, and to the check log.
            state.uncounted, state.unlogged = (random.randrange(RECENT_KEPT) + 1 for _ in range(2))
            states += name, data[:REVISION_SIZE] + encode_state(state)
            histories += name, history
        if states:
            await store.connection.call("HSET", keys.states, *states)
            await store.connection.call("HSET", keys.history, *histories)


async def drop_check_log(store):
    """It has a limit of its own."""
    await store.connection.call("DEL", store.keys[0].check_log, store.keys[0].check_log_order)


async def print_sizes(store, count):
    for name in ("monitors", "states", "history", "index", "due", "addresses"):
        size = await store.connection.call("MEMORY", "USAGE", getattr(store.keys[0], name), "SAMPLES", 1000)
        print(f"  {name:9} {size / count:5,.0f} bytes")


async def check(store, wanted):
    """Run this many checks as fast as they fall due, and give the seconds that it took."""
    recorded, began = 0, time.monotonic()

    async def clock():
        while recorded < wanted:
            queued = await store.connection.call("LLEN", store.keys[0].queue("fast"))
            if queued > 1000 or (await tasks.enqueue_due(store, 0, 200)).rest:
                await asyncio.sleep(0.005)

    async def worker():
        nonlocal recorded
        while recorded < wanted:
            if popped := await tasks.pop(store, 0, "fast", "bench", 0.1):
                claim = await tasks.claim(store, 0, "fast", "bench", popped, tasks.BATCH - 1)
                if new := [(task, made_up_address(task), False) for task in claim.tasks if not task.address]:
                    await tasks.locate(store, 0, new)
                if made := [made_up_report(task) for task in claim.tasks if task.address]:
                    done = await recording.record(
                        store, 0, Reporter("bench", "default"), made, made[0].result.at
                    )
                    recorded += done.counted

    await asyncio.gather(clock(), clock(), worker(), worker(), worker())
    return time.monotonic() - began


def made_up_address(task):
    return Address(address_of(task.monitor.url))


def made_up_report(task):
    return recording.Report.of_check(task, made_up_result(task.monitor.url, task.claimed_at))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=30_000)
    args = parser.parse_args()
    print_versions()
    with Rig() as rig:
        redis = rig.start_redis()
        server, empty = rig.redis.info("server"), int(rig.redis.info("memory")["used_memory"])
        print(f"{server.get('server_name', 'redis')} {server.get('valkey_version', server['redis_version'])}")
        rig.redis.cli("CONFIG", "SET", "appendonly", "no")
        rig.in_store(lambda store: add_monitors(store, range(args.monitors)))
        rig.in_store(lambda store: check(store, args.monitors))
        rig.in_store(fill_history)

        for appending in ("no", "yes"):
            rig.redis.cli("CONFIG", "SET", "appendonly", appending)
            while rig.redis.info("persistence")["aof_rewrite_in_progress"] != "0":
                time.sleep(0.5)
            # With all overdue, the rate is Redis's limit and not the schedule's.
            time.sleep(max(60 - time.time() + rig.status().last_result_at, 0))
            rig.redis.cli("CONFIG", "RESETSTAT")
            before, own, count = cpu(redis), time.process_time(), args.monitors
            seconds = rig.in_store(lambda store, count=count: check(store, count))
            print(
                f"append-only file {appending}: {count / seconds:,.0f} checks/s without the network call,"
                f" {(cpu(redis) - before) / count * 1e6:.0f} us of Redis's CPU each,"
                f" and {(time.process_time() - own) / count * 1e6:.0f} us of ours",
                flush=True,
            )
        for command, figures in rig.redis.info("commandstats").items():
            spent = int(dict(pair.split("=") for pair in figures.split(","))["usec"]) / count
            if spent >= 0.5:
                print(f"  {command.removeprefix('cmdstat_'):8} {spent:5.1f} us a check")
        rig.in_store(drop_check_log)
        rig.redis.cli("CONFIG", "SET", "appendonly", "no")  # its buffer is no monitor's
        memory = rig.redis.info("memory")
        used, resident = (
            (int(memory[name]) - empty) / args.monitors for name in ("used_memory", "used_memory_rss")
        )
        print(f"{args.monitors:,} monitors, history full: {used:,.0f} bytes each ({resident:,.0f} resident)")
        print(f"  the target is {TARGET_BYTES:,}: {'met' if used <= TARGET_BYTES else 'MISSED'}")
        rig.in_store(lambda store: print_sizes(store, args.monitors))


if __name__ == "__main__":
    main()
