"""Adding, editing, pausing and removing. An edit is no verdict: it covers no time, and leaves `stale` so."""

from typing import NamedTuple

from urlpulse.model.monitor import Monitor
from urlpulse.model.result import DOWN
from urlpulse.model.times import MINUTE
from urlpulse.rules import alerts, degraded, incidents, locations, pushes, schedule, uptime
from urlpulse.rules.effects import BringForward, CancelTask
from urlpulse.rules.state import FAST_LANE, PAUSED, PENDING, REMOVED, Placing, State, fresh_for
from urlpulse.rules.update import Placement, Update


class Timing(NamedTuple):
    """What a state holds of its monitor's options."""

    interval: int
    timeout: int
    phase: int
    placing: int

    @classmethod
    def of(cls, monitor: Monitor) -> "Timing":
        if monitor.is_push:
            timeout, placing = monitor.grace, Placing.PUSHED
        elif monitor.every_location:
            timeout, placing = monitor.timeout, Placing.EVERYWHERE
        else:
            timeout, placing = monitor.timeout, Placing.NAMED if monitor.locations else Placing.ANYWHERE
        interval = MINUTE if monitor.cron else monitor.interval  # a schedule's own gaps are in `awaited`
        return cls(round(interval * 1000), round(timeout * 1000), monitor.phase_ms, placing)


def edit(update: Update, before: Monitor | None, *, at_once: bool = True, check_now: bool = False) -> None:
    """Brings the state in line with `update.monitor`. One that is checked as before is not disturbed.

    Without `at_once`, its next check waits for its slot.
    """
    state, monitor = update.state, update.monitor
    timing, is_new_check = Timing.of(monitor), before is None or not before.is_checked_like(monitor)
    if not is_new_check and _fits(update, timing):
        return _carry_on(update, at_once, check_now)
    was_active, was_pushed = state.is_active, state.placing == Placing.PUSHED
    is_new_url = before is not None and before.url != monitor.url
    if before or was_active:
        update.effects.append(CancelTask(state.id))
    _take_options(update, state, timing, is_new_url)
    if update.placement or monitor.is_placed:
        # A location with no worker cannot make the new check, so its verdict on the old one must not stand.
        _place(update, timing, is_new_url, keep_silent=not is_new_check or monitor.paused or not was_active)
    if monitor.is_push:
        is_new_schedule = before is not None and before.schedule != monitor.schedule
        return pushes.start_waiting(
            update, goes_on=was_pushed and was_active, is_new_schedule=is_new_schedule
        )
    update.wait, state.started, state.must_end_by = None, 0, 0
    if state.is_active:
        update.due[state.id] = update.now if at_once else state.slot_after(update.now)
    return None


def remove(update: Update) -> None:
    """Its past stays, so that it can come back."""
    for state in update.states:
        update.effects.append(CancelTask(state.id))
        _stop(update, state, REMOVED)


def skip_maintenance(update: Update, maintenance: tuple[int, int]) -> None:
    """A change may count the time since the last check, and must leave out what a result would."""
    for state in update.states:
        uptime.skip_maintenance(update, state, maintenance, update.now)


def set_back(update: Update) -> None:
    """Redis's time was set back. Otherwise nothing would look stale until it had caught up."""
    for state in update.states:
        state.verdict_at = min(state.verdict_at, update.now)
    if update.wait:
        pushes.set_back(update, update.wait)


def _fits(update: Update, timing: Timing) -> bool:
    """If not, the state was lost or is corrupt."""
    state, monitor = update.state, update.monitor
    return (
        timing == (state.interval, state.timeout, state.phase, state.placing)
        and (state.name == PAUSED if monitor.paused else state.is_active)
        and (update.placement is not None or not monitor.is_placed)
    )


def _carry_on(update: Update, at_once: bool, check_now: bool) -> None:
    state = update.state
    if state.placing == Placing.PUSHED:
        pushes.keep_waiting(update, check_now=check_now)
    elif check_now and state.is_active:
        for each in update.states if state.placing == Placing.EVERYWHERE else [state]:
            moment = update.now if at_once else each.slot_after(update.now)
            update.effects.append(BringForward(each.id, moment, repeat=at_once))


def _take_options(update: Update, state: State, timing: Timing, is_new_url: bool) -> None:
    if update.monitor.paused:
        _stop(update, state, PAUSED)
    elif not state.is_active:
        state.name, state.since, state.verdict_at = PENDING, update.now, update.now
    state.streak, state.recheck_of, state.lane = 0, 0, FAST_LANE
    if is_new_url:
        state.cert_expires = 0
        degraded.forget(update, state, cause="changed")
    schedule.leave_address(update, state)  # its URL, method or interval may differ, so it is looked up again
    _keep_freshness(update, state, timing)
    state.interval, state.timeout, state.phase, state.placing = timing
    state.awaited = 0


def _keep_freshness(update: Update, state: State, timing: Timing) -> None:
    """A new interval makes no monitor stale, and none that is stale fresh."""
    now, fresh_until, allowed = update.now, state.fresh_until, fresh_for(timing.interval, timing.timeout)
    is_cut_short = state.verdict_at + allowed < min(fresh_until, now + timing.interval + timing.timeout)
    if now > fresh_until:
        uptime.end_cover(update, state, now)
        state.verdict_at = min(state.verdict_at, now - allowed - 1)
    elif state.placing == timing.placing == Placing.PUSHED:  # a push speaks until the next is late
        uptime.count_until(update, state, now)
        if is_cut_short:
            state.verdict_at = min(now, fresh_until - allowed)
    elif is_cut_short or state.interval != timing.interval:
        # The last verdict spoke for one old interval. The wait for the next starts anew, but only once.
        waits_from = now if state.covering else min(now, max(state.verdict_at, fresh_until - allowed))
        uptime.end_cover(update, state, min(now, state.next_verdict_by))
        state.verdict_at = waits_from


def _place(update: Update, timing: Timing, is_new_url: bool, *, keep_silent: bool) -> None:
    """The local states leave the schedule until the monitor enrols them again."""
    monitor, placement = update.monitor, update.placement or Placement()
    placement.named, placement.quorum = sorted(monitor.locations), monitor.quorum or 0
    for location, local in list(placement.local.items()):
        is_shared = monitor.every_location and (keep_silent or location in update.attendance.shared)
        if location in placement.named if placement.named else is_shared:
            update.effects.append(CancelTask(local.id))
            _take_options(update, local, timing._replace(placing=Placing.LOCAL), is_new_url)
            update.due[local.id] = None
        else:
            locations.forget_location(update, placement, location)
    update.placement = placement if monitor.is_placed else None


def _stop(update: Update, state: State, name: str) -> None:
    schedule.leave_address(update, state)
    uptime.end_cover(update, state, update.now)
    if state is update.state:
        if state.name == DOWN:
            incidents.end_incident(update, update.now, by=name)
        alerts.close_alerts(update, cause=name)
    degraded.forget(update, state, cause=name)
    if state.name != name:
        state.name, state.since = name, update.now
    state.flips = state.streak = state.recheck_of = state.awaited = state.started = state.must_end_by = 0
    state.listed_stale = state.held = state.was_unknown = False
    update.due[state.id] = None
