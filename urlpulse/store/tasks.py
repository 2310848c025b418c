"""A check's way through the store: enqueued by the clock, then popped, claimed and reported by a worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from urlpulse.model.fleet import LANES
from urlpulse.model.maintenance import Span
from urlpulse.model.monitor import Monitor
from urlpulse.model.result import DOWN, UP, Result
from urlpulse.model.times import DAY
from urlpulse.model.view import STATES
from urlpulse.store import layout
from urlpulse.store.records import CorruptRecord, decode_record
from urlpulse.store.store import Store

BATCH = 100

_IS_UP, _IS_DOWN, _UNKNOWN, _OURS, _CUT_OFF = range(5)
_CERT_REMINDERS = (7 * DAY, 3 * DAY, DAY)
_LATEST_EXPIRY = 2**32 - 1

# One result as lua/report.lua reads it. False stands for "none", which JSON's null cannot in Lua.
Report = tuple[Any, ...]


@dataclass(slots=True)
class Task:
    shard: int
    ticket: int
    monitor: Monitor
    claimed_at: float  # by Redis's clock
    usual_latency: float  # seconds that its last up result took; 0 if there was none

    @property
    def text(self) -> bytes:
        return b"%d %s" % (self.ticket, self.monitor.id.encode())


class Claim(NamedTuple):
    tasks: list[Task]
    maintenance_version: bytes


class Recorded(NamedTuple):
    counted: int
    changes: list[tuple[int, str, str]]  # the report's position, the old state and the new


async def enqueue_due(store: Store, shard: int, limit: int, longest_rest: float = 1) -> float:
    """Queue what is due. Gives the seconds until the next call is needed: 0 if more is due now."""
    rest_ms: int = await store.run("enqueue", shard, limit, round(longest_rest * 1000))
    return rest_ms / 1000


async def pop(store: Store, shard: int, lane: str, worker: str, seconds: float) -> bytes | None:
    """Wait for a task, first from the rechecks that are meant for this worker. Do not cancel this."""
    keys = store.keys[shard]
    reply = await store.connection.call_blocking(
        seconds, "BLPOP", keys.queue(lane, worker), keys.queue(lane), seconds
    )
    return reply[1] if reply else None


async def claim(store: Store, shard: int, lane: str, worker: str, popped: bytes, more: int) -> Claim:
    now_ms, version, *entries = await store.run("claim", shard, popped, more, lane, worker)
    tasks, corrupt = [], []
    for entry in entries:
        ticket, monitor_id, latency, record = entry.split(b" ", 3)
        try:
            monitor = decode_record(monitor_id.decode(), record)[0]
        except CorruptRecord:
            corrupt.append(monitor_id)
        else:
            tasks.append(
                Task(shard, int(ticket), monitor, now_ms / 1000, layout.latency_ms(int(latency)) / 1000)
            )
    if corrupt:
        await store.run("set_aside", shard, *corrupt)
    return Claim(tasks, version)


async def hand_back(store: Store, shard: int, tasks: Sequence[bytes], *, slow: bool = False) -> None:
    for start in range(0, len(tasks), BATCH):
        await store.run("hand_back", shard, int(slow), *tasks[start : start + BATCH])


async def hand_back_rechecks(store: Store, shard: int, worker: str) -> None:
    """Pass on the rechecks that were meant for a worker which takes no more."""
    for lane in LANES:
        while waiting := await store.connection.call("LPOP", store.keys[shard].queue(lane, worker), BATCH):
            await hand_back(store, shard, waiting)


async def report(store: Store, shard: int, worker: str, location: str, reports: Sequence[Report]) -> Recorded:
    """Record results. It is safe to send the same ones again."""
    counted, changes = await store.run("report", shard, f"{worker}\n{location}", orjson.dumps(reports))
    return Recorded(counted, [(place - 1, STATES[old], STATES[new]) for place, old, new in changes])


def prepare_report(
    task: Task, result: Result, maintenance: Span | None = None, *, cut_off: bool = False
) -> Report:
    verdict = result.verdict
    if verdict == UP:
        says = _IS_UP
    elif verdict == DOWN:
        says = _IS_DOWN
    else:
        says = _CUT_OFF if cut_off else _OURS if result.reason in ("local", "resolver") else _UNKNOWN
    expiry = result.cert_expires_at
    row = (
        task.monitor.id,
        task.ticket,
        round(result.at * 1000),
        says,
        result.reason,
        layout.encode_outcome(result),
        round(result.latency_ms, 1),
        layout.encode_last(result),
        result.address or False,
        min(max(int(expiry), 1), _LATEST_EXPIRY) if expiry else False,
        _cert_stage(task.monitor.cert_warning, expiry - result.at) if expiry else 0,
        round(maintenance[0] * 1000) if maintenance else False,
        round(maintenance[1] * 1000) if maintenance else False,
    )
    return row if verdict == UP else (*row, result.detail[:160], orjson.dumps(result.to_json()).decode())


def _cert_stage(warning: float, left: float) -> int:
    """How many of the warning thresholds the certificate has passed."""
    if not warning or left > warning:
        return 0
    return 1 + sum(left <= reminder < warning for reminder in _CERT_REMINDERS)
