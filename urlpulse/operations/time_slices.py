"""Long work in short time slices, because checks may share the event loop."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

from urlpulse.model.view import MonitorView
from urlpulse.store.catalog import views
from urlpulse.store.store import Store

TIME_SLICE = 0.002  # seconds
IDLE_PASS = 0.0002  # a pass of the event loop that is over so soon had nothing to do
WAIT_PER_WORK = 4  # at most, so that a page is still served while checks could use the whole core
SLOW_FOR = 1.0
# As many as are decoded in about one slice, with and without their past.
READ_AT_ONCE_WITH_PAST, READ_AT_ONCE = 10, 100

Item = TypeVar("Item")


@dataclass(slots=True)
class _Turns:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    resumed_at: float = 0
    slow_until: float = 0


@lru_cache(maxsize=1)
def _turns_on(loop: asyncio.AbstractEventLoop) -> _Turns:
    return _Turns()


def slow_down() -> None:
    """Checks are short of CPU, so for a while long work leaves them most of it."""
    _turns_on(asyncio.get_running_loop()).slow_until = time.perf_counter() + SLOW_FOR


async def give_way() -> None:
    """Until the loop has nothing else to do. Requests take turns, so many delay a check no more than one."""
    turns = _turns_on(asyncio.get_running_loop())
    async with turns.lock:
        now = time.perf_counter()
        until = now + WAIT_PER_WORK * min(now - turns.resumed_at, 5 * TIME_SLICE)
        while True:
            await asyncio.sleep(until - now if now < turns.slow_until else 0)
            before, now = now, time.perf_counter()
            if now - before < IDLE_PASS or now >= until:
                break
        turns.resumed_at = now


async def in_slices(items: Iterable[Item]) -> AsyncIterator[Item]:
    """The time that counts is that of making the items and of using them."""
    began = time.perf_counter()
    for item in items:
        yield item
        if time.perf_counter() - began >= TIME_SLICE:
            await give_way()
            began = time.perf_counter()


async def read_in_slices(store: Store, ids: Sequence[str], **parts: bool) -> AsyncIterator[MonitorView]:
    """`parts` are those of `views.read`."""
    step = READ_AT_ONCE_WITH_PAST if parts else READ_AT_ONCE
    for at in range(0, len(ids), step):
        if at:
            await give_way()
        async for view in in_slices(await views.read(store, ids[at : at + step], **parts)):
            yield view


async def read_ahead(store: Store, pages: AsyncIterator[list[str]]) -> AsyncIterator[MonitorView]:
    """For a whole list: Redis reads the next few while these are used."""

    async def batches() -> AsyncIterator[list[MonitorView]]:
        async for ids in pages:
            for at in range(0, len(ids), READ_AT_ONCE):
                yield await views.read(store, ids[at : at + READ_AT_ONCE])

    reader = batches()
    coming = asyncio.ensure_future(anext(reader, None))
    try:
        while (batch := await coming) is not None:
            await give_way()
            coming = asyncio.ensure_future(anext(reader, None))
            await asyncio.sleep(0)  # so that it is asked for
            async for view in in_slices(batch):
                yield view
    finally:
        coming.cancel()
