"""Every key, `<namespace>:{<shard>}:<name>`, and how a backup carries it."""

import zlib
from enum import StrEnum
from typing import NamedTuple


class Carry(StrEnum):
    """The values stand in backup files. Down to STREAM, a key needs no code beyond its line in `KINDS`."""

    BY_ID = "by id"  # under monitors' ids, and read at one moment with the rest of each monitor
    BY_ID_AND_MORE = "by id and more"  # under `<id> <anything>`, and read after the monitors
    WHOLE = "whole"  # on shard 0
    EVERY_SHARD = "every shard"  # small; each shard gets what any had
    STREAM = "stream"  # an entry goes with its field `monitor`, or else to shard 0
    OWN_CODE = "own code"  # in store/backup/
    DERIVED = "derived"  # a restore builds it from the others
    TRANSIENT = "transient"  # a fleet that starts does without it


class Kind(NamedTuple):
    carry: Carry
    type: str = "hash"  # or "zset"; it matters down to EVERY_SHARD
    prefix: str = ""  # for a kind with many keys, each of which adds a suffix
    incidental: bool = False  # a fleet writes it unasked, so a store that has it still counts as empty


_DERIVED, _TRANSIENT = Kind(Carry.DERIVED), Kind(Carry.TRANSIENT)

# Scripts reach these as `K.<name>`.
KINDS = {
    # `format`, `shards`, the last ticket, and other marks of the shard.
    "meta": Kind(Carry.OWN_CODE, incidental=True),
    # Monitors and their past.
    "monitors": Kind(Carry.BY_ID),  # a `Record`
    # A `State`; one location's is under `<id>@<location>`, here and in `history`.
    "states": Kind(Carry.BY_ID),
    "history": Kind(Carry.BY_ID),  # uptime by hour, day and month, and then counts by latency
    "failures": Kind(Carry.BY_ID),  # the last result that was not up, with its evidence
    "incidents": Kind(Carry.BY_ID),  # `Incident` lines, newest first
    "notes": Kind(Carry.BY_ID),  # `Note` lines
    "acks": Kind(Carry.BY_ID, "zset"),  # by when an acknowledgement runs out
    "placements": Kind(Carry.BY_ID),  # a `Placement`
    "pushes": Kind(Carry.BY_ID),  # a `Wait`
    "removed": Kind(Carry.BY_ID),
    "retired": Kind(Carry.BY_ID, "zset"),
    "timelines": Kind(Carry.BY_ID_AND_MORE),  # under `<id> <start>`; the field `bytes` is their size
    "timelines_written": Kind(Carry.BY_ID_AND_MORE, "zset"),
    "check_log": Kind(Carry.OWN_CODE),  # blocks of `Recent`s
    "reporters": Kind(Carry.OWN_CODE, incidental=True),  # each `Reporter`'s number, and the reverse
    "counts": Kind(Carry.OWN_CODE, incidental=True),  # checks by reason, and missed slots
    "results": Kind(Carry.STREAM, incidental=True),
    "index": _DERIVED,  # see `index_entries`. Counts, filters and pages are ranges of it
    "incident_ends": _DERIVED,  # every incident as `<id> <start>`, by its end
    "due": _DERIVED,  # the schedule
    "watch": _DERIVED,  # monitors that may go stale before the clock next meets them
    "check_log_order": _DERIVED,
    "check_log_size": _DERIVED,
    # By id, a digest of the options that the source asks for.
    "source": Kind(Carry.DERIVED, prefix="source:"),
    # What belongs to the whole store.
    "sources": Kind(Carry.WHOLE, incidental=True),
    "join_tokens": Kind(Carry.WHOLE),
    "users": Kind(Carry.WHOLE),  # this and the next: an `Account`, by name
    "api_keys": Kind(Carry.WHOLE),
    "audit": Kind(Carry.WHOLE, "zset", incidental=True),  # see store/audit/log.py
    "audit_sizes": Kind(Carry.WHOLE, incidental=True),
    "status_pages": Kind(Carry.WHOLE),
    "stored_channels": Kind(Carry.WHOLE),
    "maintenance": Kind(Carry.EVERY_SHARD),
    "last_removal": Kind(Carry.EVERY_SHARD, "zset", incidental=True),
    "outages": Kind(Carry.EVERY_SHARD, "zset", incidental=True),  # when no push could be taken
    # Domains, by name.
    "domains": Kind(Carry.WHOLE, incidental=True),  # a `Domain`
    "domain_ends": Kind(Carry.WHOLE, "zset", incidental=True),  # those that are watched, by expiry
    "domain_reviews": Kind(Carry.WHOLE, "zset", incidental=True),  # by when the rule must next look
    "domain_changes": _DERIVED,  # on each shard: those whose monitors there have changed
    "domain_lookups": _TRANSIENT,  # those that are due, as `<ending> <since> <name>`
    # Alerts on their way.
    "stalls": Kind(Carry.WHOLE, incidental=True),  # the fleet's own open alerts
    "events": Kind(Carry.STREAM, incidental=True),
    "channels": _DERIVED,
    "channel": Kind(Carry.OWN_CODE, prefix="channel:", incidental=True),
    "alerts": Kind(Carry.OWN_CODE, prefix="alerts:", incidental=True),
    "event_marks": _TRANSIENT,
    "leases": _TRANSIENT,  # notifiers, by when they lose their channels
    "last_stored": _TRANSIENT,  # the revision of the channel that was stored last
    # Work in hand.
    "tickets": _TRANSIENT,  # a record for each task that is out
    "addresses": _TRANSIENT,
    "paced": _TRANSIENT,  # addresses at which tasks wait, by when one may next go
    "unattended": _TRANSIENT,  # this and the next: locations with no worker
    "silent": _TRANSIENT,
    "corrupt": _TRANSIENT,
    "processes": _TRANSIENT,
    "listeners": _TRANSIENT,  # web processes, by how far they have taken pushes
    "logins": _TRANSIENT,  # or a restore would bring back those that were ended since
    "signed_on": _TRANSIENT,  # an `Account` for each who came by single sign-on
    "check_log_unsorted": _TRANSIENT,
    "queue": Kind(Carry.TRANSIENT, prefix="queue:"),
    # The tasks that wait for an address, most urgent first.
    "waiting": Kind(Carry.TRANSIENT, prefix="waiting:"),
    "overturned": Kind(Carry.TRANSIENT, prefix="overturned:"),  # a reporter's failures that others overturned
    "lock": Kind(Carry.TRANSIENT, prefix="turn:"),
    "joined": Kind(Carry.TRANSIENT, prefix="joined:"),  # the workers that lately used a token
    "draft": Kind(Carry.TRANSIENT, prefix="draft:"),  # a monitor that a form wants tried, for seconds
    "tried": Kind(Carry.TRANSIENT, prefix="tried:"),
}

# The fields of `meta` that a backup carries from shard 0 to every shard, and the marks that it leaves behind.
META_CARRIED = ("check_log", "results_stream", "keep_removed", "maintenance", "listening", "time")
META_LEFT = (
    *("format", "shards", "ticket", "placed", "reporters", "reviewed", "rewinding", "outage", "void"),
    *("upgrading",),
)


class Keys:
    """The keys of one shard. What belongs to the whole store lives on shard 0."""

    def __init__(self, namespace: str, shard: int) -> None:
        self.prefix = f"{namespace}:{{{shard}}}:"
        # One key that always exists and one that never does. While a Cluster moves the slot it then
        # answers TRYAGAIN, and so no script runs with half of the shard's keys on another node.
        self.declared = (self.meta, self.prefix + "absent")

    def __getattr__(self, name: str) -> str:
        if name not in KINDS or KINDS[name].prefix:
            raise AttributeError(name)
        key = self.__dict__[name] = self.prefix + name  # so that it is found at once from now on
        return key

    def queue(self, lane: str, worker: str | None = None) -> str:
        return self._suffixed("queue", f"{lane}:{worker}" if worker else lane)

    def lock(self, work: str) -> str:
        return self._suffixed("lock", work)

    def channel(self, name: str) -> str:
        return self._suffixed("channel", name)

    def alerts(self, channel: str) -> str:
        return self._suffixed("alerts", channel)

    def source(self, name: str) -> str:
        return self._suffixed("source", name)

    def draft(self, worker: str) -> str:
        return self._suffixed("draft", worker)

    def tried(self, ticket: str) -> str:
        return self._suffixed("tried", ticket)

    def _suffixed(self, name: str, suffix: str) -> str:
        return self.prefix + KINDS[name].prefix + suffix


def lua_keys(wanted: set[str]) -> str:
    keys = ", ".join(f"{name} = prefix .. '{KINDS[name].prefix or name}'" for name in sorted(wanted))
    return f"local prefix = string.sub(KEYS[1], 1, -#'meta' - 1)\nlocal K = {{{keys}}}"


def shard_of(monitor_id: str, shards: int) -> int:
    return zlib.crc32(monitor_id.encode()) % shards
