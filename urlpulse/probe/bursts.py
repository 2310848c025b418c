"""Stopping a check that is about to reach a server at which, or at a time for which, it was not paced.

A resolver that wakes up answers all waiting checks together, a worker that wakes up sends theirs together,
and a new monitor may redirect anywhere.
"""

import math
import time
from collections import deque
from dataclasses import dataclass

HELD_UP = 0.5  # seconds that a lookup may take, beyond what the whole check usually does
# Seconds that a check may lose in this process before it is sent. An address that catches up then gets the
# checks of 6.8 s within five, at 1.3 times its steady rate, which is less than twice that rate.
MOST_LOST = 1.5
# One such check is no burst. Letting it go on spares its site a request, and a slow name is still checked.
ONE_EVERY = 5.0
# Checks that go on after a slow lookup, and within how many seconds. Hundreds of handshakes at once would
# stall the process, with its other roles.
MOST_TOGETHER, TOGETHER = 32, 0.25


@dataclass(slots=True, eq=False)
class Paced:
    """What was known of a check when it was allowed to start."""

    is_repeatable: bool
    usual_latency: float = 0
    knew_address: bool = True
    knew_landing: bool = True
    claimed_at: float = math.inf  # by time.monotonic(), until its first request is sent


class HeldBack(Exception):
    """The check has no result, and is to be paced anew."""

    def __init__(self, address: str, landing_host: str | None) -> None:
        self.address, self.landing_host = address, landing_host


class BurstGuard:
    def __init__(self) -> None:
        self._excused: dict[str, Paced] = {}  # by address
        self._until = 0.0
        self._went_on_at = deque([-math.inf] * MOST_TOGETHER, maxlen=MOST_TOGETHER)

    def excuses(self, check: Paced, address: str, waited: float) -> bool:
        """`waited` is how long its lookup took."""
        if (now := time.monotonic()) > self._until:
            self._excused, self._until = {}, now + ONE_EVERY
        is_late = waited >= HELD_UP
        if is_late and now < self._went_on_at[0] + TOGETHER:
            return False
        is_excused = self._excused.setdefault(address, check) is check
        if is_late and is_excused:
            self._went_on_at.append(now)
        return is_excused
