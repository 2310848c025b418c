"""Listing and showing monitors."""

import ipaddress
import re
from collections.abc import AsyncIterator, Sequence
from typing import Any, NamedTuple

from urlpulse import answers
from urlpulse.model.access import Level
from urlpulse.model.errors import BadInput, about
from urlpulse.model.kinds import KINDS
from urlpulse.model.maintenance import Calendar, Span
from urlpulse.model.result import VERDICTS
from urlpulse.model.text import is_printable, printable
from urlpulse.model.times import parse_duration
from urlpulse.model.view import LISTED, MonitorView
from urlpulse.operations.permission import allow
from urlpulse.operations.selection import Selection, filter_text, select
from urlpulse.operations.time_slices import read_ahead, read_in_slices
from urlpulse.rules.recent import REASON_NUMBERS
from urlpulse.store.alerting import maintenance
from urlpulse.store.catalog import views
from urlpulse.store.search import index
from urlpulse.store.search.scan import Conditions
from urlpulse.store.store import Store

MAX_PAGE = 1000


class Filter(NamedTuple):
    state: str | None = None
    tag: str | None = None  # see `all_tags`
    search: str | None = None  # words, each part of a name, URL or id
    reason: str | None = None  # this and the next of its last result
    address: str | None = None
    location: str | None = None  # one of its locations, or if any may check it, that of its last result
    cert_within: str | None = None  # a duration; a certificate that has expired is within any
    http_status: str | None = None  # of its last result
    source: str | None = None  # one that names it
    kind: str | None = None  # the scheme of its URL


class Shown(NamedTuple):
    view: MonitorView
    window: Span | None  # the maintenance that it is in

    @classmethod
    def of(cls, view: MonitorView, calendar: Calendar) -> "Shown":
        return cls(view, calendar.active(view.unscoped or view.monitor, view.now))

    def answer(self, *, may_write: bool, **more: Any) -> dict[str, Any]:
        path = self.view.monitor.push_path if may_write else None
        return answers.WholeMonitor.of(self.view, maintenance=self.window is not None, push_path=path, **more)


class Page(NamedTuple):
    monitors: list[Shown]
    next: str | None  # the cursor of the page after


@allow(Level.VIEWER, scoped=True)
async def show(store: Store, selection: Selection) -> Shown:
    """One monitor, with all that is known of its past."""
    (monitor_id,) = await select(store, selection)
    view = await views.read_whole(store, monitor_id)
    (shard,) = store.by_shard([monitor_id])
    return Shown.of(view, await maintenance.read_calendar(store, shard))


@allow(Level.VIEWER, scoped=True)
def read(store: Store, ids: Sequence[str]) -> AsyncIterator[MonitorView]:
    """Those of the monitors that exist, in the order asked for."""
    return read_in_slices(store, ids)


@allow(Level.VIEWER, scoped=True)
async def page(
    store: Store,
    wanted: Filter,
    *,
    limit: int,
    cursor: str | None = None,
    trouble_first: bool = False,
    **parts: bool,
) -> Page:
    """By name, or by state and then name. `parts` are those of `views.read`."""
    state, tag, search, conditions = checked(wanted)
    if not 1 <= limit <= MAX_PAGE:
        raise BadInput(f"a page holds from 1 to {MAX_PAGE} monitors", field="limit")
    with about("cursor"):
        found = await index.page(
            store,
            state=state,
            tag=tag,
            search=search,
            conditions=conditions,
            cursor=cursor,
            limit=limit,
            trouble_first=trouble_first,
        )
    calendar = await maintenance.read_calendar(store, store.shards[0])
    return Page(
        [Shown.of(view, calendar) async for view in in_state(store, found.ids, state, parts)], found.next
    )


@allow(Level.VIEWER, scoped=True)
async def stream(store: Store, wanted: Filter) -> AsyncIterator[MonitorView]:
    """Every monitor that matches, by name, in bounded memory."""
    state, tag, search, conditions = checked(wanted)
    pages = index.stream_ids(store, state=state, tag=tag, search=search, conditions=conditions)
    async for view in read_ahead(store, pages):
        if not state or view.is_in(state):
            yield view


@allow(Level.VIEWER, scoped=True)
async def stream_with_maintenance(store: Store, wanted: Filter) -> AsyncIterator[Shown]:
    calendar = await maintenance.read_calendar(store, store.shards[0])
    async for view in stream(store, wanted):
        yield Shown.of(view, calendar)


@allow(Level.VIEWER, scoped=True)
async def count(store: Store, tag: str) -> dict[str, int]:
    """A tag's monitors by state."""
    return await index.count(store, tag)


@allow(Level.VIEWER, scoped=True)
async def count_degraded(store: Store, tag: str) -> int:
    return await index.count_degraded(store, tag)


@allow(Level.VIEWER, scoped=True)
async def tags(store: Store, limit: int) -> list[str]:
    """The first of those in use."""
    return await index.tags(store, limit)


def checked(wanted: Filter) -> tuple[str | None, str | None, str | None, Conditions]:
    wanted = Filter(*map(filter_text, wanted))
    if wanted.state and wanted.state not in LISTED:
        why = f"'{printable(wanted.state, 20)}' is not a state; choose from {', '.join(LISTED)}"
        raise BadInput(why, field="state")
    return wanted.state, wanted.tag, wanted.search, _conditions(wanted)


def _conditions(wanted: Filter) -> Conditions:
    conditions = Conditions()
    if wanted.reason:
        if wanted.reason not in VERDICTS:
            why = f"'{printable(wanted.reason, 20)}' is not a reason; choose from {', '.join(VERDICTS)}"
            raise BadInput(why, field="reason")
        conditions["reason"] = REASON_NUMBERS[wanted.reason]
    if wanted.address:
        try:
            conditions["address"] = str(ipaddress.ip_address(wanted.address.strip("[]")))
        except ValueError:
            why = f"'{printable(wanted.address, 50)}' is not an IP address"
            raise BadInput(why, field="address") from None
    if wanted.location:
        if not is_printable(wanted.location):
            raise BadInput(f"'{printable(wanted.location, 40)}' is not a location's name", field="from")
        conditions["location"] = wanted.location
    if wanted.cert_within:
        with about("cert_within"):
            conditions["cert_within"] = parse_duration(wanted.cert_within)
    if wanted.http_status:
        if not re.fullmatch("[1-9][0-9]{2}", wanted.http_status):
            why = f"'{printable(wanted.http_status, 20)}' is not an HTTP status such as 503"
            raise BadInput(why, field="http_status")
        conditions["status"] = int(wanted.http_status)
    if wanted.source:
        if not is_printable(wanted.source):
            raise BadInput(f"'{printable(wanted.source, 40)}' is not a source's name", field="source")
        conditions["source"] = wanted.source
    if wanted.kind:
        if wanted.kind not in KINDS:
            why = f"'{printable(wanted.kind, 20)}' is not a kind; choose from {', '.join(KINDS)}"
            raise BadInput(why, field="kind")
        conditions["kind"] = wanted.kind
    return conditions


@allow(Level.VIEWER, scoped=True)
async def in_state(
    store: Store, ids: Sequence[str], state: str | None, parts: dict[str, bool]
) -> AsyncIterator[MonitorView]:
    """A monitor may have left the state since the index was read, or turned stale since it was written."""
    async for view in read_in_slices(store, ids, **parts):
        if view.is_in(state):
            yield view
