"""`--max-rate` holds for the whole fleet, whichever process was given it."""

from collections.abc import Sequence

from urlpulse.model.address import MAX_RULES, MaxRates
from urlpulse.store.schedule import processes
from urlpulse.store.store import Store

READ_EVERY = 2.0


class FleetMaxRates:
    def __init__(self, store: Store, own: Sequence[str]) -> None:
        self._store, self._own = store, own
        self._texts = set(own)
        self.rules = MaxRates(self._texts)

    async def read(self) -> float:
        running = await processes.running(self._store)
        texts = {*self._own, *(rule for each in running for rule in each.max_rate)}
        if texts != self._texts:
            self._texts, self.rules = texts, MaxRates(sorted(texts)[: 10 * MAX_RULES])
        return READ_EVERY * processes.slowdown(running)
