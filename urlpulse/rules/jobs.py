"""When a job must next be heard from, and what it means if it is not. Here, times are seconds."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from urlpulse.model.cron import EARLY
from urlpulse.model.maintenance import Calendar, Span
from urlpulse.model.monitor import Monitor
from urlpulse.model.option_values import OPTIONS
from urlpulse.model.result import Result
from urlpulse.model.times import HOUR, exact_duration, format_moment

_ROUNDING = 0.0005  # stored times are whole milliseconds


def deadline_after(monitor: Monitor, push: float) -> float:
    """Its next run, plus its grace."""
    schedule = monitor.schedule
    return (schedule.awaited_after(push) if schedule else push + monitor.interval) + monitor.grace


def time_to_run(monitor: Monitor, start: float) -> float:
    """Healthchecks gives a job that has started its grace, which there is an hour by default."""
    if monitor.max_runtime:
        return monitor.max_runtime
    if monitor.grace and monitor.grace != OPTIONS["grace"].default:
        return monitor.grace
    return max(min(monitor.usual_gap(start), HOUR), monitor.grace)


class Silence(NamedTuple):
    """The time since a monitor's last push."""

    monitor: Monitor
    since: float
    has_pushed: bool  # if not, it is the time since the monitor was added or resumed
    last_gap: float  # between its last two pushes; 0 if there were not two
    started: float = 0  # if its job has said since then that it began
    must_end_by: float = 0  # while that job's end is waited for
    last_runtime: float = 0  # of its last good run, or 0 if it did not say

    def earliest_push(self, now: float) -> float:
        """When the push that is lacking may first have been sent."""
        if self.must_end_by:
            return self._first_start()
        schedule = self.monitor.schedule
        return schedule.latest(now - self.monitor.grace) - EARLY if schedule else self.since

    def judge(self, now: float, outages: Sequence[Span]) -> tuple[Result, float]:
        """The result of a deadline that has passed, and the next deadline.

        `outages` are the times in which URLPulse could not take a push.
        """
        monitor, grace = self.monitor, self.monitor.grace
        if self.must_end_by:
            started, limit = self._first_start(), exact_duration(time_to_run(monitor, self.started))
            excuses = _overlapping(outages, started, self.must_end_by)
            detail = f"the job started at {format_moment(started)}, and has not ended within {limit}"
            detail += "" if monitor.max_runtime else "; if it needs longer, set max_runtime"
            again = deadline_after(monitor, now)
        elif schedule := monitor.schedule:
            run = schedule.latest(now - grace)
            excuses = _overlapping(outages, run - EARLY, run + grace)
            detail = f"no push for the run of {schedule.local(run)} within {exact_duration(grace)} of grace"
            again = schedule.after(run) + grace
        else:
            allowed = monitor.interval + grace  # also from when we are back
            # The last push may have been sent when an outage began, and been held up until it was stored.
            sent = min((start for start, end in outages if start < self.since < end), default=self.since)
            excuses = [
                each
                for each in outages
                if now + _ROUNDING < each[1] + allowed and self._was_due_in(each, sent, now)
            ]
            began = (
                "the last came at" if self.has_pushed else "none has come since it was added or resumed at"
            )
            detail = (
                f"no push within {exact_duration(monitor.interval)} and {exact_duration(grace)}"
                f" of grace; {began} {format_moment(self.since)}"
            )
            runs = math.floor((now - grace - self.since + _ROUNDING) / monitor.interval)
            again = max((end for _, end in excuses), default=self.since + runs * monitor.interval) + allowed
        if excuses:
            return Result(monitor.shown_url, now, "local", _excuse(excuses, now)), again
        return Result(monitor.shown_url, now, "timeout" if self.must_end_by else "missed", detail), again

    def maintenance(self, calendar: Calendar, now: float) -> Span | None:
        """A job that was stopped for maintenance gets time to run again before its silence is told."""
        gap = self.monitor.usual_gap(now)
        extra = min(gap, HOUR) + self.monitor.grace
        span = calendar.touching(self.monitor, now - extra, now, look_back=gap)
        return span and (span[0], span[1] + extra)

    def _first_start(self) -> float:
        """Of the run whose end is waited for. The next may have begun since."""
        return min(self.started, round(self.must_end_by - time_to_run(self.monitor, self.started), 3))

    def _was_due_in(self, outage: Span, sent: float, now: float) -> bool:
        """Whether the job may have run then, taking it to be early or late by no more than its grace."""
        if not self.has_pushed:  # so nothing says at what time it runs
            return outage[1] > self.since
        interval, grace = self.monitor.interval, self.monitor.grace
        # We know when its runs end, but what was lost may be a start, which would have given it time.
        latest = min(outage[1] + self.last_runtime + grace, now - grace) - sent
        earliest = outage[0] - grace - self.since
        # An interval is often given with some slack, so the job's own rhythm counts too.
        rhythms = [interval, self.last_gap] if self.last_gap > interval / 2 else [interval]
        runs = [max(math.ceil(earliest / each), 1) * each for each in rhythms]
        # If its last push was sent again, or by hand, the job keeps to the times of the one before.
        # A run within the grace of the last push is that push's own.
        runs.append(((max(earliest, grace) + self.last_gap) // interval + 1) * interval - self.last_gap)
        return min(runs) <= latest + _ROUNDING


def _overlapping(outages: Iterable[Span], start: float, end: float) -> list[Span]:
    return [each for each in outages if each[0] < end and each[1] > start]


def _excuse(outages: Iterable[Span], now: float) -> str:
    start, end = max(outages, key=lambda outage: outage[1])
    until = "" if end >= now else f" until {format_moment(end)}"
    since = f" from {format_moment(start)}" if start else ""
    return f"a push was due while URLPulse could not take one{since}{until}"
