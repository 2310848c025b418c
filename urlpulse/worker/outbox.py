"""Sending results back, in batches."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from urlpulse.model.fleet import LANES
from urlpulse.model.result import UP, Result
from urlpulse.runtime.process import BaseProcess
from urlpulse.runtime.state_log import StateLog
from urlpulse.runtime.work import Finished, Located
from urlpulse.store.schedule.tasks import BATCH, Task

# How long a result may wait for others. Good news of a monitor that is not checked often can wait longer.
SHORT_WAIT, LONG_WAIT, RARE_INTERVAL = 0.05, 0.5, 10
BATCHES_AT_ONCE = 8  # so that the time to Redis and back does not bound the rate

Item = TypeVar("Item")


@dataclass(slots=True)
class _Waiting:
    results: list[Finished] = field(default_factory=list)
    located: list[Located] = field(default_factory=list)
    given_up: dict[str, list[Task]] = field(default_factory=lambda: {lane: [] for lane in LANES})
    send: asyncio.Event = field(default_factory=asyncio.Event)


class Outbox:
    def __init__(self, process: BaseProcess) -> None:
        self._process = process
        self._waiting = [_Waiting() for _ in process.work.shards]
        self._timer: asyncio.TimerHandle | None = None
        self._send_at = self._sent_at = 0.0
        self._closed = False
        self._log = StateLog()

    def add(self, task: Task, result: Result, *, cut_off: bool) -> None:
        if cut_off and result.verdict == "down":
            result.reason, result.detail = "local", f"This worker has lost its network: {result.detail}"
        waiting = self._waiting[task.shard]
        waiting.results.append(Finished(task, result, cut_off))
        if len(waiting.results) >= BATCH:
            waiting.send.set()
        else:
            is_routine = (
                result.verdict == UP and task.usual_latency and task.monitor.interval >= RARE_INTERVAL
            )
            self._send_soon(LONG_WAIT if is_routine else SHORT_WAIT)

    def hand_back(self, task: Task, lane: str) -> None:
        self._waiting[task.shard].given_up[lane].append(task)
        self._send_soon()

    def locate(self, task: Task, ip: str | None, landing_host: str | None = None) -> None:
        self._waiting[task.shard].located.append(Located(task, ip, landing_host))
        self._send_soon()

    def note_idle(self) -> None:
        """No check is under way, so only good news that closely follows a batch has others to wait for."""
        now = asyncio.get_running_loop().time()
        if self._send_at <= now + SHORT_WAIT or self._sent_at + LONG_WAIT < now:
            self._hurry()

    def _hurry(self) -> None:
        self._sent_at = asyncio.get_running_loop().time()
        if self._timer:
            self._timer.cancel()
            self._timer = None
        for waiting in self._waiting:
            waiting.send.set()

    def close(self) -> None:
        self._closed = True
        self._hurry()

    async def run(self, shard: int) -> None:
        waiting = self._waiting[shard]
        while not self._closed or waiting.send.is_set():
            await waiting.send.wait()
            waiting.send.clear()
            await self._process.persist(partial(self._send, shard, waiting))

    def _send_soon(self, wait: float = SHORT_WAIT) -> None:
        loop = asyncio.get_running_loop()
        if self._timer and self._send_at > loop.time() + wait:
            self._timer.cancel()
        elif self._timer:
            return
        self._send_at, self._timer = loop.time() + wait, loop.call_later(wait, self._hurry)

    async def _send(self, shard: int, waiting: _Waiting) -> None:
        """Nothing leaves the outbox until Redis has answered; tickets make sending it twice harmless."""
        work = self._process.work
        sends: list[tuple[list[Any], Callable[..., Awaitable[None]]]] = [
            (waiting.results, partial(self._report, shard)),
            (waiting.located, partial(work.locate, shard)),
            *((tasks, partial(work.hand_back, shard, lane=lane)) for lane, tasks in waiting.given_up.items()),
        ]
        await _all([_send_batches(items, send) for items, send in sends if items])
        if any(items for items, _ in sends):
            self._hurry() if self._closed or len(waiting.results) >= BATCH else self._send_soon()
        self._log.sum_up()

    async def _report(self, shard: int, batch: list[Finished]) -> None:
        for position, old, new in await self._process.work.report(shard, batch):
            self._log.add(batch[position].task.monitor, batch[position].result, old, new)


async def _send_batches(items: list[Item], send: Callable[[list[Item]], Awaitable[None]]) -> None:
    some = items[: BATCHES_AT_ONCE * BATCH]
    await _all([send(some[start : start + BATCH]) for start in range(0, len(some), BATCH)])
    del items[: len(some)]


async def _all(calls: list[Awaitable[None]]) -> None:
    """Side by side. A failure is raised only when all have ended, so that no retry runs beside them."""
    if len(calls) == 1:
        return await calls[0]
    for error in filter(None, await asyncio.gather(*calls, return_exceptions=True)):
        raise error
    return None
