"""Changing monitors. Operations and sources all come through `change`."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from urlpulse.model.definition import BY_HAND, Definition, Outcome
from urlpulse.model.maintenance import Calendar
from urlpulse.model.trash import named_again, new_removal
from urlpulse.rules import edits, incidents
from urlpulse.store import layout
from urlpulse.store.alerting import maintenance
from urlpulse.store.audit import recording
from urlpulse.store.catalog.removed import decode_removed, encode_removed
from urlpulse.store.encoding.records import decode_definition, encode_record, options_digest
from urlpulse.store.redis.commands import Command
from urlpulse.store.search import index
from urlpulse.store.store import Store, text_pairs
from urlpulse.store.updates import commit
from urlpulse.store.updates.writes import Write

MOST_AT_ONCE = 500  # more than this, changed together, start at their phase

# From a monitor's definition to its next one; None stands for no monitor. It may be called again.
Change = Callable[[Definition | None], Definition | None]


class _How(NamedTuple):
    at_once: bool
    source: str | None
    check_now: bool
    removal: str
    purge: bool
    calendar: Calendar
    swept: set[str]  # corrupt monitors whose entries have been searched out of the index


async def change(
    store: Store,
    changes: Mapping[str, Change],
    *,
    at_once: bool | None = None,
    source: str | None = None,
    dry_run: bool = False,
    check_now: bool = False,
    removal: str = "",
    purge: bool = False,
) -> list[Outcome]:
    """Apply each id's change atomically. A monitor that is checked as before is not disturbed.

    On behalf of a `source`, its membership is always set right. Of what has not changed, `check_now` moves
    the next check. What is removed goes to the trash as a part of `removal`, unless it is to be purged.
    """
    if dry_run:
        records = {each: record async for each, _, record in store.rows(changes, "monitors")}
        return [
            _decide(each, records[each], decode_definition(each, records[each]), changes[each], source)
            for each in changes
        ]
    at_once = len(changes) <= MOST_AT_ONCE if at_once is None else at_once
    removal = removal or new_removal()
    outcomes: dict[str, Outcome] = {}
    calendars: dict[int, Calendar] = {}
    for shard, some in store.batches(changes, commit.BATCH):
        if shard not in calendars:
            calendars[shard] = await maintenance.read_calendar(store, shard)
        how = _How(at_once, source, check_now, removal, purge, calendars[shard], set())
        while some:
            jobs = [commit.Job(each, partial(_apply, how, changes[each])) for each in some]
            done = [*filter(None, await commit.apply(store, shard, jobs, durable=True))]
            outcomes |= {outcome.id: outcome for outcome in done}
            some = [each for each in some if outcomes[each].corrupt and each not in how.swept]
            await recording.note_outcomes((each for each in done if each.id not in some), removal)
            await index.forget(store, shard, set(some))
            how.swept.update(some)
    return [outcomes[each] for each in changes]


async def remove(
    store: Store, ids: Iterable[str], *, removal: str = "", purge: bool = False, dry_run: bool = False
) -> list[Outcome]:
    """One that a source still names comes back with its next sync."""
    return await change(store, dict.fromkeys(ids, _removed), removal=removal, purge=purge, dry_run=dry_run)


async def check_now(store: Store, ids: Iterable[str]) -> list[Outcome]:
    """Bring the next check forward to now. This also rebuilds a state that is corrupt."""
    return await change(store, dict.fromkeys(ids, lambda old: old), check_now=True)


async def definitions(store: Store, ids: Iterable[str]) -> dict[str, Definition]:
    """Of those that exist and can be read."""
    rows = store.rows(ids, "monitors")
    return {each: found async for each, _, record in rows if (found := decode_definition(each, record))}


async def members(store: Store, source: str) -> AsyncIterator[dict[str, str]]:
    """Batches of the ids that a source names, each with the `options_digest` of what it asks for."""
    for keys in store.keys:
        cursor = b""
        while cursor != b"0":
            cursor, flat = await store.connection.call(
                "HSCAN", keys.source(source), cursor or 0, "COUNT", 2000
            )
            yield text_pairs(flat)


def _removed(definition: Definition | None) -> None:
    return None


def _decide(
    monitor_id: str, record: bytes | None, before: Definition | None, apply: Change, source: str | None
) -> Outcome:
    after = apply(before)
    if before and after:
        after = after.with_token(before.token)
    # A corrupt record can be replaced or removed. To an edit or a pause it is as good as missing.
    corrupt = record is not None and before is None and bool(after or source or apply is _removed)
    return Outcome(monitor_id, before, after, corrupt)


def _apply(how: _How, apply: Change, write: Write) -> Outcome:
    own, update, keys, before = write.stored.id, write.update, write.keys, write.definition
    outcome = _decide(own, write.record, before, apply, how.source)
    if outcome.after and (continued := _continued(write, outcome.after, how.source)) is not outcome.after:
        outcome = outcome._replace(after=continued)
    after, is_orphan = outcome.after, write.record is None and outcome.after is None
    is_asked = before != after or outcome.corrupt or how.source or (how.check_now and (after or is_orphan))
    if not is_asked or (outcome.corrupt and own not in how.swept):
        return outcome

    write.commands += _memberships(write, outcome, how.source)
    write.when_full = after is None
    if write.record is not None or is_orphan:
        write.commands.append(("SREM", keys.corrupt, own))
    if is_orphan:
        update.due[own] = None
        return outcome
    if write.has_lost_state:
        incidents.end_incident(update, update.now, by="lost")
    old = update.monitor if before else None
    new = after and after.monitor(own)
    if old and how.calendar.windows and not (new and old.is_checked_like(new)):
        now = update.now / 1000
        if span := how.calendar.touching(old, now, now, look_back=old.usual_gap(now)):
            edits.skip_maintenance(update, (round(span[0] * 1000), round(span[1] * 1000)))
    if after and new:
        if write.stored.state and write.record is None:
            write.commands += write.leaving_trash()
        update.monitor, write.record = new, encode_record(new, after)
        edits.edit(update, old, at_once=how.at_once, check_now=how.check_now)
        return outcome
    edits.remove(update)
    write.record = None
    write.commands += [("DEL", keys.last_removal), ("ZADD", keys.last_removal, update.now, how.removal)]
    if how.purge:
        write.forget()
        return outcome
    write.commands.append(("ZADD", keys.retired, update.now + layout.RETIRED_MS, own))
    if old and before:
        write.commands.append(
            ("HSET", keys.removed, own, encode_removed(old, before, how.removal, how.source))
        )
    return outcome


def _continued(write: Write, new: Definition, source: str | None) -> Definition:
    """With what outlives a change, or a removal."""
    if before := write.definition:
        return replace(new, restored=new.origins == before.origins) if before.restored else new
    token = write.update.wait and write.update.wait.token
    trashed = decode_removed(write.stored.id, write.stored.removed, 0) if write.stored.removed else None
    if trashed and (old := trashed.definition):
        if source:
            new = named_again(write.stored.id, old, source, new)
        token = old.token if source or trashed.source else None  # `remove` and then `add` revokes it
    return new.with_token(token)


def _memberships(write: Write, outcome: Outcome, source: str | None) -> Iterator[Command]:
    old = outcome.before.origins if outcome.before else {}
    new = outcome.after.origins if outcome.after else {}
    for name in {*old, *new, source or BY_HAND} - {BY_HAND}:
        if name not in new:
            yield "HDEL", write.keys.source(name), outcome.id
        elif name == source or old.get(name) != new[name]:
            yield "HSET", write.keys.source(name), outcome.id, options_digest(new[name])
