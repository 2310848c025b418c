"""A maintenance window: a time, once or recurring, in which some monitors' alerts are held."""

import hashlib
import math
import secrets
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from itertools import islice, pairwise
from operator import itemgetter
from typing import Any

from urlpulse.model.cron import LONGEST_CRON, Schedule, first_run, time_zone
from urlpulse.model.errors import BadInput, about
from urlpulse.model.monitor import Monitor
from urlpulse.model.options import PARSERS
from urlpulse.model.repeats import in_words
from urlpulse.model.text import printable
from urlpulse.model.times import DAY, HOUR, MINUTE, format_duration, parse_duration, parse_moment

MAX_WINDOWS = 1000
MAX_MONITORS = 1000  # named one by one in a window; a tag may stand for any number
LONGEST = 366 * DAY
SECOND_TRY = MINUTE  # the same request to start now, within this long, is not meant as another window
STARTS_SHOWN = 3
_MOST_REMEMBERED = 30 * MAX_WINDOWS  # spans; a window has one for each check interval that it covers

Span = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Window:
    id: str
    monitors: Sequence[str]
    tags: Sequence[str]
    start: float  # of a recurring window: no time before this is maintenance
    duration: float
    cron: str | None = None
    timezone: str = "UTC"
    note: str | None = None
    end: float | None = None  # of a recurring window: no time after this is maintenance
    source: str | None = None  # the source whose list gave it; empty if that was imported
    scope: Sequence[str] | None = None  # of whoever planned it
    shared: bool | None = None  # never stored: a scope is shown only its own part of it
    planned_at: float | None = field(default=None, compare=False, repr=False)  # when it was first stored

    @classmethod
    def plan(
        cls,
        *,
        now: float,
        duration: object,
        monitors: Sequence[str] = (),
        tags: Sequence[str] = (),
        at: str | None = None,
        cron: str | None = None,
        timezone: str | None = None,
        note: str | None = None,
    ) -> "Window":
        """A new window from what the user gave; `monitors` are ids."""
        if not monitors and not tags:
            raise BadInput("name the monitors or a tag", field="monitors")
        check_monitor_count(len(monitors))
        with about("duration"):
            seconds = parse_duration(duration)
        if not 1 <= seconds <= LONGEST:
            raise BadInput("maintenance must last from 1s to 366d", field="duration")
        if len(cron or "") > LONGEST_CRON:
            raise BadInput(f"a cron schedule can have {LONGEST_CRON:,} characters", field="cron")
        timezone = timezone or "UTC"
        zone = time_zone(timezone)
        with about("at"):
            start = parse_moment(at, zone) if at else now
        window = cls(
            id=secrets.token_hex(4),
            monitors=sorted(set(monitors)),
            tags=PARSERS["tags"](tags),
            start=start,
            duration=seconds,
            cron=cron and " ".join(cron.split()),
            timezone=timezone,
            note=printable(note, 200) if note else None,
        )
        if window.next_span(now) is None:
            why = "that schedule never comes round" if cron else "that window has already ended"
            raise BadInput(why, field="cron" if cron else "at")
        if (gap := window._shortest_gap(now)) < seconds:
            # As with `* 3 * * *`, which would hold alerts for longer than was meant, or for ever.
            raise BadInput(
                f"that schedule starts again after {format_duration(gap)}, before the window ends",
                field="cron",
            )
        return window

    def next_span(self, moment: float) -> Span | None:
        """The first of its spans that ends after `moment`."""
        if not self.cron:
            return (self.start, self.start + self.duration) if self.start + self.duration > moment else None
        after = int(max(moment, self.start) - self.duration)
        # Asked from the full hour, the answer is mostly remembered already.
        begins = first_run(Schedule(self.cron, self.timezone), after - after % HOUR)
        if begins is not None and begins <= after:
            begins = first_run(Schedule(self.cron, self.timezone), after)
        if begins is None:
            return None
        span = max(begins, self.start), min(begins + self.duration, self.end or math.inf)
        return span if span[1] > max(span[0], moment) or not self.end else None

    def may_cover(self, monitor: Monitor) -> bool:
        """One that it names may since have left the scope in which it was planned."""
        return not self.scope or any(tag in monitor.tags for tag in self.scope)

    def is_on(self, moment: float) -> bool:
        span = self.next_span(moment)
        return span is not None and span[0] <= moment

    def next_starts(self, moment: float) -> list[float]:
        """The first few after `moment`."""
        starts: list[float] = []
        span = self.next_span(moment)
        while span and len(starts) < STARTS_SHOWN:
            if span[0] > moment:
                starts.append(span[0])
            span = self.next_span(math.ceil(span[1]))
        return starts

    @property
    def repeats(self) -> str | None:
        return in_words(self.cron) if self.cron else None

    def after(self, span: Span, now: float) -> "Window":
        """What keeps its id when `span` is ended."""
        if self.cron:
            return replace(self, start=math.ceil(span[1]))
        return replace(self, duration=now - self.start)

    def marked(self, now: float) -> "Window":
        """With an id that begins as it will for any other try at the same request."""
        asked = replace(self, id="", start=0 if self.start == now else self.start)
        return replace(self, id=hashlib.sha256(repr(asked).encode()).hexdigest()[:8] + self.id[:4])

    def is_second_try_at(self, earlier: "Window", now: float) -> bool:
        if self.id[:8] != earlier.id[:8] or not earlier.next_span(now):
            return False
        return bool(self.cron) or abs(self.start - earlier.start) < SECOND_TRY

    def until(self, moment: float) -> "Window":
        """What stays when it is ended or removed. It leaves its id free, for a list to give again."""
        past = replace(self, id=f"{self.id}.{round(moment * 1000)}", source=None)
        if self.cron:
            return replace(past, end=min(self.end or moment, moment))
        return replace(past, duration=min(self.duration, moment - self.start))

    def _shortest_gap(self, now: float) -> float:
        """Between its next starts, by the clock on the wall, so that daylight saving changes nothing."""
        if not self.cron:
            return math.inf
        from cronsim import CronSim

        starts = islice(CronSim(self.cron, datetime.fromtimestamp(now, UTC).replace(tzinfo=None)), 20)
        return min(((later - start).total_seconds() for start, later in pairwise(starts)), default=math.inf)

    def to_stored(self) -> dict[str, Any]:
        """The stored id of a list's window is a digest of this, so fields that are unset stay out."""
        return {
            k: v
            for k, v in asdict(self).items()
            if k != "planned_at" and (v is not None or k not in ("end", "source", "scope", "shared"))
        }


class Calendar:
    """All windows, arranged to answer for each of many checks."""

    def __init__(self, windows: Iterable[Window] = ()) -> None:
        self.windows = list(windows)
        self._by_monitor: dict[str, list[Window]] = {}
        self._by_tag: dict[str, list[Window]] = {}
        self._spans: dict[tuple[str, float], tuple[float, Span | None]] = {}
        self._tag_spans: dict[tuple[str, float], tuple[float, float, list[Span]]] = {}
        for window in self.windows:
            for monitor_id in window.monitors:
                self._by_monitor.setdefault(monitor_id, []).append(window)
            for tag in window.tags:
                self._by_tag.setdefault(tag, []).append(window)

    def active(self, monitor: Monitor, moment: float) -> Span | None:
        return self.touching(monitor, moment, moment)

    def touching(self, monitor: Monitor, start: float, end: float, look_back: float = 0) -> Span | None:
        """The monitor's maintenance within `start` to `end`; failing that, any in the `look_back` before."""
        for earlier in (0, look_back) if look_back else (0,):
            begun = []
            for window in self._by_monitor.get(monitor.id, ()):
                span = self._next_span(window, start, earlier)[1]
                if span and span[0] <= end and window.may_cover(monitor):
                    begun.append(span)
            for tag in monitor.tags:
                if tag in self._by_tag:
                    spans = self._next_spans(tag, start, earlier)
                    if spans and spans[0][0] <= end:
                        begun += spans[: bisect_right(spans, (end, math.inf))]
            if begun:
                return max(begun, key=itemgetter(1))
        return None

    def _next_spans(self, tag: str, start: float, earlier: float) -> list[Span]:
        """In order. A tag may have all the windows, which are too many to go through for each monitor."""
        since, until, spans = self._tag_spans.get((tag, earlier), (math.inf, math.inf, []))
        if not since <= start - earlier < until:
            found = [self._next_span(window, start, earlier) for window in self._by_tag[tag]]
            spans = sorted(span for _, span in found if span)
            since, until = max(asked for asked, _ in found), min((end for _, end in spans), default=math.inf)
            if len(self._tag_spans) > MAX_WINDOWS:
                self._tag_spans.clear()
            self._tag_spans[tag, earlier] = since, until, spans
        return spans

    def _next_span(self, window: Window, start: float, earlier: float) -> tuple[float, Span | None]:
        """With the moment from which that is known to be the next."""
        # Working out a cron schedule costs more than a check does, and its answer holds until the span ends.
        moment = start - earlier
        asked, span = self._spans.get((window.id, earlier), (math.inf, None))
        if moment < asked or (span and moment >= span[1]):
            asked, span = moment, window.next_span(moment)
            if len(self._spans) > _MOST_REMEMBERED:
                self._spans.clear()
            self._spans[window.id, earlier] = asked, span
        return asked, span


def check_monitor_count(count: int) -> None:
    if count > MAX_MONITORS:
        raise BadInput(f"a window can name {MAX_MONITORS:,} monitors; use a tag for more", field="monitors")
