"""Awaiting BLPOP on one lane of one shard, only while that lane has room."""

import asyncio
import time

from urlpulse.runtime.process import BaseProcess
from urlpulse.store.schedule.tasks import BATCH, Task
from urlpulse.worker.checks import Checks

OFFLINE_REST = 0.25
# When Redis is far away, one claim at a time would leave the CPU idle, so a backlog is claimed by several.
FAR, MORE_CLAIMS = 0.02, 15


class Intake:
    def __init__(self, process: BaseProcess, shard: int, lane: str, checks: Checks) -> None:
        self._process, self._shard, self._lane = process, shard, lane
        self._checks, self._slots = checks, checks.slots
        self._popped: bytes | None = None  # kept until it is claimed, even while Redis is away
        # With a backlog, tasks are claimed without BLPOP: by the time that it answered, another lane
        # would have the slot, and a task that is held too long is replaced.
        self._backlog = False
        self._round_trip = 0.0
        self._more: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._group:
            await self._process.repeat(self._step)
        await self._process.persist(self._let_go)

    async def _step(self) -> float:
        process = self._process
        if not self._takes_checks:
            await self._let_go()
            return OFFLINE_REST
        if not self._slots.room(self._lane):
            await self._slots.wait(self._lane)
        elif self._popped or self._backlog:
            if await self._claim(self._popped or b""):
                self._popped = None
            while self._backlog and len(self._more) < min(self._round_trip // FAR * 2, MORE_CLAIMS):
                self._more.add(task := self._group.create_task(self._claim_backlog()))
                task.add_done_callback(self._more.discard)
        else:
            self._popped = await process.work.pop(self._shard, self._lane)
        return 0

    @property
    def _takes_checks(self) -> bool:
        return not (self._process.status.offline or self._process.stopping.is_set())

    async def _claim_backlog(self) -> None:
        while self._backlog and self._takes_checks and self._slots.room(self._lane):
            await self._process.persist(lambda: self._claim(b""))

    async def _claim(self, popped: bytes) -> bool:
        """False if there was no room by the time that the CPU had time, and nothing was claimed."""
        process, start_rate = self._process, self._checks.start_rate
        granted = await start_rate.grant(min(self._slots.room(self._lane), BATCH))
        count = min(granted, self._slots.room(self._lane)) if popped or self._backlog else 0
        self._slots.take(self._lane, count)  # or another lane could fill them while Redis answers
        claimed: list[Task] = []
        try:
            if not count:
                return False
            began = time.monotonic()
            claim = await process.work.claim(self._shard, self._lane, popped, count - 1)
            claimed, self._round_trip = claim.tasks, time.monotonic() - began
        finally:
            start_rate.give_back(granted - len(claimed))
            # Lanes that wait are woken only for a slot that is really free, so they keep their place.
            if count > len(claimed):
                self._slots.release(self._lane, count - len(claimed))
        self._backlog = claim.popped >= count
        if process.stopping.is_set():  # while Redis answered. The time to stop in may be over already
            self._checks.hand_back(claimed, self._lane)
        else:
            self._checks.start(claimed, self._lane, began, backlog=self._backlog)
        return True

    async def _let_go(self) -> None:
        if self._popped:
            await self._process.work.let_go(self._shard, self._popped)
            self._popped = None
