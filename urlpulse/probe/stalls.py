"""Noticing when this process stood still, so that a site is not blamed for the time."""

import asyncio
import time

_TICK = 0.1
_SHORTEST_STALL = 0.25  # a busy but healthy process is often late by less


class StallMeter:
    """Ticks only while checks run, so an idle worker sleeps."""

    def __init__(self) -> None:
        self._checks = 0
        self._total = 0.0
        self._due = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def begin(self) -> float:
        """Call as a check starts. Returns the mark for `since`."""
        self._checks += 1
        if self._timer is None:
            self._schedule()
        return self.since(0)

    def end(self) -> None:
        self._checks -= 1

    def since(self, mark: float) -> float:
        """Seconds for which the event loop has stalled."""
        late = time.monotonic() - self._due
        return self._total + (late if late >= _SHORTEST_STALL else 0) - mark

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _schedule(self) -> None:
        self._due = time.monotonic() + _TICK
        self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)

    def _tick(self) -> None:
        self._total = self.since(0)
        self._timer = None
        if self._checks:
            self._schedule()
