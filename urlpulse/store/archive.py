"""Monitors with their past, out of one store and into another."""

import base64
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from urlpulse.model.definition import Definition
from urlpulse.model.errors import BadInput
from urlpulse.model.result import MAX_EVIDENCE_BYTES
from urlpulse.model.text import is_printable
from urlpulse.store import layout
from urlpulse.store.records import CorruptRecord, decode_record
from urlpulse.store.store import FORMAT, Store

BATCH = 100
_RESTORE_WEIGHT = 1500  # results and incidents in one call: a few milliseconds
_MOST_INCIDENTS = 200
_INCIDENT = re.compile(r"[0-9]{1,13}\t[0-9]{1,13}\t[01]\t[a-z]+\t([^\n]{0,2000})")


class Archived(NamedTuple):
    id: str
    definition: Definition | None  # None: its record is corrupt
    past: dict[str, Any] | None  # JSON values; the packed parts are as `layout` reads them, in Base64


class Past(NamedTuple):
    """As lua/restore.lua takes it."""

    exported_at: int
    live: bytes
    history: bytes
    incidents: str
    failure: bytes
    reporters: bytes


async def read(store: Store, ids: Sequence[str], *, past: bool) -> list[Archived]:
    """Those that exist, in the order asked for."""
    hashes = "monitors live history incidents failures" if past else "monitors"
    found = {}
    for shard, shard_ids in store.by_shard(ids).items():
        reporters: dict[int, str] = {}
        for start in range(0, len(shard_ids), BATCH):
            some = shard_ids[start : start + BATCH]
            now_ms, *columns = await store.run("read", shard, hashes, *some)
            for each, record, *parts in zip(some, *columns, strict=True):
                if record is None:
                    continue
                try:
                    definition = decode_record(each, record)[1]
                except CorruptRecord:
                    definition = None
                packed = await _pack(store, shard, reporters, now_ms, parts) if parts else None
                found[each] = Archived(each, definition, packed)
    return [found[each] for each in ids if each in found]


async def _pack(
    store: Store, shard: int, known: dict[int, str], now_ms: int, parts: list[Any]
) -> dict[str, Any] | None:
    data, history, incidents, failure = parts
    live = layout.decode_live(data)
    if live is None or not (live.recent or history or incidents):
        return None
    # A reporter's number means nothing in another store, so results name theirs by its place in a list.
    entries = list(layout.RECENT.iter_unpack(live.recent))
    numbers = list(dict.fromkeys(entry[3] for entry in entries))
    if unknown := [number for number in numbers if number not in known]:
        _, names = await store.run("read", shard, "reporters", *unknown)
        known |= {n: (name or b"\n").decode(errors="replace") for n, name in zip(unknown, names, strict=True)}
    recent = b"".join(layout.RECENT.pack(*entry[:3], numbers.index(entry[3]) + 1) for entry in entries)
    head = data[: len(data) - len(live.recent) - len(live.last)]
    return {
        "format": FORMAT,
        "exported_at": now_ms,
        "live": base64.b64encode(head + recent + live.last).decode(),
        "buckets": base64.b64encode(history or b"").decode(),
        "incidents": incidents.decode(errors="replace").split("\n") if incidents else [],
        "last_failure": orjson.loads(failure) if layout.decode_failure(failure) else None,
        "reporters": [known[number] for number in numbers],
    }


def unpack_past(packed: Mapping[str, Any]) -> Past:
    """Checked closely, since the scripts trust what is stored."""
    if packed.get("format") != FORMAT:
        raise BadInput("its history is in a format that this URLPulse does not read")
    try:
        data, history = (base64.b64decode(packed[key], validate=True) for key in ("live", "buckets"))
        failure = orjson.dumps(packed["last_failure"]) if packed["last_failure"] else b""
        exported_at, incidents, reporters = (
            int(packed["exported_at"]),
            packed["incidents"],
            packed["reporters"],
        )
        sound = (
            _is_sound(layout.decode_live(data), exported_at)
            and len(history) in (0, layout.HISTORY_SIZE)
            and len(incidents) <= _MOST_INCIDENTS
            and all((found := _INCIDENT.fullmatch(line)) and is_printable(found[1]) for line in incidents)
            and (not failure or (len(failure) < 4 * MAX_EVIDENCE_BYTES and layout.decode_failure(failure)))
            and isinstance(reporters, list)
            and all(len(name) < 400 and is_printable("".join(name.split("\n", 1))) for name in reporters)
            and all("\n" in name for name in reporters)
        )
        if sound:
            return Past(exported_at, data, history, "\n".join(incidents), failure, orjson.dumps(reporters))
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise BadInput("its history is damaged")


def _is_sound(live: layout.Live | None, exported_at: int) -> bool:
    if live is None or not 0 < exported_at < 2**42:
        return False
    moments = (live.since, live.verdict_at, live.settled, live.streak_at, live.alert)
    return (
        all(0 <= moment <= exported_at + 3_600_000 for moment in moments)
        # Counting from a moment long before the last verdict would keep Redis busy for each day between.
        and (not live.flags & layout.COVERING or live.verdict_at - live.settled < 400 * 86_400_000)
        and math.isfinite(live.mean)
        and live.lane <= 2
        and live.recent_count <= 32
        and len(live.last) < 8192
    )


async def restore(store: Store, pasts: Mapping[str, Past]) -> list[str]:
    """Gives the ids of those that kept a past of their own instead."""
    left = []
    for shard, ids in store.by_shard(pasts).items():
        for some in _batches(ids, pasts):
            arguments = [part for each in some for part in (each, *pasts[each])]
            left += [each.decode() for each in await store.run("restore", shard, *arguments, durable=True)]
    return left


def _batches(ids: list[str], pasts: Mapping[str, Past]) -> Iterable[list[str]]:
    batch, weight = [], 0
    for each in ids:
        batch.append(each)
        weight += 32 + pasts[each].incidents.count("\n")
        if weight > _RESTORE_WEIGHT:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch
