"""Getting a list from wherever it is, read to its end before anything changes."""

import asyncio
import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO, Any
from urllib.parse import urljoin

from urlpulse.lists import files
from urlpulse.lists.address import ListAddress, check_format
from urlpulse.lists.entries import Entry, Notes
from urlpulse.lists.fetch import Fetcher, Version
from urlpulse.lists.limits import MAX_FILES, MAX_PAGES, MAX_SITEMAPS
from urlpulse.lists.listing import Listing, spool
from urlpulse.lists.rows import Page, Reading
from urlpulse.model.encoding import check_encoding
from urlpulse.model.errors import BadInput
from urlpulse.model.monitor import Monitor
from urlpulse.model.option_values import Options
from urlpulse.model.options import FILE_OPTIONS
from urlpulse.model.text import counted, printable
from urlpulse.model.url import UrlParts, split_web_url
from urlpulse.probe.files import check_files
from urlpulse.probe.policy import AddressPolicy
from urlpulse.settings import Settings
from urlpulse.sources.change import Progress, no_progress

_USUAL = Monitor("", "")

Body = bytes | IO[bytes]  # a list that came over the network; a file must be a real or spooled one


class StillWritten(BadInput):
    pass


@dataclass(frozen=True, slots=True)
class ListRequest:
    """A list, and how to read it."""

    list: ListAddress | Body
    defaults: Options = field(default_factory=dict)  # checked options, for rows that name none
    how: Reading = field(default_factory=Reading)  # it overrules what follows the address's #

    def __post_init__(self) -> None:
        check_format(self.how.format or None)
        check_encoding(self.how.encoding or None)
        if "id" in self.defaults:
            raise BadInput("--id cannot be given to a whole list", field="id")

    @property
    def shown(self) -> str:
        return self.list.shown if isinstance(self.list, ListAddress) else "the list"

    @property
    def reading(self) -> Reading:
        address = self.list if isinstance(self.list, ListAddress) else None
        hints = address.hints if address else {}
        blackbox = self.how.blackbox or hints.get("blackbox")
        has_modules = blackbox or self.how.modules is not None
        return replace(
            self.how,
            blackbox=blackbox and os.path.expanduser(blackbox),
            format="prometheus" if has_modules else self.how.format or hints.get("format"),
            column=self.how.column or hints.get("column"),
            sheet=self.how.sheet or hints.get("sheet"),
            defaults={name: value for name, value in self.defaults.items() if value is not None},
            local=address is not None and not address.is_url,
            encoding=self.how.encoding or hints.get("encoding"),
            tag_columns=[*self.how.tag_columns, *(address.tag_columns if address else ())],
        )


def source_defaults(settings: Settings) -> Options:
    """Left out when they are the usual ones, so that the clock and a plain `sync` ask for the same."""
    given = {"interval": settings.interval, "timeout": settings.timeout}
    return {name: value for name, value in given.items() if value != getattr(_USUAL, name)}


@contextmanager
def naming(shown: str, *, code: str | None = None) -> Iterator[None]:
    """A reader's refusal is a sentence without its subject. `code` replaces the refusal's own."""
    try:
        yield
    except BadInput as error:
        raise type(error)(f"{shown} {error}", code=code or error.code, field=error.field) from None
    except FileNotFoundError:
        raise BadInput(f"{shown} does not exist") from None
    except OSError as error:
        raise BadInput(f"{shown} cannot be read: {error.strerror}") from None


async def load(request: ListRequest, settings: Settings, progress: Progress = no_progress) -> Listing:
    given = request.list
    with naming(request.shown):
        if not isinstance(given, ListAddress):
            if not isinstance(given, bytes):
                return await read(given, request, settings, progress)
            with spool() as file:
                await asyncio.to_thread(file.write, given)
                return await read(file, request, settings, progress)
        if given.is_url:
            with spool() as file:
                version = await fetch(given, file, settings)
                return await read(file, request, settings, progress, version=version)
        file, is_itself = await files.open_list(given.target, request.reading.encoding)
        with file:
            return await read(file, request, settings, progress, path=given.target if is_itself else None)


async def fetch(
    address: ListAddress, into: IO[bytes], settings: Settings, known: Version | None = None
) -> Version:
    return await Fetcher(settings.user_agent, settings.proxy_from_env).fetch(address.target, into, known)


async def read(
    file: IO[bytes],
    request: ListRequest,
    settings: Settings,
    progress: Progress = no_progress,
    *,
    path: str | None = None,
    version: Version | None = None,
) -> Listing:
    """The whole list, with the sitemaps or pages that it names. One that gives no monitor is refused.

    `version` is given for a file that was fetched.
    """
    listing = Listing(lambda rows: progress("Reading", rows, None))
    listing.place = request.list.place if isinstance(request.list, ListAddress) else ""
    try:
        before, reading = path and files.written(file), request.reading
        if reading.blackbox:
            reading = replace(reading, modules=await files.read_modules(reading.blackbox))
        try:
            links = await listing.read(file, reading, path=path)
        finally:
            if path and files.written(file) != before:
                raise StillWritten("changed while it was read")
        if links:
            await _read_sitemaps(listing, links, request, settings)
        else:
            page = _page_read(listing.notes, 0, version)
            if version:
                page = await _read_pages(listing, page, version, request, settings)
            if page.lack:
                listing.notes.partial = page.lack + _advice(page, is_fetched=bool(version))
                why = f"is partial, so a sync removes nothing: {listing.notes.partial}"
                listing.notes.warn("the list", why, is_fault=True)
        if listing.notes.names_files:
            await listing.rewrite(partial(_with_files_checked, notes=listing.notes, known={}))
        if not listing.notes.entries:
            raise BadInput(_emptiness(listing))
    except BaseException:
        listing.close()
        raise
    return listing


def _emptiness(listing: Listing) -> str:
    if not listing.notes.skipped:
        return "holds no URLs"
    named = "; ".join(f"{note['where']}: {note['why']}" for note in listing.notes.skipped[:3])
    return (
        f"holds no URL that can be monitored ({counted(listing.notes.skipped_count, 'row')} skipped; {named})"
    )


def _rows(notes: Notes) -> int:
    return notes.entries + notes.repeats + notes.skipped_count


def _page_read(notes: Notes, rows_before: int, version: Version | None) -> Page:
    """What the file that was read last says of itself, together with its headers."""
    body = Page(**notes.page) if notes.page else Page(_rows(notes) - rows_before)
    head = version.page if version else Page()
    return body._replace(
        has_previous=body.has_previous or head.has_previous,
        has_next=body.has_next or head.has_next,
        next=head.next or body.next,
        total=max(body.total, head.total),
        total_pages=max(body.total_pages, head.total_pages),
    )


async def _read_pages(
    listing: Listing, page: Page, version: Version, request: ListRequest, settings: Settings
) -> Page:
    """Adds the further pages, as far as they have addresses on the same origin."""
    assert isinstance(request.list, ListAddress)
    home, notes = split_web_url(request.list.target), listing.notes
    seen = {home.normal}
    while parts := _next_address(page, version.url):
        if parts.normal in seen:
            raise BadInput(f"has pages that go round in a circle: page {page.pages} leads back")
        if page.pages >= MAX_PAGES:
            raise BadInput(f"has more than {MAX_PAGES:,} pages; ask for larger ones")
        seen.add(parts.normal)
        name, rows, entries = f"page {page.pages + 1}", _rows(notes), notes.entries
        with naming(f"has a {name} that"), spool() as file:
            version = await fetch(ListAddress(_with_login(parts, home)), file, settings)
            is_empty = not file.tell()
            await listing.read(file, request.reading, part=f"{name}, ")
            later = _page_read(notes, rows, version)
            is_junk = not notes.page and notes.entries == entries and (is_empty or later.rows)
            if is_junk or later.rows is None:
                raise BadInput("holds no list")
        page = page.then(later)
    if listing.is_joined:
        await listing.compare_pages()
    return page


def _next_address(page: Page, url: str) -> UrlParts | None:
    with suppress(ValueError):
        if page.next and _origin(parts := split_web_url(urljoin(url, page.next))) == _origin(
            split_web_url(url)
        ):
            return parts
    return None


def _advice(page: Page, is_fetched: bool) -> str:
    if page.next and is_fetched:
        return "; the next page is not on the list's own scheme, host and port"
    return f"; give {'its URL, or ' if page.next else ''}all its pages one after another in one file"


def _origin(parts: UrlParts) -> tuple[str, str]:
    return parts.scheme, parts.authority


def _with_login(parts: UrlParts, home: UrlParts | None) -> str:
    """The list's login goes only to its own origin."""
    login = (home and _origin(home) == _origin(parts) and home.login) or parts.login
    return f"{parts.scheme}://{f'{login}@' if login else ''}{parts.authority}{parts.target}"


async def _read_sitemaps(
    listing: Listing, links: list[str], request: ListRequest, settings: Settings
) -> None:
    if not isinstance(request.list, ListAddress):
        raise BadInput("is a sitemap index; give its URL to `urlpulse import`, `sync` or --source")
    # Someone else wrote these addresses, so they are held to the rules for checks.
    policy = AddressPolicy(settings.deny, settings.allow)
    fetcher = Fetcher(settings.user_agent, settings.proxy_from_env, policy.denying_range)
    home = split_web_url(request.list.target) if request.list.is_url else None
    reading = replace(request.reading, format=None, column=None, local=False)
    links = list(dict.fromkeys(links))
    for link in links:
        with naming("names a sitemap that is not usable:"):
            parts = split_web_url(link)
        shown = printable(parts.normal.partition("?")[0], 120)
        # The index itself was fetched, so a sitemap that fails is a fault of the list.
        with naming(f"names {shown}, which", code=BadInput.code), spool() as file:
            await fetcher.fetch(_with_login(parts, home), file)
            is_empty, entries, skipped = not file.tell(), listing.notes.entries, listing.notes.skipped_count
            further = await listing.read(file, reading, part=f"{shown}, ")
            if is_empty or (listing.notes.entries == entries and listing.notes.skipped_count > skipped):
                raise BadInput("is no sitemap")
            links += [each for each in dict.fromkeys(further) if each not in links]
        if len(links) > MAX_SITEMAPS:
            raise BadInput(f"names more than {MAX_SITEMAPS:,} sitemaps")


def _with_files_checked(entry: Entry, notes: Notes, known: dict[tuple[Any, ...], Options | str]) -> Entry:
    """With its paths made absolute, or skipped if a check could not load them."""
    if entry.options is None:
        return entry
    named = {name: entry.options[name] for name in FILE_OPTIONS if name in entry.options}
    locations = entry.options.get("locations")
    key = (*named.items(), bool(locations))
    if key not in known:
        try:
            checked = check_files({**named, "locations": locations})
            known[key] = {name: checked[name] for name in named}
        except BadInput as error:
            known[key] = str(error)
            if len(notes.included) < MAX_FILES:  # so that a followed list is read again once they are mended
                notes.included += [glob.escape(os.path.expanduser(path)) for path in named.values() if path]
    if isinstance(found := known[key], str):
        notes.skip(entry.where, found)
        notes.entries -= 1
        return entry._replace(options=None)
    return entry._replace(options={**entry.options, **found})
