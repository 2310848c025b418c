"""Metrics for Prometheus: the fleet's, and each monitor's under blackbox_exporter's names."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import ExitStack
from functools import lru_cache
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, NamedTuple

from aiohttp import web

from urlpulse import __version__
from urlpulse.model.errors import BadInput, StoreUnavailable
from urlpulse.model.fleet import BEHIND_MS
from urlpulse.model.kinds import WEB_SCHEMES, scheme_of
from urlpulse.model.result import UNKNOWN, UP, VERDICTS, Result
from urlpulse.model.view import LocalView, MonitorView
from urlpulse.operations import listing
from urlpulse.operations.overview import Overview, read_overview
from urlpulse.operations.selection import all_tags
from urlpulse.rules.certificates import cert_stage
from urlpulse.rules.domains import is_expiring
from urlpulse.rules.state import fresh_for
from urlpulse.settings import ROLES
from urlpulse.web.bodies import CHUNK, stream
from urlpulse.web.context import store_of
from urlpulse.web.permission import needs

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

PER_MONITOR = {
    "probe_success": "Whether the last check found the site up. Absent without a current verdict.",
    "probe_duration_seconds": "How long the last check took.",
    "probe_http_status_code": "The last reply's status; 0 without a reply. Only for HTTP.",
    "probe_http_duration_seconds": "How long each phase of the last check took, summed over its redirects.",
    "probe_http_ssl": "Whether the last reply came over TLS.",
    "probe_http_version": "The last reply's HTTP version; 0 without a reply.",
    "probe_tls_version_info": "1 for the TLS version of the last connection.",
    "probe_ssl_earliest_cert_expiry": "When the first certificate expires, in seconds since the epoch.",
    "urlpulse_monitor_cert_expiring": "1 while a certificate is within its warning time, and else absent.",
    "urlpulse_monitor_domain_expiry_seconds": "When the domain expires, since the epoch. Absent if unknown.",
    "urlpulse_monitor_domain_expiring": "1 while the domain is within its warning time, and else absent.",
    "urlpulse_monitor_degraded": "1, with the reason, while the monitor is up but degraded, and else absent.",
    "urlpulse_monitor_running_seconds": "For how long a job has run since its /start, and else absent.",
    "urlpulse_monitor_info": "Always 1, with a label for each of the monitor's name:value tags.",
    "urlpulse_monitor_state": "1 for the state that the monitor is in.",
    "urlpulse_monitor_location_state": "1 for the state that the location sees the monitor in.",
    "urlpulse_monitor_maintenance": "1 while the monitor is in maintenance, and else absent.",
    "urlpulse_monitor_overdue": "1 while the monitor's check is overdue, and else absent.",
}
_TAKEN_LABELS = {"instance", "monitor", "name", "location", "job", "le", "quantile"}
_WRITTEN_AT_ONCE = 100  # monitors

_Samples = dict[str, list[str]]  # for each metric, its lines from the first label on


class _Family(NamedTuple):
    name: str  # a counter's ends in _total
    help: str
    labels: tuple[str, ...]
    values: dict[tuple[str, ...], float]


class _Collector(NamedTuple):
    families: list[_Family]

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        for name, meaning, labels, values in self.families:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            metric = kind(f"urlpulse_{name}", meaning, labels=labels)
            for key, value in values.items():
                metric.add_metric(key, value)
            yield metric


@needs(read_overview)
async def fleet_metrics(request: web.Request) -> web.Response:
    from prometheus_client import generate_latest

    try:
        families = list(_fleet_families(await read_overview(store_of(request))))
    except StoreUnavailable:
        families = []
    families.append(_single("redis_up", "Whether Redis answered this scrape.", bool(families)))
    families.append(_by("version", "build_info", "The release that answered.", {__version__: 1}))
    return web.Response(body=generate_latest(_Collector(families)), headers={"Content-Type": CONTENT_TYPE})


def _single(name: str, meaning: str, value: float | None) -> _Family:
    return _Family(name, meaning, (), {} if value is None else {(): value})


def _by(label: str, name: str, meaning: str, values: Mapping[str, float | None]) -> _Family:
    return _Family(name, meaning, (label,), {(k,): v for k, v in values.items() if v is not None})


def _fleet_families(overview: Overview) -> Iterator[_Family]:
    fleet = overview.fleet
    yield _single("keeping_up", "Whether checks run on time.", not fleet.problems)
    yield _single("lag_seconds", "How long the most overdue check has waited.", fleet.lag_ms / 1000)
    yield _single(
        "shards_away", "Shards that do not answer, and that no other metric counts.", len(fleet.away)
    )
    yield _single("last_result_timestamp_seconds", "When a check last ended.", fleet.last_result_at)
    yield _single("corrupt_records", "Monitors that cannot be read.", fleet.corrupt)
    yield _by("state", "monitors", "Monitors by state.", fleet.states)
    yield _single("degraded_monitors", "Monitors that are up, but slow or intermittent.", fleet.degraded)
    if not fleet.away:  # Prometheus would take a counter that lacks a shard for one that was reset
        yield _single("missed_slots_total", "Checks that were skipped for being late.", fleet.missed)
        checks: dict[tuple[str, ...], float] = {(VERDICTS[r], r): count for r, count in fleet.checks.items()}
        yield _Family("checks_total", "Checks by their result.", ("verdict", "reason"), checks)

    queues = fleet.queues.items()
    yield _by("queue", "queue_depth", "Checks that wait for a worker.", {n: q.depth for n, q in queues})
    lags = {name: queue.lag_ms / 1000 for name, queue in queues}
    yield _by("queue", "queue_lag_seconds", "How long the queue's head has waited.", lags)
    # Short waits come and go at any address, and each would leave a series behind.
    held = {
        (wait.address, wait.cause): wait
        for wait in fleet.held_back
        if wait.lag_ms > BEHIND_MS or wait.missing_slots
    }
    labels = ("address", "cause")
    yield _Family(
        "address_queue_depth",
        "Checks that are held back for the address.",
        labels,
        {key: wait.depth for key, wait in held.items()},
    )
    yield _Family(
        "address_lag_seconds",
        "How long the first of them has waited.",
        labels,
        {key: wait.lag_ms / 1000 for key, wait in held.items()},
    )
    yield _by("role", "processes", "Live processes.", {role: len(fleet.with_role(role)) for role in ROLES})
    slots, in_flight = Counter[str](), Counter[str]()
    for worker in fleet.with_role("worker"):
        slots[worker.location] += 0 if worker.offline else worker.concurrency
        in_flight[worker.location] += worker.in_flight
    yield _by("location", "slots", "Checks that the workers can run at once.", slots)
    yield _by("location", "checks_in_flight", "Checks that are running.", in_flight)
    unattended = dict.fromkeys(fleet.location_troubles, 1)
    yield _by(
        "location", "location_unattended", "1 while monitors need it, and it has no worker.", unattended
    )

    for name, meaning, values in (
        ("monitors", "Monitors that the source names.", {s.name: s.monitors for s in overview.sources}),
        ("failing", "Whether its last sync failed.", {s.name: bool(s.trouble) for s in overview.sources}),
        (
            "last_success_timestamp_seconds",
            "When the monitors were last known to equal its list.",
            {s.name: s.last_success for s in overview.sources},
        ),
    ):
        yield _by("source", f"source_{name}", meaning, values)
    for name, meaning, field in (
        ("backlog", "Events that the channel has yet to hear of.", "backlog"),
        ("failing", "Whether the last delivery failed.", "failing"),
        ("attended", "Whether a running notifier names the channel.", "attended"),
        ("dropped_total", "Events lost to the cap on the backlog.", "dropped"),
    ):
        yield _by(
            "channel", f"channel_{name}", meaning, {c.name: getattr(c, field) for c in overview.channels}
        )


@needs(listing.stream_with_maintenance)
async def monitor_metrics(request: web.Request) -> web.StreamResponse:
    if request.query.keys() - {"tag"}:
        raise BadInput("the only filter is tag", field="tag")
    store = await store_of(request).reachable()
    wanted = listing.Filter(tag=all_tags(request.query.getall("tag", [])))

    # A metric's lines must stand together, and prometheus_client would hold them all in memory for that.
    async def parts() -> AsyncIterator[bytes]:
        with ExitStack() as stack:
            files = {name: stack.enter_context(SpooledTemporaryFile(4 * CHUNK)) for name in PER_MONITOR}
            samples: _Samples = {name: [] for name in PER_MONITOR}
            async for view, window in listing.stream_with_maintenance(store, wanted):
                _add_monitor(samples, view, in_maintenance=window is not None)
                if len(samples["urlpulse_monitor_info"]) >= _WRITTEN_AT_ONCE:
                    _write(samples, files)
            _write(samples, files)
            for name, file in files.items():
                yield f"# HELP {name} {PER_MONITOR[name]}\n# TYPE {name} gauge\n".encode()
                file.seek(0)
                while chunk := file.read(CHUNK):
                    yield chunk

    return await stream(request, CONTENT_TYPE, parts())


def _write(samples: _Samples, files: Mapping[str, IO[bytes]]) -> None:
    for name, some in samples.items():
        if some:
            lines = f"\n{name}{{".join(some)
            files[name].write(f"{name}{{{lines}\n".encode())
            some.clear()


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _add_monitor(samples: _Samples, view: MonitorView, *, in_maintenance: bool) -> None:
    monitor = view.monitor
    url = view.last.url if view.last else monitor.shown_url  # the same, and already masked
    labels = f'instance="{_escaped(url)}",monitor="{monitor.id}"'
    if monitor.name:
        labels += f',name="{_escaped(monitor.name)}"'
    if not monitor.is_placed:
        _add_probe(samples, labels, view, view, turns=1)
    for location, local in view.by_location.items():
        here = f'{labels},location="{_escaped(location)}"'
        _add_probe(samples, here, view, local, 1 if monitor.every_location else len(monitor.locations))
        samples["urlpulse_monitor_location_state"].append(f'{here},state="{local.state}"}} 1')
    if in_maintenance:
        samples["urlpulse_monitor_maintenance"].append(f"{labels}}} 1")
    if view.degraded:
        samples["urlpulse_monitor_degraded"].append(f'{labels},reason="{view.degraded.reason}"}} 1')
    if view.domain and (expiry := view.domain.expires_at) and not monitor.paused:
        named = f'{labels},domain="{_escaped(view.domain.name or "")}"'
        samples["urlpulse_monitor_domain_expiry_seconds"].append(f"{named}}} {expiry}")
        if is_expiring(expiry, monitor, view.now):
            samples["urlpulse_monitor_domain_expiring"].append(f"{named}}} 1")
    if view.running_since:
        samples["urlpulse_monitor_running_seconds"].append(f"{labels}}} {view.now - view.running_since:.3f}")
    if view.overdue_by:
        samples["urlpulse_monitor_overdue"].append(f"{labels}}} 1")
    samples["urlpulse_monitor_state"].append(f'{labels},state="{view.state}"}} 1')
    samples["urlpulse_monitor_info"].append(f"{labels}{_tag_labels(tuple(monitor.tags))}}} 1")


@lru_cache(maxsize=4096)
def _tag_labels(tags: tuple[str, ...]) -> str:
    labels: dict[str, list[str]] = {}
    for tag in tags:
        name, _, value = (part.strip() for part in tag.partition(":"))
        if name and value:
            name = re.sub(r"[^A-Za-z0-9]|(?<=[a-z])(?=[A-Z])", "_", name).lower()
            is_free = name[0].isalpha() and name not in _TAKEN_LABELS
            labels.setdefault(name if is_free else f"tag_{name}", []).append(_escaped(value))
    return "".join(f',{name}="{",".join(values)}"' for name, values in labels.items())


def _add_probe(
    samples: _Samples, labels: str, view: MonitorView, seen: MonitorView | LocalView, turns: int
) -> None:
    """`seen` has a result once in `turns` intervals."""
    monitor, last = view.monitor, seen.last
    if not last or monitor.paused:
        return
    # A monitor stays `down` when its checks stop, but its last result gets old all the same.
    lasts = fresh_for(int(turns * monitor.interval * 1000), int(2 * monitor.timeout * 1000)) / 1000
    if view.lacks_verdict if monitor.is_push else view.now - last.at > lasts:
        return
    if (verdict := last.verdict) != UNKNOWN and seen.state != "stale":
        samples["probe_success"].append(f"{labels}}} {1 if verdict == UP else 0}")
        samples["probe_duration_seconds"].append(f"{labels}}} {last.latency_ms / 1000:.6f}")
        if scheme_of(monitor.url) in WEB_SCHEMES:
            _add_http(samples, labels, last)
        if last.tls_version:
            version = last.tls_version.removeprefix("TLSv")
            version = "1.0" if version == "1" else version
            samples["probe_tls_version_info"].append(f'{labels},version="TLS {version}"}} 1')
    if last.cert_expires_at:
        samples["probe_ssl_earliest_cert_expiry"].append(f"{labels}}} {last.cert_expires_at}")
    if cert_stage(monitor, last, view.now):
        samples["urlpulse_monitor_cert_expiring"].append(f"{labels}}} 1")


def _add_http(samples: _Samples, labels: str, last: Result) -> None:
    samples["probe_http_status_code"].append(f"{labels}}} {last.http_status or 0}")
    if timings := last.timings_ms:  # release 1.0 stored none
        samples["probe_http_duration_seconds"] += (
            f'{labels},phase="resolve"}} {timings["dns"] / 1000:.6f}',
            f'{labels},phase="connect"}} {timings["connect"] / 1000:.6f}',
            f'{labels},phase="tls"}} {timings["tls"] / 1000:.6f}',
            f'{labels},phase="processing"}} {timings["first_byte"] / 1000:.6f}',
            f'{labels},phase="transfer"}} {timings["body"] / 1000:.6f}',
        )
        samples["probe_http_ssl"].append(f"{labels}}} {1 if last.http_status and last.tls_version else 0}")
        samples["probe_http_version"].append(f"{labels}}} {last.http_version or 0}")


ROUTES = [web.get("/metrics", fleet_metrics), web.get("/metrics/monitors", monitor_metrics)]
