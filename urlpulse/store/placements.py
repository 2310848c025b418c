"""Which locations the monitors name."""

from collections import Counter
from typing import Any

from urlpulse.store.scripts import script
from urlpulse.store.store import Store

MOST_COUNTED = 2000  # monitors with `locations` or `every_location`: a few milliseconds of Redis's time


async def count_by_location(store: Store) -> Counter[str] | None:
    """None if there are too many to count while a page waits, or if a shard is away."""
    if store.away:
        return None
    counts = Counter[str]()
    for shard in store.shards:
        rows = await _count_placed(store, shard, MOST_COUNTED // len(store.shards))
        if rows is None:
            return None
        counts.update({name.decode(errors="replace"): count for name, count in rows})
    return counts


@script()
async def _count_placed(store: Store, shard: int, limit: int) -> Any: ...
