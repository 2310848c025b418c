"""The checks in flight, and the watch that keeps slow and hanging ones out of the others' slots."""

import asyncio
import time
from dataclasses import dataclass

from urlpulse.model.fleet import MOST_SKEW
from urlpulse.probe.bursts import HeldBack, Paced
from urlpulse.probe.probe import Probe
from urlpulse.store.schedule.tasks import Task
from urlpulse.worker.canary import CanaryWatch
from urlpulse.worker.outbox import Outbox
from urlpulse.worker.slots import Slots
from urlpulse.worker.start_rate import StartRate

SLOW_AFTER = 1.0
# When slots run short, a check that takes several times its usual latency counts as hanging sooner.
SOONEST, USUAL_TIMES = 0.2, 4
SLOW_HANGS_AFTER = 3.0  # or twice its usual latency
WATCH_EVERY, WATCH_EVERY_AT_EASE = 0.05, 0.25
LOOP_STEPS_PER_CHECK = 10


@dataclass(slots=True, eq=False)
class _Check:
    task: Task
    lane: str  # whose slot it holds; empty once it holds none
    started: float
    claimed_at: float  # when the claim was sent, by time.monotonic()


class Checks:
    def __init__(
        self, group: asyncio.TaskGroup, probe: Probe, slots: Slots, outbox: Outbox, network: CanaryWatch
    ) -> None:
        self.slots, self.start_rate = slots, StartRate()
        self.completed = 0
        self._group, self._probe, self._outbox, self._network = group, probe, outbox, network
        self._loop = asyncio.get_running_loop()
        self._running: dict[_Check, asyncio.Task[None]] = {}  # oldest first
        self._watch_due = 0.0
        self._watch_timer: asyncio.TimerHandle | None = None

    def start(self, tasks: list[Task], lane: str, claimed_at: float, *, backlog: bool) -> None:
        """Run them in slots that the caller has taken."""
        now = self._loop.time()
        if tasks:
            offset = time.time() - tasks[0].claimed_at
            self._probe.clock_offset = round(offset) if abs(offset) > MOST_SKEW else 0
        for task in tasks:
            check = _Check(task, lane, now, claimed_at)
            self._running[check] = self._group.create_task(self._run(check))
        soon = WATCH_EVERY if backlog else WATCH_EVERY_AT_EASE
        if tasks and (self._watch_timer is None or self._watch_due > now + soon):
            self._watch_later(soon)

    def hand_back(self, tasks: list[Task], lane: str) -> None:
        """In place of `start`."""
        self.slots.release(lane, len(tasks))
        for task in tasks:
            self._outbox.hand_back(task, "fast")

    async def finish(self, seconds: float) -> None:
        """Give the running checks this long, and hand back those that need longer."""
        if self._running and seconds > 0:
            await asyncio.wait(list(self._running.values()), timeout=seconds)
        for check in list(self._running):
            self._give_up(check, "fast")

    async def _run(self, check: _Check) -> None:
        task = check.task
        if task.may_be_located:
            ip = await self._probe.address_of(task.monitor)
            self._free(check)
            self._outbox.locate(task, ip)
        else:
            await self._check(check, task)
        del self._running[check]
        if not self._running:
            self._outbox.note_idle()

    async def _check(self, check: _Check, task: Task) -> None:
        paced = Paced(
            task.monitor.is_repeatable,
            task.usual_latency,
            not task.is_unresolved,
            task.has_landing,
            check.claimed_at,
        )
        try:
            result = await self._probe.check(task.monitor, paced=paced)
        except HeldBack as held:
            self._outbox.locate(task, held.address, held.landing_host)
            return
        finally:
            self._free(check)
        self.completed += 1
        # Waiting for the canary takes no slot.
        cut_off = await self._network.is_to_blame(task.monitor, result)
        self._outbox.add(task, result, cut_off=cut_off)

    def _free(self, check: _Check) -> None:
        if check.lane:
            self.slots.release(check.lane)
            check.lane = ""

    def _give_up(self, check: _Check, lane: str) -> None:
        self._running.pop(check).cancel()
        self._free(check)
        if check.task.monitor.is_repeatable:  # else its lease runs out, and the clock passes over this slot
            self._outbox.hand_back(check.task, lane)

    def _watch_later(self, seconds: float) -> None:
        if self._watch_timer:
            self._watch_timer.cancel()
        self._watch_due = self._loop.time() + seconds
        self._watch_timer = self._loop.call_later(seconds, self._watch)

    def _watch(self) -> None:
        now, slots = self._loop.time(), self.slots
        lateness = self._probe.stalls.lateness()
        pressed = self.start_rate.review(lateness) or slots.total > slots.concurrency // 2
        for check in list(self._running):
            age = now - check.started - LOOP_STEPS_PER_CHECK * lateness
            if age < SOONEST:
                break
            if check.lane in ("fast", "slow") and (lane := self._slower_lane(check, age)):
                self._move(check, lane)
        self._watch_timer = None
        if self._running:
            self._watch_later(WATCH_EVERY if pressed else WATCH_EVERY_AT_EASE)

    def _slower_lane(self, check: _Check, age: float) -> str | None:
        usual = check.task.usual_latency
        if check.lane == "slow":
            was_quick = 0 < usual < SLOW_AFTER / USUAL_TIMES and not check.task.monitor.is_repeatable
            return "down" if age > (SLOW_AFTER if was_quick else max(SLOW_HANGS_AFTER, 2 * usual)) else None
        if not 0 < usual < SLOW_AFTER / 2:  # it is new, or was nearly slow before
            return "slow" if age > SLOW_AFTER else None
        is_short = self.slots.is_short("fast")
        return "down" if age > (min(USUAL_TIMES * usual, SLOW_AFTER) if is_short else SLOW_AFTER) else None

    def _move(self, check: _Check, lane: str) -> None:
        """With no room there, it keeps its slot for as long as nobody else needs that."""
        slots, monitor = self.slots, check.task.monitor
        if slots.may_move(check.lane, lane):
            slots.take(lane)
            slots.release(check.lane)
            check.lane = lane
        elif slots.is_short(check.lane) and monitor.is_repeatable and monitor.timeout > SLOW_AFTER + 0.1:
            self._give_up(check, lane)
