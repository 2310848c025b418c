"""`sync`: make a source equal to its list, unless the list looks wrong."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace

from urlpulse.lists import files
from urlpulse.lists.address import ListAddress, check_source_name
from urlpulse.lists.entries import Entry, Notes
from urlpulse.lists.listing import Listing
from urlpulse.model.definition import Definition
from urlpulse.model.errors import BadInput, NotFound, Refused, StoreUnavailable
from urlpulse.model.source import LIST_PARTIAL, MANY_REMOVED, describe_removal
from urlpulse.model.text import counted, printable
from urlpulse.settings import Settings
from urlpulse.sources.change import (
    ListChange,
    Progress,
    RowChange,
    apply_rows,
    no_progress,
    refuse_skipped,
    two_at_a_time,
)
from urlpulse.sources.cycles import check_parents
from urlpulse.sources.host_rates import HostRates
from urlpulse.sources.loading import ListRequest, load, source_defaults
from urlpulse.sources.windows import sync_windows
from urlpulse.store.catalog import identity, monitors, sources
from urlpulse.store.encoding.records import options_digest
from urlpulse.store.locks import Lock
from urlpulse.store.store import Store

ALWAYS_REMOVABLE = 10
_BATCH = 1000
_NEW = Definition()

log = logging.getLogger(__name__)


async def sync_list(
    store: Store,
    settings: Settings,
    name: str,
    request: ListRequest,
    *,
    dry_run: bool = False,
    force: bool = False,
    strict: bool = False,
    progress: Progress = no_progress,
) -> ListChange:
    """A refusal becomes the source's trouble, so that a sync which fails in a nightly job is noticed."""
    check_source_name(name)
    request = replace(request, defaults={**source_defaults(settings), **request.defaults})
    given = request.list
    path = given.target if isinstance(given, ListAddress) and not given.is_url else None
    # Asked before reading: a writer that finishes afterwards has left us only the start.
    has_writer = path is not None and await asyncio.to_thread(files.is_being_written, path)
    try:
        with await load(request, settings, progress) as listing:
            sync = Sync(store, name, listing, None if force else settings.max_remove, progress)
            sync.has_writer = has_writer
            if strict and listing.notes.partial:
                raise BadInput(f"nothing was changed, since the list is partial: {listing.notes.partial}")
            if strict:
                refuse_skipped(listing.notes)
                refuse_skipped((await sync.run(dry_run=True)).notes)
            return await sync.run(dry_run=dry_run)
    except (BadInput, Refused) as error:
        with suppress(StoreUnavailable):
            if not dry_run and await sources.read_source(store, name):
                await sources.record_trouble(store, name, str(error), code=error.code)
        raise


async def remove_source(store: Store, name: str, *, progress: Progress = no_progress) -> ListChange:
    """Monitors that nothing else asks for go with it."""
    check_source_name(name)
    change = ListChange()
    async with _sync_lock(store, name) as lock:
        total = await sources.count_members(store, name)
        if not total and not await sources.read_source(store, name):
            raise NotFound(f"there is no source '{printable(name, 100)}'")
        async for members in monitors.members(store, name):
            await _drop(lock.store, name, list(members), change)
            progress("Removing", change.counts["removed"] + change.counts["released"], total)
        if left := change.notes.skipped_count:
            why = change.notes.skipped[0]["why"]
            raise Refused(f"the source stays, with {counted(left, 'monitor')}: without it, {why}")
        await sync_windows(lock.store, name, [], change)
        await lock.confirm()
        await sources.forget(store, name)
    return change


class Unfinished(Refused):
    """The list is still being written."""


@dataclass(slots=True)
class Sync:
    store: Store
    name: str
    listing: Listing
    max_remove: float | None  # a share of the source's monitors; None also overrules the other guards
    progress: Progress = no_progress
    by: str = ""  # the follower; empty for a command
    has_writer: bool = False
    removable: frozenset[str] | None = (
        None  # if given, other monitors that the list lacks are spared this time
    )
    spared: frozenset[str] = frozenset()  # set by `run`
    _meant: dict[str, str] = field(default_factory=dict)

    async def run(self, *, dry_run: bool = False) -> ListChange:
        change = ListChange(deepcopy(self.listing.notes), dry_run)
        if dry_run:
            await self._sync(change)
        else:
            async with _sync_lock(self.store, self.name) as lock:
                await self._sync(change, lock)
                await self._record(lock.store, change.notes)
        return change

    async def _record(self, store: Store, notes: Notes) -> None:
        listing, first = self.listing, "{where}: {why}".format(**notes.skipped[0]) if notes.skipped else ""
        await sources.record_sync(store, self.name, listing.digest, listing.place, notes.skipped_count, first)
        if trouble := self.trouble:
            await sources.record_trouble(store, self.name, str(trouble), code=trouble.code, by=self.by)
        else:
            await sources.record_success(store, self.name, by=self.by)

    @property
    def trouble(self) -> Refused | None:
        """What stays wrong although the list is applied."""
        why = self.listing.notes.partial
        return (
            Refused(f"the list is partial, so nothing is removed: {why}", code=LIST_PARTIAL) if why else None
        )

    async def _sync(self, change: ListChange, lock: Lock | None = None) -> None:
        """Only a dry run has no lock."""
        members = change.members = await sources.count_members(self.store, self.name)
        self._meant = await identity.meant_ids(self.store, self.listing.ids, self.name)
        differing, named = await self._compare(change, members)
        lacking = await self._lacking() if named < members and not self.listing.notes.partial else []
        if self.removable is not None:
            self.spared = frozenset(lacking) - self.removable
            lacking = [each for each in lacking if each in self.removable]
        await check_parents(
            self.store,
            self.listing,
            self._meant,
            lambda entry: _row(self.name, entry).change,
            dict.fromkeys(lacking, lambda old: old and old.dropped_by(self.name)),
            change.notes,
        )
        try:
            await self._guard(lacking, members)
        except Refused as refusal:
            if lock:
                await lock.confirm()  # or the refusal may rest on what another sync has stored
                raise
            change.refusal = str(refusal)
        if lock:
            await lock.confirm()
            await sources.register(self.store, self.name)
        await sync_windows(lock.store if lock else self.store, self.name, self.listing.notes.windows, change)
        await self._apply(lock.store if lock else self.store, change, differing, lacking)

    async def _compare(self, change: ListChange, members: int) -> tuple[list[bytes], int]:
        """For each batch, which entries differ from what is stored; and how many members the list names."""
        differing, named, done = [], 0, 0
        corrupt, rates = await sources.corrupt_ids(self.store), HostRates()
        async for batch in self.listing.batches(self._meant):
            ids = [entry.id for entry in batch] if members else []
            stored = await sources.member_digests(self.store, self.name, ids)
            named += len(stored)
            for each in stored.keys() & corrupt:
                del stored[each]
            flags = bytes(
                options is not None and (each not in stored or stored[each] != options_digest(options))
                for each, _, options, *_ in batch
            )
            differing.append(flags)
            change.counts["unchanged"] += sum(entry.options is not None for entry in batch) - sum(flags)
            for entry in batch:
                if entry.options:
                    rates.count(entry.options)
            done += len(batch)
            self.progress("Comparing", done, self.listing.notes.entries)
        rates.warn(change.notes)
        return differing, named

    async def _lacking(self) -> list[str]:
        # In 256 parts, because growing or freeing one set of a million holds up the running checks.
        listed: list[set[str]] = [set() for _ in range(256)]
        async for batch in self.listing.batches(self._meant):
            for entry in batch:
                listed[hash(entry.id) >> 40 & 255].add(entry.id)
        lacking: dict[str, None] = {}
        async for members in monitors.members(self.store, self.name):
            lacking |= {each: None for each in members if each not in listed[hash(each) >> 40 & 255]}
        while listed:
            listed.pop()
            await asyncio.sleep(0)
        return list(lacking)

    async def _guard(self, lacking: list[str], members: int) -> None:
        notes = self.listing.notes
        if self.max_remove is None:
            return
        if self.has_writer and (lacking or notes.open_end):
            raise Unfinished("nothing was changed: the list is still being written")
        removal = f"it would remove {len(lacking):,} of the {counted(members, 'monitor')} of {self.name}"
        if 2 * len(lacking) >= members > 0 and await self._is_another_list():
            why = f"{removal}, which came from another path or URL; give each list a name, as in NAME=LIST"
        elif len(lacking) > max(ALWAYS_REMOVABLE, members * self.max_remove + 1e-6):
            why = f"{removal}, more than --max-remove {self.max_remove * 100:g}%"
        elif len(lacking) == members > 0 and notes.not_urls >= notes.entries > 0:
            why = f"half or more of the list's rows hold no URL, as in an error page, and {removal}"
        elif len(lacking) > 1 and notes.open_end and await self._is_cut_off(notes.open_end, lacking):
            why = f"the list ends in the middle of a URL, as if half written, and {removal}"
        else:
            return
        remedy = "if that is meant, use `urlpulse sync --force`, with all the list's usual options"
        raise Refused(f"nothing was changed: {why}; {remedy}")

    async def _is_another_list(self) -> bool:
        """Two customers' lists may have one file name, or URLs that differ only in the query."""
        status = await sources.read_source(self.store, self.name)
        return bool(self.listing.place and status and status.place not in ("", self.listing.place))

    async def _is_cut_off(self, last_line: str, lacking: list[str]) -> bool:
        """Whether the last line, which has no line end, stops partway through a URL that is about to go."""
        end = re.split(r"""[\s,;|"']""", last_line)[-1]
        for start in range(0, len(lacking) if end else 0, _BATCH):
            stored = await monitors.definitions(self.store, lacking[start : start + _BATCH])
            for definition in stored.values():
                url = definition.origins.get(self.name, {}).get("url", "")
                if any(form.startswith(end) and form != end for form in (url, url.partition("://")[2])):
                    return True
        return False

    async def _apply(
        self, store: Store, change: ListChange, differing: list[bytes], lacking: list[str]
    ) -> None:
        to_store = sum(map(sum, differing))
        done, total = 0, to_store + len(lacking)
        step = "Comparing" if change.dry_run else "Storing"

        async def batches() -> AsyncIterator[list[Entry]]:
            flags = iter(differing)
            async for batch in self.listing.batches(self._meant):
                yield [entry for entry, differs in zip(batch, next(flags), strict=True) if differs]

        async def store_batch(batch: list[Entry]) -> None:
            nonlocal done
            rows = {each.id: _row(self.name, each) for each in batch}
            at_once = to_store <= monitors.MOST_AT_ONCE + 1
            for outcome in await apply_rows(store, rows, change, at_once=at_once, source=self.name):
                change.count(outcome)
                if (old := outcome.before) and (new := outcome.after) and not old.sources:
                    change.counts["edited"] += old.edits != new.edits
            done += len(batch)
            self.progress(step, done, total)

        if to_store:
            await two_at_a_time(batches(), store_batch)
        if edited := change.counts["edited"]:
            why = "what differs from the list stays as edits, which `urlpulse edit --reset` drops"
            change.notes.warn(f"{counted(edited, 'monitor')} added by hand", why)
        if len(lacking) > MANY_REMOVED and not change.dry_run:
            await self._announce_removal(store, lacking, change.removal)
        # Last, so that an interrupted sync leaves too many monitors and never too few.
        for start in range(0, len(lacking), _BATCH):
            await _drop(store, self.name, lacking[start : start + _BATCH], change)
            self.progress(step, min(done + start + _BATCH, total), total)

    async def _announce_removal(self, store: Store, lacking: list[str], removal: str) -> None:
        """Beforehand, so that a sync which dies halfway has not removed them in silence."""
        trial = ListChange(dry_run=True)  # it leaves out those that something else still names
        for start in range(0, len(lacking), _BATCH):
            await _drop(store, self.name, lacking[start : start + _BATCH], trial)
        if (removed := trial.counts["removed"]) > MANY_REMOVED:
            await sources.announce_removal(store, self.name, removed, removal)
            log.warning("%s", describe_removal(self.name, removed, removal))


def _row(source: str, entry: Entry) -> RowChange:
    options = entry.options or {}

    def change(old: Definition | None) -> Definition:
        new = (old or _NEW).named_by(source, options)
        return new.caught_up(old, url_too=not entry.by_url) if old and old.edits else new

    return RowChange(entry.where, change, is_taken=lambda old: old.is_another_site(source, options))


async def _drop(store: Store, name: str, ids: list[str], change: ListChange) -> None:
    row = RowChange("a removal", lambda old: old and old.dropped_by(name))  # another source may take over
    for outcome in await apply_rows(store, dict.fromkeys(ids, row), change, source=name):
        if outcome.after:
            change.counts["released"] += 1
        if outcome.kind in ("removed", "changed"):
            change.count(outcome)


@asynccontextmanager
async def _sync_lock(store: Store, name: str) -> AsyncIterator[Lock]:
    """Two syncs of one source, interleaved, would leave a mix of their lists."""
    lock = Lock(store, f"sync:{name}")
    while True:
        async with lock.held() as holds_lock:
            if holds_lock:
                yield lock
                return
        await asyncio.sleep(0.2)
