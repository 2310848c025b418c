"""Looking at a followed file, URL or ring, and reading it only when it has changed."""

import asyncio
import glob
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import IO, Protocol

import orjson

from urlpulse.lists import files
from urlpulse.lists.address import ListAddress
from urlpulse.lists.fetch import Version
from urlpulse.lists.listing import Listing, spool
from urlpulse.lists.rows import Reading
from urlpulse.model.errors import BadInput
from urlpulse.model.text import printable
from urlpulse.settings import Settings
from urlpulse.sources import loading
from urlpulse.sources.loading import ListRequest, StillWritten, naming
from urlpulse.store.catalog import ring
from urlpulse.store.locks import Lock

SETTLE_SECONDS = 0.25  # what was read counts only if the file was left alone this long
RETRY_SECONDS = 30  # for an unchanged list that could not be read: the cause may have lain elsewhere


class Watch(Protocol):
    async def look(self) -> Listing | None:
        """The list if it is new, and None if it is as before. BadInput while it cannot be used."""


class _Memory:
    """What came of reading one version of a list."""

    def __init__(self) -> None:
        self._version: object = None
        self._refusal: BadInput | None = None
        self._until = 0.0

    async def read(self, version: object, read: Callable[[], Awaitable[Listing]]) -> Listing | None:
        """None if that version has been read. A refusal is repeated."""
        if version == self._version and time.monotonic() <= self._until:
            if self._refusal:
                raise copy(self._refusal)  # the same one, raised again, would gather tracebacks
            return None
        self._version = None
        try:
            listing = await read()
        except BadInput as error:
            if not isinstance(error, StillWritten):
                self._version, self._refusal = version, copy(error)
                self._until = time.monotonic() + RETRY_SECONDS
            raise
        # An index stays the same while its sitemaps change.
        self._version, self._refusal = version, None
        self._until = time.monotonic() + RETRY_SECONDS if listing.is_joined else float("inf")
        return listing


class FileWatch:
    def __init__(self, address: ListAddress, settings: Settings) -> None:
        self._path, self._settings = address.target, settings
        self._request = ListRequest(address, defaults=loading.source_defaults(settings))
        self._memory = _Memory()
        self._read: files.Signature | None = None
        self._included: list[str] = []  # patterns of the further files that the list named when last read

    async def look(self) -> Listing | None:
        with naming(self._request.shown):
            version = await self._signature(), await self._parts()
            return await self._memory.read(version, partial(self._read_settled, *version))

    async def _read_settled(self, signature: files.Signature, parts: object) -> Listing:
        file, _ = await files.open_list(self._path, self._request.reading.encoding)
        with file:
            before = files.written(file)
            # The process that reads a long list takes as long to start as the file takes to settle.
            reading = asyncio.create_task(loading.read(file, self._request, self._settings, path=self._path))
            try:
                await asyncio.sleep(SETTLE_SECONDS)
                if files.written(file) != before or await self._parts() != parts:
                    raise StillWritten("is being written")
            except BaseException:
                reading.cancel()
                (unwanted,) = await asyncio.gather(reading, return_exceptions=True)
                if isinstance(unwanted, Listing):
                    unwanted.close()
                raise
            listing = await reading
        self._read, self._included = signature, listing.notes.included
        return listing

    async def _parts(self) -> list[tuple[str, files.Signature]]:
        modules = self._request.reading.blackbox
        patterns = [*self._included, *([glob.escape(modules)] if modules else [])]
        return await asyncio.to_thread(files.part_signatures, self._path, patterns)

    async def may_be_unfinished(self) -> bool:
        """Whether what was read may be only the start of what is being written."""
        if await asyncio.to_thread(files.is_being_written, self._path):
            return True
        try:
            now = await asyncio.to_thread(files.signature, self._path)
        except (OSError, BadInput):
            return False
        return now.file == self._read.file and now.size > self._read.size if self._read else False

    async def _signature(self) -> files.Signature:
        if not await asyncio.to_thread(os.path.exists, self._path):
            await asyncio.sleep(SETTLE_SECONDS)  # some editors move the old file away first
        return await asyncio.to_thread(files.signature, self._path)


class UrlWatch:
    def __init__(self, address: ListAddress, settings: Settings) -> None:
        self._address, self._settings = address, settings
        self._request = ListRequest(address, defaults=loading.source_defaults(settings))
        self._version: Version | None = None  # only of a list that was read, and is in one piece

    async def look(self) -> Listing | None:
        with naming(self._request.shown), spool() as file:
            known = self._version
            version = await loading.fetch(self._address, file, self._settings, known)
            if known and (version.digest, version.page) == (known.digest, known.page):
                self._version = version
                return None
            self._version = None
            listing = await loading.read(file, self._request, self._settings, version=version)
        self._version = None if listing.is_joined else version
        return listing


class RingWatch:
    def __init__(self, lock: Lock, key: str, settings: Settings) -> None:
        self._lock, self._key, self._settings = lock, key, settings
        self._memory = _Memory()

    async def look(self) -> Listing | None:
        """A lap. An empty ring gives an empty listing."""
        checksum = 0  # the same in any order
        with spool() as file:
            async for entries in ring.lap(self._lock.store, self._key):
                await self._lock.confirm()
                checksum += sum(map(hash, entries))
                file.write(b"".join(map(_as_line, entries)))
            with naming(f"the ring '{printable(self._key, 100)}'"):
                return await self._memory.read(checksum, partial(self._read, file))

    async def _read(self, file: IO[bytes]) -> Listing:
        if not file.tell():
            return Listing()
        defaults = loading.source_defaults(self._settings)
        request = ListRequest(file, defaults, Reading("jsonl", "url", encoding="utf-8"))
        return await loading.read(file, request, self._settings)


def _as_line(entry: bytes) -> bytes:
    """An entry is a URL, or a JSON object with options."""
    if entry.startswith(b"{"):
        with suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
            return orjson.dumps(orjson.loads(entry), option=orjson.OPT_APPEND_NEWLINE)
    text = "(a broken JSON object)" if entry.startswith(b"{") else entry.decode(errors="replace")
    return orjson.dumps(text, option=orjson.OPT_APPEND_NEWLINE)
