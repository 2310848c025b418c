"""Whether a check costs more, or starts later, with 1,000,000 monitors than with 100,000.

THE CALL TO THE SITE IS LEFT OUT: see bench/no_calls.py. Each list has a Cluster of three masters, two clocks,
two workers, a notifier, and a web role that is asked for its metrics and first screen. The longer list has a
longer interval, so both make the same checks a second, and they run at the same time. Each monitor has a
name, an address and a certificate of its own, and 400 days of history. It needs 8 GB of memory and 4 of disk.

Exits 1 if a figure grows, a slot is missed, or one master has much more than its share.
"""

import argparse
import asyncio
import random
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import psutil

from bench.capacity import model_history
from bench.dashboard import TOKEN, fetch
from bench.no_calls import made_up_result, url_of
from bench.rig import Rig, cpu, mebibytes, percentile, print_versions, wait_for_port
from testbed.program import Program
from testbed.redis_server import reserve_port
from testbed.topologies import Cluster
from testbed.waiting import wait_until
from urlpulse.model.address import Address
from urlpulse.model.definition import Definition
from urlpulse.model.ids import url_id
from urlpulse.model.result import UP, VERDICTS
from urlpulse.model.times import HOUR
from urlpulse.rules import edits, schedule
from urlpulse.rules.recent import RECENT, RECENT_KEPT
from urlpulse.rules.state import Counting
from urlpulse.settings import load_settings
from urlpulse.store.encoding.records import encode_record, options_digest
from urlpulse.store.encoding.results import encode_last
from urlpulse.store.keys import Keys
from urlpulse.store.store import open_store
from urlpulse.store.updates import commit

ROLES = {"workers": ["worker"] * 2, "clocks": ["clock"] * 2, "notifier and web": ["notifier,web"]}
PAGES = {"/metrics": "/metrics", "first screen": "/"}
SOURCE = "sites.csv"
STEP = 10_000  # monitors that are added at a time
SETTLE = 10  # seconds
IDLE_WORKERS = 4
MOST_GROWTH, MOST_SHARE = 1.25, 1.25  # times the short list's figure; times an equal share
NOISE = {"us": 5, "ms": 25, "MiB": 5, "bytes": 0}  # by unit: a figure may also grow by this much


def add_with_past(history, hour, options, write):
    """As after a sync and many checks, the last of them just now. One commit takes half the time of two."""
    update, state, definition = write.update, write.update.state, Definition({SOURCE: options})
    update.monitor = definition.monitor(state.id)
    write.record = encode_record(update.monitor, definition)
    write.commands.append(("HSET", write.keys.source(SOURCE), state.id, options_digest(options)))
    edits.edit(update, None, at_once=False)
    result = made_up_result(update.monitor.url, update.now / 1000)
    schedule.locate(update, state, Address(result.address), False)
    state.name, state.covering, state.counting, state.latency = UP, True, Counting.UP, 1234
    state.hour, state.counted_until = hour, max(update.now, hour * HOUR * 1000)
    state.cert_expires, state.last = result.cert_expires_at, encode_last(result)
    state.recent = RECENT.pack(update.now // 1000, 1234, 200 * 64, 0) * RECENT_KEPT
    # As many checks as ever hand theirs on to the percentiles, and to the check log.
    state.uncounted, state.unlogged = (random.randrange(RECENT_KEPT) + 1 for _ in range(2))
    write.histories[state.id] = history


def fill(settings, interval, add, numbers):
    wanted = {url_id(url): {"url": url, "interval": interval} for url in map(url_of, numbers)}

    async def run():
        async with open_store(settings) as store:
            await commit.apply_to_each(store, wanted, lambda write: add(wanted[write.stored.id], write))

    asyncio.run(run())


async def pass_over_slots(store, until, interval):
    """Those that went by while the store was filled."""
    call, interval = store.connection.call, round(interval * 1000)
    for keys in store.keys:
        while flat := await call("ZRANGE", keys.due, 0, until, "BYSCORE", "LIMIT", 0, 5000, "WITHSCORES"):
            slots = [until + interval - (until - int(due)) % interval for due in flat[1::2]]
            await call(
                "ZADD", keys.due, *(part for pair in zip(slots, flat[::2], strict=True) for part in pair)
            )


class Side(Rig):
    """One list and its fleet."""

    def start_cluster(self, shards):
        self.port = reserve_port()
        self.cluster = self.enter_context(Cluster(self.folder))
        self.masters = self.cluster.masters
        self.settings = load_settings(redis_url=self.cluster.url, shards=shards)
        self.in_store(lambda store: store.open(create=True))
        self.environment = Program(self.folder, redis_url=self.cluster.url, token=TOKEN).environment()
        self.counts = [Keys("urlpulse", shard).counts for shard in range(shards)]
        self.owners = [self.cluster.owner_of(key) for key in self.counts]
        self._set("cluster-node-timeout", 15_000)  # Redis's default

    def idle_cost(self):
        """The CPU seconds that a worker with nothing to do takes of each shard's master in a second."""
        masters, used = [psutil.Process(master.pid) for master in self.masters], []
        for count in (0, IDLE_WORKERS):
            workers = [self._start_role("worker") for _ in range(count)]
            wait_until(lambda count=count: len(self.status().processes) == count, every=1)
            before = sum(map(cpu, masters))
            time.sleep(SETTLE)
            used.append(sum(map(cpu, masters)) - before)
        for worker in workers:
            worker.terminate()
        return (used[1] - used[0]) / SETTLE / IDLE_WORKERS / len(self.counts)

    def prepare(self, monitors, interval, add):
        self.monitors, self.interval = monitors, interval
        began, empty = time.monotonic(), sum(self._memory("used_memory"))
        steps = [range(start, min(start + STEP, monitors)) for start in range(0, monitors, STEP)]
        with ProcessPoolExecutor(2) as pool:
            list(pool.map(partial(fill, self.settings, interval, add), steps))
        self.bytes_each = (sum(self._memory("used_memory")) - empty) / monitors
        self._set("appendonly", "yes")
        for master in self.masters:
            wait_until(lambda m=master: m.info("persistence")["aof_rewrite_in_progress"] == "0", 300)
        print(
            f"{monitors:,} monitors at {interval:g} s: filled in {time.monotonic() - began:.0f} s", flush=True
        )

    def launch(self, first_slot):
        self.in_store(lambda store: pass_over_slots(store, round(first_slot * 1000), self.interval))
        self.parts = {name: [self._start_role(role) for role in roles] for name, roles in ROLES.items()}
        self.parts |= {f"master {n}": [psutil.Process(m.pid)] for n, m in enumerate(self.masters, 1)}

    def has_caught_up(self):
        status = self.status()
        return len(status.processes) == sum(map(len, ROLES.values())) and status.lag_ms < 1000

    def begin(self):
        wait_for_port(self.port)
        self._set("slowlog-log-slower-than", 1000, "slowlog-max-len", 10_000)
        for master in self.masters:
            master.cli("SLOWLOG", "RESET")
        self.pages = {name: [] for name in PAGES}
        self.missed, self.began, self.before = self.status().missed, time.time(), self._totals()

    def look(self):
        for name, path in PAGES.items():
            self.pages[name].append(fetch(self.port, path))

    def end(self):
        self.ended, after = time.time(), self._totals()
        self.used, self.checks = (
            {k: new[k] - old[k] for k in new} for old, new in zip(self.before, after, strict=True)
        )
        self.missed = self.status().missed - self.missed

    def shares(self):
        amounts = {
            "checks": list(self.checks.values()),
            "CPU": [self.used[name] for name in self.checks],
            "memory": self._memory("used_memory"),
        }
        return {name: [each / sum(some) for each in some] for name, some in amounts.items()}

    def figures(self):
        """By name and unit: those that must not grow, and the others."""
        checks, late = sum(self.checks.values()), self._lateness()
        steady = {(f"CPU a check: {name}", "us"): used / checks * 1e6 for name, used in self.used.items()}
        steady["CPU a check: all masters", "us"] = sum(self.used[name] for name in self.checks) / checks * 1e6
        steady |= {(f"late: {share:.0%} within", "ms"): percentile(late, share) for share in (0.5, 0.9, 0.99)}
        steady |= {(f"{name}, median", "ms"): statistics.median(took) for name, took in self.pages.items()}
        steady |= {(f"memory: {name}, each", "MiB"): max(map(mebibytes, self.parts[name])) for name in ROLES}
        steady["memory: Redis, a monitor", "bytes"] = self.bytes_each
        slow = [entry[2] for master in self.masters for entry in master.cli("SLOWLOG", "GET", -1)]
        return steady, {
            ("memory: Redis, resident", "bytes"): sum(self._memory("used_memory_rss")) / self.monitors,
            ("late: worst", "ms"): max(late),
            ("slowest call in Redis", "ms"): max(slow, default=0) / 1000,
            ("checks a second", ""): checks / (self.ended - self.began),
            ("slots missed", ""): self.missed,
        }

    def faults(self):
        due = self.monitors / self.interval * (self.ended - self.began)
        if self.missed or sum(self.checks.values()) < 0.95 * due:
            yield "it does not keep up"
        for name, shares in self.shares().items():
            if max(shares) * len(shares) > MOST_SHARE:
                yield f"one master has {max(shares):.0%} of the {name}"
        for log in self.folder.glob("*.out"):
            if "Traceback" in (text := log.read_text()):
                yield f"{log.stem} failed:\n{text[-2000:]}"

    def _start_role(self, role):
        module = "bench.no_calls" if role == "worker" else "urlpulse"
        listen = ("--listen", f"127.0.0.1:{self.port}") if "web" in role else ()
        return self.start(role, sys.executable, "-m", module, "--role", role, *listen)

    def _set(self, *settings):
        for master in self.masters:
            master.cli("CONFIG", "SET", *settings)

    def _memory(self, field):
        return [int(master.info("memory")[field]) for master in self.masters]

    def _totals(self):
        """Each part's CPU seconds, and each master's checks."""
        checks = {f"master {n}": 0 for n in range(1, len(self.masters) + 1)}
        for key, owner in zip(self.counts, self.owners, strict=True):
            counts = owner.cli("HMGET", key, *VERDICTS.keys() - {"missed"})
            checks[f"master {self.masters.index(owner) + 1}"] += sum(int(each or 0) for each in counts)
        return {name: sum(map(cpu, processes)) for name, processes in self.parts.items()}, checks

    def _lateness(self):
        lines = [
            line.split() for log in self.folder.glob("late-*") for line in log.read_text().split("\n")[:-1]
        ]
        return [float(late) for at, late in lines if self.began <= float(at) < self.ended]


def compare(short, long):
    """Prints the table, and gives what is wrong."""
    (steady, others), (later, later_others) = short.figures(), long.figures()
    print(f"\n{'monitors':<38}{short.monitors:>10,}{long.monitors:>10,}")
    for (name, unit), figure in (steady | others).items():
        print(f"{name:<38}{figure:>10,.0f}{(later | later_others)[name, unit]:>10,.0f} {unit}")
    for name in short.shares():
        shares = (" ".join(f"{share:.0%}" for share in side.shares()[name]) for side in (short, long))
        print(f"{f'masters: shares of {name}':<34}", *shares, sep="  ")
    faults = [f"With {side.monitors:,}, {fault}" for side in (short, long) for fault in side.faults()]
    grown = [key for key, figure in steady.items() if later[key] > figure * MOST_GROWTH + NOISE[key[1]]]
    return faults + [f"It grows: {name}" for name, _ in grown]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--monitors", type=int, nargs=2, default=[100_000, 1_000_000], metavar="N")
    parser.add_argument("--rate", type=int, default=1000, help="checks a second, for each list")
    parser.add_argument("--shards", type=int, default=16)
    parser.add_argument("--seconds", type=int, default=120)
    args = parser.parse_args()
    print_versions()
    # At the turn of an hour each monitor's next check writes its history, which is more often with a long
    # interval, however many monitors there are. So time is counted from the hour in which the run ends.
    now = time.time()
    add = partial(add_with_past, model_history(now), int((now + args.seconds + 900) // HOUR))
    with ExitStack() as stack:
        short, long = sides = [stack.enter_context(Side()) for _ in range(2)]
        for side in sides:
            side.start_cluster(args.shards)
        print(
            f"An idle worker costs each shard {short.idle_cost() * 1000:.2f} ms of CPU a second", flush=True
        )
        for side, monitors in ((long, max(args.monitors)), (short, min(args.monitors))):  # or it goes stale
            side.prepare(monitors, round(monitors / args.rate), add)
        first_slot = time.time() + SETTLE
        for side in sides:
            side.launch(first_slot)
        time.sleep(max(first_slot - time.time(), 0))
        with suppress(AssertionError):  # the figures will say which has not
            wait_until(lambda: short.has_caught_up() and long.has_caught_up(), every=1)
        time.sleep(SETTLE)
        for side in sides:
            side.begin()
        ends = time.time() + args.seconds
        while time.time() < ends:
            for side in sides:
                side.look()
                time.sleep(2)
        for side in sides:
            side.end()
        time.sleep(2)  # until the workers' files have the last lines
        faults = compare(short, long)
    print("\n".join(faults) or "Nothing grows, and the masters share the load")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
