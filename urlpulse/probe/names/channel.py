"""Lookups through c-ares, which checks share, and the cache of their answers."""

import asyncio
import socket
import time
from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import aiodns
from aiodns import error as ares

MAX_LOOKUPS = 5000  # through one c-ares channel, whose own cache has no limit on size
MAX_CACHED_NAMES = 50_000
MAX_ADDRESSES = 32  # of each family

NO_SUCH_RECORD = (ares.ARES_ENOTFOUND, ares.ARES_ENODATA)

_NO_SORT = 1 << 7  # ARES_AI_NOSORT: sorting would connect a socket to every address, denied or not
_SHORTEST_TTL = 0.5  # for /etc/hosts, which has none; below the shortest interval
_LONGEST_TTL = 3600
_FAMILIES = {None: socket.AF_UNSPEC, 4: socket.AF_INET, 6: socket.AF_INET6}

Question = tuple[str, int | None]  # a name and an IP version
Answer = tuple[str, ...] | int  # addresses, or an error code of c-ares
Cache = OrderedDict[Question, tuple[float, tuple[str, ...]]]  # when they expire, and the addresses


class Lookup:
    answer: Answer = ares.ARES_ETIMEOUT  # also while there is none yet

    def __init__(self, done: asyncio.Future[Any]) -> None:
        self.done = done

    async def wait(self, seconds: float | None = None) -> Answer:
        await asyncio.wait([self.done], timeout=seconds)
        return self.answer


class Channel:
    """It takes a new c-ares channel after `lifetime` seconds."""

    def __init__(self, servers: Sequence[str], cache: Cache, *, timeout: float, tries: int, lifetime: float):
        self._open = partial(aiodns.DNSResolver, servers, timeout=timeout, tries=tries)
        self._cache, self._lifetime = cache, lifetime
        self._current: aiodns.DNSResolver | None = None
        self._lookups, self._retires_at = 0, 0.0
        self._running: dict[Question, Lookup] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def start(self, host: str, version: int | None) -> Lookup:
        """Looks in /etc/hosts first, and tries the search domains unless `host` ends in a dot."""
        if lookup := self._running.get((host, version)):
            return lookup
        if self._current is None or self._lookups >= MAX_LOOKUPS or time.monotonic() > self._retires_at:
            self._retire()
            self._current, self._lookups, self._retires_at = (
                self._open(),
                0,
                time.monotonic() + self._lifetime,
            )
        self._lookups += 1
        name = "localhost" if host == "localhost." else host
        done = self._current.getaddrinfo(name, _FAMILIES[version], type=socket.SOCK_STREAM, flags=_NO_SORT)
        done.add_done_callback(partial(self._finish, (host, version)))
        return self._running.setdefault((host, version), Lookup(done))

    async def close(self) -> None:
        for lookup in self._running.values():
            lookup.done.cancel()
        self._retire()
        await asyncio.gather(*self._closing)

    def _retire(self) -> None:
        async def close_after(running: list[asyncio.Future[Any]], old: aiodns.DNSResolver) -> None:
            await asyncio.gather(*running, return_exceptions=True)
            await old.close()

        if self._current:
            running = [lookup.done for lookup in self._running.values()]
            self._closing.add(closing := asyncio.create_task(close_after(running, self._current)))
            closing.add_done_callback(self._closing.discard)
            self._current = None

    def _finish(self, question: Question, done: asyncio.Future[Any]) -> None:
        lookup = self._running.pop(question)
        if done.cancelled():
            return
        if error := done.exception():
            lookup.answer = int(error.args[0])
            return
        found = done.result()
        addresses = _interleaved([node.addr[0].decode() for node in found.nodes])
        lookup.answer = addresses or int(ares.ARES_ENODATA)
        if addresses:
            now, ttl = time.monotonic(), min(record.ttl for record in (*found.nodes, *found.cnames))
            self._cache[question] = (now + min(max(ttl, _SHORTEST_TTL), _LONGEST_TTL), addresses)
            self._cache.move_to_end(question)
            # Those that have expired go too, or a changing list would leave its old names here.
            while len(self._cache) > MAX_CACHED_NAMES or next(iter(self._cache.values()))[0] < now:
                self._cache.popitem(last=False)


def _interleaved(addresses: list[str]) -> tuple[str, ...]:
    """The families alternate, so that a dead one costs a single delay. IPv4 leads: more workers have it."""
    four = [address for address in dict.fromkeys(addresses) if ":" not in address][:MAX_ADDRESSES]
    six = [address for address in dict.fromkeys(addresses) if ":" in address][:MAX_ADDRESSES]
    return tuple(address for pair in zip_longest(four, six) for address in pair if address)
