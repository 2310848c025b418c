"""Acknowledging incidents, and writing notes on them."""

from collections.abc import Sequence

from urlpulse.store import formats
from urlpulse.store.scripts import script
from urlpulse.store.store import Store

BATCH = 100


async def acknowledge(store: Store, ids: Sequence[str], duration: float, text: str) -> dict[str, str]:
    """For each: acknowledged, unchanged or not_down. A `duration` of 0 lasts until recovery."""
    outcomes: dict[str, str] = {}
    for shard, some in _batches(store, ids):
        await formats.require_format_2(store, shard, "an acknowledgement")
        outcomes |= zip(some, await _acknowledge(store, shard, duration, text, *some), strict=True)
    return outcomes


async def unacknowledge(store: Store, ids: Sequence[str]) -> dict[str, str]:
    """For each: unacknowledged or unchanged."""
    outcomes: dict[str, str] = {}
    for shard, some in _batches(store, ids):
        outcomes |= zip(some, await _unacknowledge(store, shard, 0, *some), strict=True)
    return outcomes


async def having_notes(store: Store, ids: Sequence[str]) -> list[str]:
    """Those with a note or an acknowledgement on any incident."""
    found = []
    for shard, some in _batches(store, ids):
        _, columns = await store.read(shard, ["notes"], some)
        found += [each for each, notes in zip(some, columns["notes"], strict=True) if notes]
    return found


async def expire_acknowledgements(store: Store, shard: int) -> bool:
    """Gives whether there is more to do."""
    return len(await _unacknowledge(store, shard, BATCH)) == BATCH


async def add_note(store: Store, monitor_id: str, started_at: float, text: str) -> str:
    """Gives added, full or missing."""
    (shard,) = store.by_shard([monitor_id])
    await formats.require_format_2(store, shard, "a note")
    return await _add_note(store, shard, monitor_id, started_at, text)


def _batches(store: Store, ids: Sequence[str]) -> list[tuple[int, list[str]]]:
    return [
        (shard, some[start : start + BATCH])
        for shard, some in store.by_shard(ids).items()
        for start in range(0, len(some), BATCH)
    ]


@script(durable=True)
async def _acknowledge(store: Store, shard: int, duration: float, text: str, *ids: str) -> list[str]: ...


@script()
async def _unacknowledge(store: Store, shard: int, expired: int, *ids: str) -> list[str]: ...


@script(durable=True)
async def _add_note(store: Store, shard: int, id: str, start: float, text: str) -> str: ...
