"""Starting checks only as fast as the CPU can finish them, so that overload is lag and not false latency.

A check's CPU is spent long after its start, and other processes may take the core. So the rate follows the
event loop: it falls while that never rests and runs its timers late, and otherwise rises.
"""

import asyncio
import time
from pathlib import Path

from urlpulse.operations import time_slices

FIRST_RATE, LEAST_RATE, MOST_RATE = 500.0, 30.0, 50_000.0  # checks a second
WINDOW = 0.2  # seconds over which the loop is judged
# A check waits for the loop about fifteen times, so each millisecond of lateness adds fifteen to its latency.
BUSY, LATE, VERY_LATE = 0.95, 0.008, 0.1
BURST = 0.02  # seconds of the rate that may start together
USUAL_BATCH, USUAL_BATCH_BURST = 32, 0.1  # what the clock sends at once need not be split
_SCHEDULER_TIMES = Path("/proc/thread-self/schedstat")


class StartRate:
    def __init__(self) -> None:
        self.rate = FIRST_RATE
        self.waited = 0.0  # seconds for which checks were held back, in all
        self._loop = asyncio.get_running_loop()
        self._next_at = 0.0  # when the checks granted so far are paid for
        self._queue = asyncio.Lock()
        self._begin_window(_busy_seconds())

    async def grant(self, wanted: int) -> int:
        """How many may start, after a wait if none may now."""
        async with self._queue:
            if (wait := self._next_at - self._loop.time()) > 0.001:
                self._held_back = True
                began = self._loop.time()
                await asyncio.sleep(wait)
                self.waited += self._loop.time() - began
            burst = max(self.rate * BURST, min(self.rate * USUAL_BATCH_BURST, USUAL_BATCH))
            count = min(wanted, int(burst))
            self._next_at = max(self._next_at, self._loop.time() - BURST) + count / self.rate
            self._started += count
            return count

    def give_back(self, count: int) -> None:
        self._next_at -= count / self.rate
        self._started -= count

    def review(self, lateness: float) -> bool:
        """Gives whether the rate has lately held checks back."""
        held_back, elapsed = self._held_back, time.monotonic() - self._began
        if elapsed >= WINDOW:
            busy = ((busy_seconds := _busy_seconds()) - self._busy_before) / elapsed
            if busy > BUSY and lateness > LATE:
                time_slices.slow_down()
            self.rate = next_rate(self.rate, self._started / elapsed, busy, lateness, held_back)
            self._begin_window(busy_seconds)
        return held_back

    def _begin_window(self, busy_seconds: float) -> None:
        self._began, self._busy_before = time.monotonic(), busy_seconds
        self._started, self._held_back = 0, False


def next_rate(rate: float, started: float, busy: float, lateness: float, held_back: bool) -> float:
    """`started` is checks a second, and `busy` the share of the time in which the loop did not rest."""
    if busy > BUSY and lateness > LATE:
        rate = max(min(rate, started), rate / 2) * (0.9 if lateness < VERY_LATE else 0.5)
    elif lateness > VERY_LATE:  # the process was stopped, or its threads held the interpreter
        rate *= 0.8
    elif held_back or rate < FIRST_RATE:
        rate *= 1.05 + max(BUSY - busy, 0) / 2
    return min(max(rate, LEAST_RATE), MOST_RATE)


def _busy_seconds() -> float:
    """For how long this thread has run or, where Linux tells, waited for a core."""
    try:
        waited = int(_SCHEDULER_TIMES.read_bytes().split()[1]) / 1e9
    except OSError:
        waited = 0
    return time.thread_time() + waited
