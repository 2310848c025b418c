"""The chores that keep the store within its bounds. Any number of clocks may do them."""

from typing import NamedTuple

from urlpulse.store.store import Store

BATCH = 100


class Tidied(NamedTuple):
    more: bool
    corrupt_ids: list[str]


async def tidy(store: Store, shard: int) -> Tidied:
    more, corrupt = await store.run("tidy", shard, BATCH)
    more |= await store.run("rewind", shard, 5 * BATCH)
    return Tidied(bool(more), [each.decode(errors="replace") for each in corrupt])
