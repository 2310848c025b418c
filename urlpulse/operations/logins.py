"""Logging out, so that no copy of the cookie works on any web process."""

import asyncio

from urlpulse.model.errors import StoreUnavailable
from urlpulse.runtime.process import Process
from urlpulse.store import logins
from urlpulse.store.logins import Login

__all__ = ["Login", "Logouts"]

MAX_WAITING = 100


class Logouts:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._waiting: dict[Login, asyncio.Task[None]] = {}  # for Redis to come back

    async def end(self, login: Login) -> bool:
        """False if Redis is away. This process then tells it later."""
        try:
            await self._record(login)
        except StoreUnavailable:
            if login not in self._waiting and len(self._waiting) < MAX_WAITING:
                task = asyncio.create_task(self._process.persist(lambda: self._record(login)))
                task.add_done_callback(lambda _: self._waiting.pop(login))
                self._waiting[login] = task
            return False
        return True

    async def has_ended(self, login: Login, *, reading: bool) -> bool:
        """A Cluster that lacks only the shard with the answer must still show what is down."""
        if login in self._waiting:
            return True
        store = await self._process.opened_store().reachable()
        if 0 not in store.away:
            return await logins.has_ended(store, login)
        if reading:
            return False
        raise StoreUnavailable(store.away[0])

    def close(self) -> None:
        for task in self._waiting.values():
            task.cancel()

    async def _record(self, login: Login) -> None:
        await logins.end(self._process.opened_store(), login)
