"""Who is alive, and how the fleet is keeping up."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any

import orjson

from urlpulse.model.errors import StoreUnavailable, URLPulseError
from urlpulse.model.fleet import LANES, FleetStatus, ProcessStatus, Wait
from urlpulse.model.result import VERDICTS
from urlpulse.model.text import printable
from urlpulse.rules.past import Reporter
from urlpulse.store import layout
from urlpulse.store.schedule import addresses, pushes
from urlpulse.store.scripts import script
from urlpulse.store.search import index
from urlpulse.store.store import Store, text_pairs

ALIVE = 6.0  # without a heartbeat for this long, a process counts as dead
MANY = 50


async def beat(store: Store, process: ProcessStatus) -> None:
    details = orjson.dumps(process)
    location = process.location if process.takes_checks else ""
    store = await store.reachable()
    await _each(
        _heartbeat(store, shard, process.name, ALIVE, location, details, process.private)
        for shard in store.shards
    )


async def leave(store: Store, name: str) -> None:
    shards = [keys for shard, keys in enumerate(store.keys) if shard not in store.away]
    await _each(store.connection.call("HDEL", keys.processes, name) for keys in shards)


async def _each(calls: Iterable[Awaitable[object]]) -> None:
    """A shard that refuses keeps none of the others from hearing."""
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


async def running(store: Store) -> list[ProcessStatus]:
    store = await store.reachable()
    entries = await store.connection.call("HVALS", store.keys[store.shards[0]].processes)
    return _alive(entries, round(await store.now() * 1000))


def slowdown(running: list[ProcessStatus]) -> float:
    """How much less often to read them. Every process does, so the cost would grow with their square."""
    return max(len(running) / MANY, 1)


async def take_overturned(store: Store, worker: ProcessStatus) -> dict[str, str]:
    """The worker's failures that others have overturned since the last call: address to monitor id."""
    reporter = layout.REPORTER.encode(Reporter(worker.name, worker.location))
    store = await store.reachable()
    return text_pairs(
        [text for shard in store.shards for text in await _take_overturned(store, shard, reporter)]
    )


@script()
async def _heartbeat(
    store: Store, shard: int, name: str, duration: float, location: str, details: bytes, private: bool
) -> None: ...


@script()
async def _take_overturned(store: Store, shard: int, reporter: bytes) -> list[bytes]: ...


@script()
async def _read_shard_status(store: Store, shard: int) -> Any: ...


async def read_status(store: Store) -> FleetStatus:
    """Of the shards that answer. It names the others."""
    store = await store.reachable()
    status = FleetStatus(0, len(store.keys), await index.count(store), away=store.away)
    status.degraded = await index.count_degraded(store)
    for shard in store.shards:
        now_ms, waits, counters, processes, corrupt, corrupt_ids, *places = await _read_shard_status(
            store, shard
        )
        for wait, found in zip([status.clock, *status.queues.values()], waits, strict=True):
            _add_wait(wait, *found)
        status.queued_for_any += sum(depth for depth, *_ in waits[1:])
        _add_locations(status, *places)
        status.addresses = await addresses.add_waits(store, shard, status.addresses)
        status.push_outage = status.push_outage or await pushes.read_outage(store, shard, now_ms / 1000)
        counts = dict(zip(counters[::2], counters[1::2], strict=True))
        _add_counters(status, counts)
        status.corrupt += corrupt
        status.corrupt_ids += [printable(each.decode(errors="replace"), 64) for each in corrupt_ids]
        if b"missed_at" in counts:  # by this shard's clock, which another master's need not match
            ago = max(now_ms - int(counts[b"missed_at"]), 0) / 1000
            status.missed_ago = min(status.missed_ago, ago)
        if shard == store.shards[0]:
            status.now, status.processes = now_ms / 1000, _alive(processes, now_ms)
    status.corrupt_ids = sorted(status.corrupt_ids)[:5]
    if not (status.with_role("clock") and status.with_role("worker")):
        status.redis_trouble = await _why_no_writes(store)
    return status


async def _why_no_writes(store: Store) -> str | None:
    try:
        await store.connection.call("HDEL", store.keys[store.shards[0]].processes, "")  # it changes nothing
    except URLPulseError as error:  # a user who may only read learns nothing from being refused
        return str(error) if isinstance(error, StoreUnavailable) else None
    return None


def _add_wait(wait: Wait, depth: int, lag_ms: int, interval: int) -> None:
    wait.depth += depth
    wait.lag_ms = max(wait.lag_ms, lag_ms)
    wait.missing_slots |= lag_ms > interval


def _add_locations(
    status: FleetStatus, waits: list[Any], unattended: list[bytes], silent: list[bytes]
) -> None:
    for name, *lanes in waits:
        for lane, found in zip(LANES, lanes, strict=True):
            _add_wait(status.queues[lane], *found)
            if lane != "down":
                _add_wait(status.location_waits.setdefault(name.decode(), Wait()), *found)
    status.unattended = sorted({*status.unattended, *(name.decode() for name in unattended)})
    status.silent = sorted({*status.silent, *(name.decode() for name in silent)} - {*status.unattended})


def _add_counters(status: FleetStatus, counters: dict[bytes, bytes]) -> None:
    status.missed += int(counters.get(b"missed", 0))
    for reason in VERDICTS:
        field = b"missed_push" if reason == "missed" else reason.encode()
        status.checks[reason] = status.checks.get(reason, 0) + int(counters.get(field, 0))
    if b"reported_at" in counters:
        status.last_result_at = max(status.last_result_at or 0, int(counters[b"reported_at"]) / 1000)


def _alive(entries: list[bytes], now_ms: int) -> list[ProcessStatus]:
    alive = filter(None, (_decode_process(entry, now_ms) for entry in entries))
    return sorted(alive, key=lambda process: (process.location, process.name))


def _decode_process(entry: bytes, now_ms: int) -> ProcessStatus | None:
    heartbeat = layout.HEARTBEAT.decode(entry)
    if heartbeat is None or heartbeat.alive_until <= now_ms:
        return None
    try:
        return ProcessStatus(**orjson.loads(heartbeat.details))
    except (ValueError, TypeError, AttributeError):
        return None
