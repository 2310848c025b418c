"""From what a rule made of a monitor to the commands that store it.

A command is Redis's, or in lower case, one of the operations in lua/lib/commit.lua.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, assert_never

from urlpulse.model.definition import Definition
from urlpulse.model.monitor import Monitor
from urlpulse.rules import effects, notes
from urlpulse.rules.locations import local_id
from urlpulse.rules.past import Past
from urlpulse.rules.recent import RECENT, newest
from urlpulse.rules.state import REMOVED, State
from urlpulse.rules.update import PastNeeded, Update
from urlpulse.store import layout
from urlpulse.store.encoding import history, latencies
from urlpulse.store.encoding.records import (
    CorruptRecord,
    certificate_entry,
    decode_record,
    domains_in,
    encode_shown,
    index_entries,
)
from urlpulse.store.encoding.states import REVISION_SIZE, encode_state
from urlpulse.store.keys import Keys
from urlpulse.store.redis.commands import Command
from urlpulse.store.updates.stored import Stored, decode_past, decode_update, encode_timeline

_NO_STATE, _NO_PAST = encode_state(State("")), Past()


class HistoryNeeded(Exception):
    """As `PastNeeded`. About one check in twenty adds to its history, and needs nothing else of the past."""


class Write:
    """One monitor's part of a commit. Whoever applies a rule to `update` may also set the other fields."""

    def __init__(self, keys: Keys, stored: Stored, reporter: int) -> None:
        self.keys, self.stored, self.reporter = keys, stored, reporter
        self.record = stored.record
        self.definition: Definition | None = None  # as it was read, unless `stored` came with its monitor
        monitor = stored.monitor
        if stored.record and not monitor:
            with suppress(CorruptRecord):
                monitor, self.definition = decode_record(stored.id, stored.record)
        self.update = decode_update(stored, monitor or Monitor(stored.id, stored.id))
        self.commands: list[Command] = []
        self.last_commands: list[Command] = []  # these follow the update's own
        self.histories: dict[str, bytes] = {}  # those that change, by their states' ids
        self.task, self.ticket = stored.id, 0  # with a ticket, it is written only while that is current
        self.reason, self.entry = (
            "",
            "",
        )  # of the result that it records: for the counts and the results stream
        self.when_full = False  # it takes next to no memory, and must work when Redis has none left
        state = self.update.state
        self.listed_as, self._cert_expires = state.listed_as, state.cert_expires
        self._goes_stale_at = state.goes_stale_at

    @property
    def has_lost_state(self) -> bool:
        return bool(self.stored.record) and self.listed_as == REMOVED

    def history_of(self, state_id: str) -> bytes | None:
        if self.stored.histories is None:
            raise HistoryNeeded
        return self.histories.get(state_id) or self.stored.histories.get(state_id)

    def acknowledgement_timer(self) -> Command:
        ack, key = notes.acknowledgement(self.update), self.keys.acks
        return ("ZADD", key, ack.ends, self.stored.id) if ack and ack.ends else ("ZREM", key, self.stored.id)

    def forget(self) -> None:
        """Nothing is left of a monitor that has been removed."""
        update, keys, own = self.update, self.keys, self.stored.id
        if update.known_past is None:  # or its incidents would stay
            raise PastNeeded
        update.state, update.wait, update.placement, update.known_past = State(own), None, None, Past()
        to_history = effects.CountHours, effects.Turn
        update.effects = [each for each in update.effects if not isinstance(each, to_history)]
        self.commands += [
            *self._forgetting(own),
            *self.leaving_trash(),
            ("HDEL", keys.failures, own),
            ("ZREMRANGEBYLEX", keys.check_log, f"[{own} ", f"({own}!"),
        ]

    def leaving_trash(self) -> list[Command]:
        return [("ZREM", self.keys.retired, self.stored.id), ("HDEL", self.keys.removed, self.stored.id)]

    def to_row(self, revision: bytes) -> tuple[Any, ...] | None:
        """None if nothing has changed."""
        stored, update, commands = self.stored, self.update, self.commands
        state, due = update.state, update.due.pop(self.task, 0)
        for effect in update.effects:
            commands += self._commands_for(effect)
        if update.due or not due:
            commands += self._schedule(due)
        if self.record != stored.record or state.listed_as != self.listed_as:
            commands += self._listing()
        elif state.cert_expires != self._cert_expires:
            commands += self._certificate()
        if update.wait or update.placement or stored.wait or stored.placement:
            commands += self._waits_and_places(revision)
        if update.known_past is not None and (stored.past or update.known_past != _NO_PAST):
            commands += self._past(update.known_past)
        for state_id, data in self.histories.items():
            commands.append(("HSET", self.keys.history, state_id, data))
        commands += self.last_commands
        body, old = encode_state(state), stored.state or b""
        if not (commands or due or self.ticket or body != (old[REVISION_SIZE:] or _NO_STATE)):
            return None
        goes_stale_at = state.goes_stale_at if self.task == stored.id else 0
        data = b"" if body == _NO_STATE else revision + body
        row = stored.id, old[:REVISION_SIZE], data, self.task, self.ticket, due or 0, goes_stale_at
        return (*row, self.reason, self.entry, commands)

    def _commands_for(self, effect: effects.Effect) -> Iterator[Command]:
        update = self.update
        match effect:
            case effects.Announce():
                yield _event(update, effect)
            case effects.CountHours(state_id):
                self.histories[state_id] = history.add_hours(self.history_of(state_id), [effect])
            case effects.Turn(state_id):
                self.histories[state_id] = history.add_turn(self.history_of(state_id), effect)
            case effects.CountLatencies(recent):
                own = self.stored.id
                self.histories[own] = latencies.add_results(self.history_of(own), recent, update.now)
            case effects.LogChecks(recent):
                yield "log", recent
            case effects.CancelTask(task):
                yield "cancel", task
            case effects.BringForward(task, moment, repeat):
                yield "bring_forward", task, moment, repeat
            case effects.EnsureScheduled(task, moment):
                yield "ZADD", self.keys.due, "NX", moment, task
            case effects.JoinAddress(address, interval):
                yield "join", address.key, interval, address.name, address.max_rate
            case effects.LeaveAddress():
                yield "leave", *effect
            case effects.EaseOff():
                yield "ease_off", *effect
            case effects.NoteOverturned():
                yield "overturned", *effect
            case effects.NoteUnattended():
                yield "ZADD", self.keys.unattended, update.now, ""
            case _:
                assert_never(effect)

    def _schedule(self, own_due: int | None) -> Iterator[Command]:
        """All but the moment that the row itself holds."""
        keys, state = self.keys, self.update.state
        for task, due in [*self.update.due.items(), *([(self.task, None)] if own_due is None else [])]:
            yield ("ZREM", keys.due, task) if due is None else ("ZADD", keys.due, due, task)
        if own_due is None:
            yield "ZREM", keys.watch, self.task
        elif not own_due and 0 < state.goes_stale_at < (self._goes_stale_at or 2**62):
            # That may be before the clock next meets it.
            yield "ZADD", keys.watch, state.goes_stale_at, state.id

    def _listing(self) -> Iterator[Command]:
        stored, state, keys = self.stored, self.update.state, self.keys
        if self.record != stored.record:
            yield (
                ("HSET", keys.monitors, stored.id, self.record)
                if self.record
                else ("HDEL", keys.monitors, stored.id)
            )
        entries = index_entries(stored.id, self.record, state.listed_as, state.cert_expires)
        new = [part for entry in entries for part in ("0", entry)]
        if stored.record:
            # Without its state, a monitor's place in the index is not known.
            places = layout.STATE_CODES if self.has_lost_state else [self.listed_as]
            old = set[bytes]().union(
                *[index_entries(stored.id, stored.record, place, self._cert_expires) for place in places]
            )
            yield "ZREM", keys.index, *old
            entries |= old
        if new:
            yield "ZADD", keys.index, *new
        for domain in domains_in(entries) if self.record != stored.record else ():
            yield "ZADD", keys.domain_changes, "0", domain

    def _certificate(self) -> Iterator[Command]:
        own, index, new = self.stored.id, self.keys.index, self.update.state.cert_expires
        if self._cert_expires:
            yield "ZREM", index, certificate_entry(own, self._cert_expires)
        if new:
            yield "ZADD", index, "0", certificate_entry(own, new)

    def _waits_and_places(self, revision: bytes) -> Iterator[Command]:
        stored, keys, wait, placement = self.stored, self.keys, self.update.wait, self.update.placement
        yield from self._field(keys.pushes, stored.wait, wait and layout.WAIT.encode(wait))
        local = placement.local if placement else {}
        names = placement and layout.Placement("\t".join(placement.named), placement.quorum, "\t".join(local))
        yield from self._field(
            keys.placements, stored.placement, layout.PLACEMENT.encode(names) if names else None
        )
        if placement and not stored.placement:
            yield "HSET", keys.meta, "placed", 1
        for location, state in local.items():
            if (body := encode_state(state)) != stored.local.get(location, b"")[REVISION_SIZE:]:
                yield "HSET", keys.states, state.id, revision + body
        for location in stored.local.keys() - local.keys():
            yield from self._forgetting(local_id(stored.id, location))

    def _past(self, past: Past) -> Iterator[Command]:
        keys, own, now, before = self.keys, self.stored.id, self.update.now, decode_past(self.stored)
        if past.incidents != before.incidents:
            yield from self._field(keys.incidents, b"?", layout.INCIDENT.encode_lines(past.incidents))
            for start in {each.start for each in before.incidents} - {each.start for each in past.incidents}:
                yield "ZREM", keys.incident_ends, f"{own} {start}"
                yield "drop_timeline", f"{own} {start}"
            for each in set(past.incidents) - set(before.incidents):
                yield "ZADD", keys.incident_ends, each.ended or "+inf", f"{own} {each.start}"
        if past.notes != before.notes:
            yield from self._field(keys.notes, b"?", layout.NOTE.encode_lines(past.notes))
            yield self.acknowledgement_timer()
        for start, timeline in past.timelines.items():
            if timeline != before.timelines.get(start):
                yield "save_timeline", f"{own} {start}", encode_timeline(timeline), now
        for state_id in before.drafts.keys() - past.drafts.keys():
            yield "drop_timeline", f"{state_id} 0"
        for state_id, draft in past.drafts.items():
            if draft != before.drafts.get(state_id):
                yield "save_timeline", f"{state_id} 0", encode_timeline(draft), now

    def _forgetting(self, state_id: str) -> list[Command]:
        self.histories.pop(state_id, None)
        hashes = self.keys.states, self.keys.history
        return [*(("HDEL", key, state_id) for key in hashes), ("drop_timeline", f"{state_id} 0")]

    def _field(self, key: str, old: bytes | None, new: bytes | None) -> Iterator[Command]:
        if new != old:
            yield ("HSET", key, self.stored.id, new) if new else ("HDEL", key, self.stored.id)


def _event(update: Update, event: effects.Announce) -> Command:
    """It carries what is sent of its monitor and result, because both may be gone when it is delivered."""
    shown = newest(event.recent)
    fields = {
        **{name: getattr(event, name) for name in ("type", "alert", "incident", "since", "ended", "expires")},
        "cause": event.cause,
        "detail": event.detail,
        "by": event.by,
        "monitor": update.state.id,
        "record": encode_shown(update.monitor),
        "result": event.recent[: RECENT.size] + event.last,
        **{name: "\t".join(names) for name, names in (event.votes._asdict() if event.votes else {}).items()},
    }
    flat = [
        part
        for name, value in fields.items()
        if value
        for part in (name, str(value) if isinstance(value, int) else value)
    ]
    return "event", shown.reporter if shown else 0, event.first_reporter, flat
