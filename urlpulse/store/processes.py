"""Who is alive, and how the fleet is keeping up."""

from dataclasses import asdict

import orjson

from urlpulse.model.fleet import FleetStatus, ProcessStatus
from urlpulse.model.result import VERDICTS
from urlpulse.model.text import printable
from urlpulse.store import index
from urlpulse.store.store import Store, text_pairs

ALIVE_MS = 6000  # without a heartbeat for this long, a process counts as dead


async def beat(store: Store, process: ProcessStatus, *, takes_checks: bool) -> dict[str, str]:
    """Say that the process is alive. Gives its failures that others overturned: address to monitor id."""
    details = orjson.dumps(asdict(process))
    overturned: dict[str, str] = {}
    for shard in store.shards:
        flat = await store.run(
            "heartbeat", shard, process.name, ALIVE_MS, process.location, int(takes_checks), details
        )
        overturned |= text_pairs(flat)
    return overturned


async def leave(store: Store, name: str) -> None:
    for shard in store.shards:
        await store.run("heartbeat", shard, name, 0)


async def read_status(store: Store) -> FleetStatus:
    status = FleetStatus(0, len(store.shards), await index.count(store))
    for shard in store.shards:
        now_ms, waits, counters, processes, corrupt, corrupt_ids = await store.run("status", shard)
        for wait, (depth, lag_ms, interval) in zip(
            [status.clock, *status.queues.values()], waits, strict=True
        ):
            wait.depth += depth
            wait.lag_ms = max(wait.lag_ms, lag_ms)
            wait.missing_slots |= lag_ms > interval
        _add_counters(status, dict(zip(counters[::2], counters[1::2], strict=True)))
        status.corrupt += corrupt
        status.corrupt_ids += [printable(each.decode(errors="replace"), 64) for each in corrupt_ids]
        if shard == 0:
            status.now = now_ms / 1000
            alive = filter(None, (_decode_process(entry, now_ms) for entry in processes[1::2]))
            status.processes = sorted(alive, key=lambda process: (process.location, process.name))
    status.corrupt_ids = sorted(status.corrupt_ids)[:5]
    return status


def _add_counters(status: FleetStatus, counters: dict[bytes, bytes]) -> None:
    status.missed += int(counters.get(b"missed", 0))
    for reason in VERDICTS:
        status.checks[reason] = status.checks.get(reason, 0) + int(counters.get(reason.encode(), 0))
    if b"reported_at" in counters:
        status.last_result_at = max(status.last_result_at or 0, int(counters[b"reported_at"]) / 1000)


def _decode_process(entry: bytes, now_ms: int) -> ProcessStatus | None:
    try:
        alive_until, _, details = entry.split(b"\n", 2)
        # A later release may say more about itself, during a rolling upgrade.
        known = {k: v for k, v in orjson.loads(details).items() if k in ProcessStatus.__slots__}
        return ProcessStatus(**known) if int(alive_until) > now_ms else None
    except (ValueError, TypeError, AttributeError):
        return None
