"""Control queries, which tell a name that fails from a resolver that fails.

Each asks for a name made up at random, which no cache holds: only a working resolver can say that it does
not exist. It is under .com; or, for a resolver that does not know the internet, beside the name that failed.
"""

import asyncio
import math
import secrets
import time
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from aiodns import error as ares

from urlpulse.model.times import HOUR
from urlpulse.probe.names.channel import NO_SUCH_RECORD, Cache, Channel
from urlpulse.probe.names.system import System

MAX_ZONES = 256
FIRST_WAIT = 1.0  # for an answer, before the query is sent once more

# Unlike the root's, its denials cover no other names, so a resolver cannot infer one from its cache.
_INTERNET = "com"
_SPACING = 0.5  # between the queries in one zone
_MAX_NEARBY, _NEARBY_WINDOW = 15, 5  # queries in all other zones, and in how many seconds
_REMEMBERED = HOUR
_LONGEST_RETRY = 5  # for so long after an outage, a question may stay lost or a failure stay cached
_LATELY = 30


@dataclass(slots=True)
class _Zone:
    query: asyncio.Task[None] | None = None
    asked_at: float = -math.inf
    ended_at: float = -math.inf
    answered_at: float = -math.inf
    failed_at: float = -math.inf
    error: int | None = None  # of the last query that ended
    took: float = 0

    def has_lately_answered(self, by: float) -> bool:
        return self.answered_at > by - _REMEMBERED

    def has_recovered(self, by: float) -> bool:
        return by > self.failed_at + _LONGEST_RETRY


class ControlQueries:
    def __init__(self, servers: Sequence[str], system: System) -> None:
        self._system = system
        self._channel = Channel(servers, Cache(), timeout=FIRST_WAIT, tries=2, lifetime=2)
        self._internet = _Zone()
        self._zones: OrderedDict[str, _Zone] = OrderedDict()
        self._nearby_at = deque([-math.inf], maxlen=_MAX_NEARBY)
        self._seen_at: dict[int, float] = {}  # by error code

    def note(self, error: int) -> None:
        """A monitored name met this error."""
        self._seen_at[error] = time.monotonic()

    def start(self, host: str) -> set[asyncio.Task[None]]:
        """The queries that speak for `host`. All the checks that ask meanwhile share them."""
        queries = set()
        for name, zone in self._zones_of(host).items():
            if (zone.query is None or zone.query.done()) and (zone is self._internet or self._has_room()):
                zone.query = asyncio.create_task(self._ask(name, zone))
            if zone.query and not zone.query.done():
                queries.add(zone.query)
        return queries

    async def run(self, host: str, since: float) -> None:
        """Until one has been answered, or all have failed."""
        queries = set() if self._answered(host, since) else self.start(host)
        while queries and not self._answered(host, since):
            _, queries = await asyncio.wait(queries, return_when=asyncio.FIRST_COMPLETED)

    async def reach_internet(self) -> bool:
        """Whether the resolver does now."""
        zone, since = self._internet, time.monotonic()
        if zone.query is None or zone.query.done():
            zone.query = asyncio.create_task(self._ask(_INTERNET, zone))
        await asyncio.wait([zone.query], timeout=2)
        return zone.answered_at >= since

    def delay(self, host: str, since: float) -> float | None:
        """How long the resolver has taken to answer since then. None if it has not been asked."""
        zones = self._zones_of(host).values()
        if answered := [zone for zone in zones if zone.ended_at >= since and zone.error is None]:
            # A prompt answer after an outage says nothing of the questions that were lost in it.
            return min(zone.took if zone.has_recovered(by=since) else math.inf for zone in answered)
        if any(zone.asked_at > zone.ended_at for zone in zones):
            return math.inf
        failed = [zone for zone in zones if zone.ended_at >= since]
        if any(zone.has_lately_answered(by=since) for zone in failed):
            return math.inf  # an outage, not a resolver for internal names that refuses all others
        return max((zone.took for zone in failed), default=None)

    def show_it_works(self, host: str, since: float, error: int) -> bool:
        """Whether a lookup that began then, and met this error, was asked of a working resolver."""
        zones = list(self._zones_of(host).values())
        if any(zone.answered_at >= since and zone.has_recovered(by=since) for zone in zones):
            return True
        if any(zone.has_lately_answered(by=since) for zone in zones):
            return False
        # A resolver for internal names may refuse or ignore all others. One that is out of order does so
        # to monitored names too: dnsmasq, for one, refuses everything once 150 questions are unanswered.
        errors = {zone.error if zone.ended_at >= since else None for zone in zones[:2]}
        if errors == {ares.ARES_EREFUSED} and error == ares.ARES_ESERVFAIL:
            return True
        policy = {ares.ARES_ETIMEOUT: ares.ARES_EREFUSED, ares.ARES_ESERVFAIL: ares.ARES_ETIMEOUT}.get(error)
        return bool(policy and errors == {policy} and self._seen_at.get(policy, -math.inf) < since - _LATELY)

    async def close(self) -> None:
        queries = [zone.query for zone in (self._internet, *self._zones.values()) if zone.query]
        for query in queries:
            query.cancel()
        await asyncio.gather(*queries, return_exceptions=True)
        await self._channel.close()

    def _answered(self, host: str, since: float) -> bool:
        return any(zone.answered_at >= since for zone in self._zones_of(host).values())

    def _zones_of(self, host: str) -> dict[str, _Zone]:
        """The widest that has lately answered. If none has, all: .com, the top-level domain, and so on."""
        name = host if "." in host else self._system.names(host)[0]
        parent = name.rstrip(".").split(".")[1:]
        zones = {}
        for each in filter(None, (_INTERNET, *map(".".join, (parent[-1:], parent[-2:], parent)))):
            zones[each] = zone = self._internet if each == _INTERNET else self._zone(each)
            if zone.has_lately_answered(by=time.monotonic()):
                return {each: zone}
        return zones

    def _zone(self, name: str) -> _Zone:
        zone = self._zones.setdefault(name, _Zone())
        self._zones.move_to_end(name)
        if len(self._zones) > MAX_ZONES and (query := self._zones.popitem(last=False)[1].query):
            query.cancel()
        return zone

    def _has_room(self) -> bool:
        now = time.monotonic()
        if len(self._nearby_at) == _MAX_NEARBY and self._nearby_at[0] > now - _NEARBY_WINDOW:
            return False
        self._nearby_at.append(now)
        return True

    async def _ask(self, name: str, zone: _Zone) -> None:
        await asyncio.sleep(max(zone.asked_at + _SPACING - time.monotonic(), 0))
        zone.asked_at = time.monotonic()
        answer = await self._channel.start(f"urlpulse-{secrets.token_hex(8)}.{name}.", 4).wait()
        zone.error = answer if isinstance(answer, int) and answer not in NO_SUCH_RECORD else None
        zone.ended_at = time.monotonic()
        zone.took = zone.ended_at - zone.asked_at
        if zone.error is None:
            zone.answered_at = zone.ended_at
        else:
            zone.failed_at = zone.ended_at
