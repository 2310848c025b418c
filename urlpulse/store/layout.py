"""Reading the packed records that lua/lib/live.lua, history.lua and incidents.lua write."""

import struct
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from urlpulse.model.history import DAYS_KEPT, HOURS_KEPT, MONTHS_KEPT, History, Tally, month_start
from urlpulse.model.incident import Incident
from urlpulse.model.monitor import Monitor
from urlpulse.model.result import VERDICTS, Result
from urlpulse.model.times import DAY, HOUR
from urlpulse.model.view import STATES

RECENT = struct.Struct("<IHHH")  # second, latency code, outcome, reporter
HISTORY_SIZE = 883
COVERING, STALE, STALE_TOLD, FLAPPING, CERT_TOLD = 1, 2, 4, 8, 32

_HEAD = struct.Struct("<IIIBBHHBBBBBBBHdddddIIIIf")
_SAME_URL = "="
_REASONS = list(VERDICTS)
_REASON_NUMBERS = {reason: number for number, reason in enumerate(_REASONS)}


class Live(NamedTuple):
    interval: int
    timeout: int
    phase: int
    state: int
    lane: int
    latency: int
    avoid: int
    failures: int
    recoveries: int
    flags: int
    streak: int
    flips: int
    cert_stage: int
    recent_count: int
    failer: int
    since: float
    verdict_at: float
    settled: float
    streak_at: float
    alert: float
    cert_at: int
    hour: int
    up: int
    down: int
    mean: float
    recent: bytes
    last: bytes

    @property
    def stale_at(self) -> float:
        return self.verdict_at + 3 * self.interval + self.timeout


def decode_live(data: bytes | None) -> Live | None:
    if not data or len(data) < _HEAD.size:
        return None
    head = _HEAD.unpack_from(data)
    end = _HEAD.size + head[13] * RECENT.size
    live = Live._make((*head, data[_HEAD.size : end], data[end:]))
    return live if live.interval >= 1000 and live.state <= len(STATES) and end <= len(data) else None


def latency_ms(code: float) -> float:
    return code / 10 if code < 30000 else 3000 + (code - 30000) * 10


def encode_outcome(result: Result) -> int:
    return min(result.http_status or 0, 1023) * 64 + _REASON_NUMBERS[result.reason]


def encode_last(result: Result) -> str:
    """What the newest result has beyond its entry among the recent ones."""
    final_url = _SAME_URL if result.final_url == result.url else (result.final_url or "")[:500]
    expiry = int(result.cert_expires_at or 0) or ""
    return f"{round(result.at * 1000) % 1000}\t{final_url}\t{result.address or ''}\t{expiry}\t{result.detail}"


def decode_result(url: str, entry: tuple[int, ...], reporter: bytes | None, last: bytes = b"") -> Result:
    second, latency, outcome, _ = entry
    status, reason = divmod(outcome, 64)
    result = Result(url, second, _REASONS[reason] if reason < len(_REASONS) else "local")
    result.http_status, result.latency_ms = status or None, latency_ms(latency)
    result.worker, result.location = decode_reporter(reporter)
    with suppress(ValueError):  # only the newest result has this part
        milliseconds, final_url, address, expiry, result.detail = last.decode().split("\t", 4)
        result.at += int(milliseconds) / 1000
        result.final_url = url if final_url == _SAME_URL else final_url or None
        result.address, result.cert_expires_at = address or None, int(expiry) if expiry else None
    return result


def decode_reporter(reporter: bytes | None) -> tuple[str | None, str | None]:
    worker, _, location = (reporter or b"").decode(errors="replace").partition("\n")
    return worker or None, location or None


def decode_failure(data: bytes | None) -> Result | None:
    try:
        shown: Mapping[str, Any] = orjson.loads(data or b"")
        fields = {name: value for name, value in shown.items() if name in Result.__slots__}
        for name in ("at", "cert_expires_at"):
            fields[name] = fields[name] and datetime.fromisoformat(fields[name]).timestamp()
        return Result(**fields)
    except (ValueError, TypeError, AttributeError, KeyError):
        return None


def decode_incidents(monitor: Monitor, data: bytes | None) -> list[Incident]:
    incidents = []
    for line in (data or b"").decode(errors="replace").split("\n"):
        parts = line.split("\t", 4)
        if len(parts) == 5 and parts[0].isdecimal() and parts[1].isdecimal():
            start, end, held, reason, detail = parts
            incidents.append(
                Incident(monitor, int(start) / 1000, int(end) / 1000 or None, reason, detail, held == "1")
            )
    return incidents


def decode_history(data: bytes | None, live: Live | None, now_ms: int) -> History:
    """The stored buckets, with the running hour and the time for which the last verdict still speaks."""
    history = History(now_ms / 1000, {}, {}, {})
    if data and len(data) == HISTORY_SIZE:
        hour = int.from_bytes(data[:3], "little") * HOUR
        day = hour - hour % DAY
        for place, tally in _buckets(data[3:123], 3, 2, 3601, 1):
            history.hours[hour - (HOURS_KEPT - 1 - place) * HOUR] = tally
        for place, tally in _buckets(data[123:753], 5, 2, 86401, 1):
            history.days[day - (DAYS_KEPT - 1 - place) * DAY] = tally
        for place, tally in _buckets(data[753:], 6, 4, 2678401, 1000):
            history.months[month_start(hour, place + 1 - MONTHS_KEPT)] = tally
    if live and live.up + live.down:
        history.add(live.hour * HOUR, Tally(live.up / 1000, live.down / 1000, live.mean * live.up / 1000))
    if live and live.flags & COVERING and live.state in (STATES.index("up"), STATES.index("down")):
        _add_open_span(history, live, now_ms)
    return history


def _add_open_span(history: History, live: Live, now_ms: int) -> None:
    end = (live.verdict_at + live.interval if now_ms > live.stale_at else now_ms) / 1000
    start = live.settled / 1000
    while start < end:
        hour = int(start - start % HOUR)
        span = min(end, hour + HOUR) - start
        down = live.state == STATES.index("down")
        history.add(hour, Tally(0, span) if down else Tally(span, 0, span * latency_ms(live.latency)))
        start = hour + HOUR


def _buckets(data: bytes, time_size: int, mean_size: int, base: int, scale: int) -> list[tuple[int, Tally]]:
    size, found = time_size + mean_size, []
    for start in range(0, len(data), size):
        if both := int.from_bytes(data[start : start + time_size], "little"):
            up, down = divmod(both, base)
            mean = latency_ms(int.from_bytes(data[start + time_size : start + size], "little") / scale)
            found.append((start // size, Tally(up, down, mean * up)))
    return found
