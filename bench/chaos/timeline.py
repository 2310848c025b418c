"""When each fault was really on. A rule asks it for the times in which the product is excused."""

import math
import time
from bisect import bisect_left
from dataclasses import dataclass

REDIS_AWAY = ("kill Redis", "stop Redis")
REDIS_TROUBLE = (*REDIS_AWAY, "drop connections")
RECONNECTING = 3  # a process waits up to 2 s between its tries
SETTLING = 2  # for a process that is back to take up its work


@dataclass
class Strike:
    kind: str
    targets: tuple  # of names
    began: float
    ended: float = math.inf

    def __str__(self):
        return f"{self.kind}: {' '.join(self.targets)}".rstrip(": ")


class Spans:
    def __init__(self, spans=()):
        self._spans = []
        for began, ended in sorted(spans):
            if self._spans and began <= self._spans[-1][1]:
                began, earlier_end = self._spans.pop()
                ended = max(ended, earlier_end)
            self._spans.append((began, ended))

    def __or__(self, other):
        return Spans(self._spans + other._spans)

    def _within(self, since, until):
        for place in range(bisect_left(self._spans, since, key=lambda span: span[1]), len(self._spans)):
            if self._spans[place][0] > until:
                return
            yield self._spans[place]

    def touch(self, since, until):
        return any(self._within(since, until))

    def clear_time(self, since, until):
        """The seconds between these moments that lie in no span."""
        return until - since - sum(min(b, until) - max(a, since) for a, b in self._within(since, until))

    @property
    def end(self):
        return self._spans[-1][1] if self._spans else 0


class Timeline:
    def __init__(self):
        self.strikes = []

    def begin(self, kind, targets):
        self.strikes.append(strike := Strike(kind, targets, time.time()))
        return strike

    def spans(self, *, kinds=None, on=None, tail=0.0, longest=math.inf):
        """Of these kinds of fault, or of those on these targets. Each counts for `tail` seconds more."""
        return Spans(
            (each.began, min(each.ended + tail, each.began + longest))
            for each in self.strikes.copy()
            if (kinds is None or each.kind in kinds) and (on is None or set(on) & set(each.targets))
        )

    def without_redis(self, more=0.0):
        return self.spans(kinds=REDIS_TROUBLE, tail=RECONNECTING + more)
