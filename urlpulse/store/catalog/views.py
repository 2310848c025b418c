"""Reading monitors by id or URL. One outside the actor's scope does not exist."""

import logging
from collections.abc import Iterable, Sequence
from itertools import chain

from urlpulse.model.access import SYSTEM
from urlpulse.model.domain import Domain, domain_of
from urlpulse.model.errors import BadInput, NotFound
from urlpulse.model.ids import derive_id
from urlpulse.model.incident import incident_id
from urlpulse.model.parameters import has_masked_parameter, mask_parameters
from urlpulse.model.text import printable
from urlpulse.model.url import complete_url, split_url
from urlpulse.model.view import Degraded, LocalView, MonitorView
from urlpulse.rules.locations import local_id
from urlpulse.rules.recent import Recent, newest, unpack_recent
from urlpulse.rules.scope import narrow_view
from urlpulse.rules.state import REMOVED, State
from urlpulse.store import layout
from urlpulse.store.encoding import results
from urlpulse.store.encoding.history import decode_history
from urlpulse.store.encoding.records import CorruptRecord, decode_domain, decode_record, url_ids, url_tag
from urlpulse.store.encoding.states import decode_state
from urlpulse.store.store import Store

BATCH = 250
OVERDUE_MARGIN = 5.0  # for a check to be queued, claimed and reported
LONGEST_RETRY_AFTER = 300.0  # a site that throttles may put its next check off by this much

log = logging.getLogger(__name__)


async def read(
    store: Store,
    ids: Sequence[str],
    *,
    recent: bool = False,
    history: bool = False,
    incidents: bool = False,
    failure: bool = False,
) -> list[MonitorView]:
    """Those of the monitors that exist and can be read, in the order asked for."""
    wanted = {
        "monitors": True,
        "states": True,
        "history": history,
        "incidents": incidents or history,
        "failures": failure,
    }
    hashes = [name for name, wish in {**wanted, "notes": incidents}.items() if wish]
    views: dict[str, MonitorView] = {}
    for shard, shard_ids in store.by_shard(ids).items():
        for start in range(0, len(shard_ids), BATCH):
            views |= await _read_batch(store, shard, shard_ids[start : start + BATCH], hashes, recent)
    return await within_scope(store, [views[each] for each in ids if each in views])


async def within_scope(store: Store, views: list[MonitorView]) -> list[MonitorView]:
    actor = store.actor
    if not actor.scope:
        return views
    views = [view for view in views if actor.sees(view.monitor.tags)]
    parents = await read(
        store.acting(SYSTEM), [*{each for view in views for each in view.monitor.depends_on}]
    )
    own_ids = {parent.monitor.id for parent in parents if actor.sees(parent.monitor.tags)}
    for view in views:
        if not view.unscoped:  # an id may have been asked for twice
            narrow_view(view, actor.scope, own_ids)
    return views


async def read_whole(store: Store, monitor_id: str) -> MonitorView:
    for view in await read(store, [monitor_id], recent=True, history=True, incidents=True, failure=True):
        return view
    if await exists(store, monitor_id):
        raise CorruptRecord(monitor_id)
    raise NotFound(f"there is no monitor '{printable(monitor_id, 64)}'")


async def exists(store: Store, monitor_id: str) -> bool:
    if not monitor_id.isascii():
        return False
    if store.actor.scope:
        return bool(await read(store, [monitor_id]))
    (shard,) = store.by_shard([monitor_id])
    return bool(await store.connection.call("HEXISTS", store.keys[shard].monitors, monitor_id))


def id_of_url(url: str) -> str | None:
    """The id that a monitor of this URL has unless it is given one, or under which it is indexed."""
    if has_masked_parameter(url):  # however its masks are spelt
        url = mask_parameters(url, is_url=True)
    try:
        return derive_id(split_url(complete_url(url)).normal)
    except BadInput:
        return None


async def ids_with_url(store: Store, url: str) -> list[str]:
    return await ids_with_url_id(store, url_id) if (url_id := id_of_url(url)) else []


async def ids_with_url_id(store: Store, url_id: str) -> list[str]:
    ids, tag = [url_id], url_tag(url_id)
    for keys in store.keys:
        entries = await store.connection.call("ZRANGE", keys.index, f"[{tag}\0", f"({tag}\1", "BYLEX")
        ids += [entry.rpartition(b"\1")[2].decode() for entry in entries]
    return sorted(
        view.monitor.id for view in await read(store, ids) if url_id in url_ids(view.definition.options)
    )


async def _read_batch(
    store: Store, shard: int, ids: list[str], hashes: list[str], recent: bool
) -> dict[str, MonitorView]:
    now_ms, columns = await store.read(shard, hashes, ids)
    states = list(map(decode_state, ids, columns["states"]))
    latest = [newest(state.recent) if state else None for state in states]
    pasts = [unpack_recent(state.recent) if state else [] for state in states] if recent else []
    reporters = await read_reporters(store, shard, chain(filter(None, latest), *pasts))

    views = {}
    for place, (monitor_id, record, state) in enumerate(zip(ids, columns["monitors"], states, strict=True)):
        if record is None:
            continue
        try:
            monitor, definition = decode_record(monitor_id, record)
        except CorruptRecord as error:
            log.warning("%s", error)
            continue
        view = views[monitor_id] = MonitorView(monitor, definition, now_ms / 1000, "stale")
        if state and state.name != REMOVED:
            _fill_state(view, state, now_ms)
            if entry := latest[place]:
                url = monitor.shown_url
                view.last = results.decode_result(url, entry, reporters[entry.reporter], state.last)
                if recent:
                    older = (results.decode_result(url, e, reporters[e.reporter]) for e in pasts[place][1:])
                    view.recent = [view.last, *older]
            view.cert_expires_at = (view.last and view.last.cert_expires_at) or state.cert_expires or None
            view.overdue_by = _overdue_by(view, state)
        if "history" in columns:
            lines = columns["incidents"][place]
            view.history = decode_history(columns["history"][place], state, lines, now_ms)
        if "notes" in columns:
            view.incidents = results.decode_incidents(monitor, columns["incidents"][place])
            view.incidents = results.with_notes(view.incidents, columns["notes"][place], now_ms)
        if "failures" in columns:
            view.last_failure = results.decode_failure(columns["failures"][place], monitor)
    if placed := [view for view in views.values() if view.monitor.is_placed]:
        await _fill_locations(store, shard, placed, history="history" in columns)
    if watching := [
        (view, domain_of(view.monitor)) for view in views.values() if view.monitor.domain_warning
    ]:
        known = await read_domains(store, list({name for _, name in watching if name}))
        for view, name in watching:
            view.domain = known[name] if name else Domain(None, problem="its URL names no registered domain")
    return views


async def read_domains(store: Store, names: Sequence[str]) -> dict[str, Domain]:
    if 0 not in store.shards:
        return {name: Domain(name, problem="a part of the store is away") for name in names}
    found: list[bytes | None] = []
    for start in range(0, len(names), BATCH):
        found += await store.connection.call("HMGET", store.keys[0].domains, *names[start : start + BATCH])
    return dict(zip(names, map(decode_domain, names, found), strict=True))


async def _fill_locations(store: Store, shard: int, views: list[MonitorView], *, history: bool) -> None:
    _, columns = await store.read(shard, ["placements"], [view.monitor.id for view in views])
    wanted = [
        (view, name)
        for view, placement in zip(views, map(layout.PLACEMENT.decode, columns["placements"]), strict=True)
        for name in sorted(
            {*view.monitor.locations, *layout.names_in(placement.enrolled if placement else "")}
        )
    ]
    for start in range(0, len(wanted), BATCH):
        some = wanted[start : start + BATCH]
        ids = [local_id(view.monitor.id, name) for view, name in some]
        now_ms, columns = await store.read(shard, ["states", "history"] if history else ["states"], ids)
        states = list(map(decode_state, ids, columns["states"]))
        latest = [newest(state.recent) if state else None for state in states]
        reporters = await read_reporters(store, shard, filter(None, latest))
        for place, ((view, name), state, entry) in enumerate(zip(some, states, latest, strict=True)):
            local = view.by_location[name] = LocalView(_local_state(view, state, now_ms))
            if state and entry:
                url = view.monitor.shown_url
                local.last = results.decode_result(url, entry, reporters[entry.reporter], state.last)
            if history:
                local.history = decode_history(columns["history"][place], state, None, now_ms)


def _local_state(view: MonitorView, state: State | None, now_ms: int) -> str:
    if view.state == "paused" or state is None:
        return view.state if view.state in ("paused", "stale") else "pending"
    return "stale" if now_ms > state.fresh_until else state.name


async def read_reporters(store: Store, shard: int, entries: Iterable[Recent]) -> dict[int, bytes | None]:
    reporters: dict[int, bytes | None] = {}
    ordered = list({entry.reporter for entry in entries})
    for start in range(0, len(ordered), 1000):
        some = ordered[start : start + 1000]
        reporters |= zip(
            some, await store.connection.call("HMGET", store.keys[shard].reporters, *some), strict=True
        )
    if store.actor.scope:  # a worker's name is one of our machines'
        for number, data in reporters.items():
            by = layout.REPORTER.decode(data)
            reporters[number] = by and layout.REPORTER.encode(by._replace(worker=""))
    return reporters


def _overdue_by(view: MonitorView, state: State) -> float:
    if view.state == "paused" or view.now * 1000 <= state.slot_after(state.verdict_at):
        return 0
    last = view.last
    # `verdict_at` is also set when a monitor is added, resumed or edited.
    began = max(state.verdict_at, round(last.at * 1000) if last else 0)
    due = state.slot_after(began) / 1000
    if view.monitor.is_push:  # its `timeout` is its grace, which is allowed below
        due = max(began + state.interval, state.awaited) / 1000
        if view.monitor.cron and state.was_unknown:  # nothing more is due before its next run
            return 0
    elif last:
        put_off = LONGEST_RETRY_AFTER + state.interval / 1000 if last.reason == "throttled" else 0
        due = max(due, last.at + last.latency_ms / 1000 + put_off)  # a check can outlast its interval
    late = view.now - due
    return late if late > state.timeout / 1000 + OVERDUE_MARGIN else 0


def _fill_state(view: MonitorView, state: State, now_ms: int) -> None:
    view.state, view.since = state.name, state.since / 1000
    view.lacks_verdict = now_ms > state.fresh_until
    if view.state in ("up", "pending") and (view.lacks_verdict or state.listed_stale):
        view.state, view.since = "stale", min(state.fresh_until, now_ms) / 1000
    if view.state == "up" and state.degraded:
        view.degraded = Degraded(state.degraded, state.degraded_since / 1000)
    view.running_since = state.started / 1000 or None
    view.flapping = state.flapping
    view.stale_alert = state.stale_alert
    view.alert_id = incident_id(view.monitor.id, state.alert) if state.alert else None
