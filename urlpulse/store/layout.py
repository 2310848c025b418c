"""Every record that is stored by position, declared once. Times and spans are milliseconds.

The order of fields is the stored format. To add one, put it last and give it a default: see `codecs.py`.
"""

from enum import IntEnum
from typing import NamedTuple

from urlpulse.flags import FLAGS
from urlpulse.model import address
from urlpulse.model.fleet import LANES
from urlpulse.model.history import DAYS_KEPT, HOURS_KEPT, MONTHS_KEPT
from urlpulse.model.incident import MAX_NOTES
from urlpulse.model.percentiles import BIN_RATIO, DAYS_APART, PERCENTS, bin_of
from urlpulse.model.sizes import parse_size
from urlpulse.model.times import DAY, HOUR
from urlpulse.model.value_types import MAX_LOCATIONS
from urlpulse.model.view import STATES
from urlpulse.store.codecs import Delimited, Float32, Float64, Packed, Uint8, Uint16, Uint32, lua_constants

FORMAT = 2
MAX_LABEL = 300  # characters of a name and URL that the index holds
RECENT_KEPT, INCIDENTS_KEPT = 32, 200
ENTRIES_KEPT, TIMELINES_BYTES = 20, 64 * 2**20
RETIRED_MS = 45 * DAY * 1000  # a removed monitor's score is this long after; release 1.0 drops it then
QUEUES = {"fast": ["fast"], "slow": ["slow"], "down": ["down", "down-new", "down-crowd"]}  # by lane
# A location has two sets of queues: for monitors that name it, and for those that any location checks.
NAMED_MARK, SHARED_MARK = "@", "*"


class Placing(IntEnum):
    """Where a live record's checks are made. lua/lib/locations.lua tells more."""

    ANYWHERE = 0
    NAMED = 1  # by one of the locations that it names
    EVERYWHERE = 2
    LOCAL = 3  # it is no monitor, but a monitor as one location sees it
    PUSHED = 4  # nowhere: see lua/lib/pushes.lua


class Record(NamedTuple):
    """A monitor as users defined it. Scripts keep the index from the first two fields, and read no JSON."""

    label: str
    tags: str  # with commas between them
    definition: str  # `[options by source, edits]` as JSON, and then a push monitor's token


class Recent(NamedTuple):
    """One result. These stand end to end, so this record alone can gain no field."""

    second: Uint32
    latency: Uint16  # coded: see `results.latency_ms`
    outcome: Uint16  # the HTTP status times 64, plus the reason's number
    reporter: Uint16


class Last(NamedTuple):
    """What the newest result has beyond its `Recent`."""

    millisecond: int
    final_url: str  # `=` if it is the monitor's own
    address: str
    cert_expires_at: str  # in seconds
    detail: str
    cert_starts: int = 0  # this and the next are `Result.cert_due`, in seconds
    cert_ends: int = 0
    steps: str = ""  # their timings and the protocols' versions: see `results.encode_last`


class Live(NamedTuple):
    """A monitor's schedule, its state and its latest results."""

    interval: Uint32
    timeout: Uint32
    phase: Uint32
    state: Uint8
    lane: Uint8
    latency: Uint16  # of the last up result, coded
    avoid: Uint16  # the reporter whose result the next check should test
    failures: Uint8
    recoveries: Uint8
    covering: bool  # the last verdict counts for the time since
    stale: bool  # the index lists it as stale
    stale_told: bool
    flapping: bool
    held: bool  # the open incident has lain wholly within maintenance
    cert_told: bool
    unsure: bool  # the last result was unknown
    streak: Uint8  # results in a row that speak against the state
    flips: Uint8  # changes of state that came close upon each other
    cert_stage: Uint8  # how many thresholds deep the last certificate warning was
    recent_count: Uint8
    failer: Uint16  # the reporter of the streak's first result
    since: Float64  # when the state began
    verdict_at: Float64  # the last up or down result; staleness counts from here
    settled: Float64  # time before this is counted in the history
    streak_at: Float64
    alert: Float64  # the start of the incident under which an alert is open, or 0
    cert_at: Uint32  # the expiry last warned of, in seconds
    hour: Uint32  # the one that is not yet in the history, with its time up and down and its mean latency
    up: Uint32
    down: Uint32
    mean: Float32
    recent: bytes  # `Recent`s, newest first
    last: bytes  # a `Last`
    address: Float64 = 0  # the key of its `Address`; 0 until a worker has looked it up
    once: Uint8 = 0  # 1 if its request may change something, and so is never repeated
    placing: Uint8 = 0  # a `Placing`
    retry: Uint32 = 0  # its `retry_interval`, if it has one
    unlogged: Uint8 = 0  # 1 + how many `recent` are not yet in the check log; 0 if that is not known
    cert_expires: Uint32 = 0  # the last that was seen, in seconds; it outlasts checks that get no certificate
    uncounted: Uint8 = 0  # 1 + how many `recent` are not yet in its percentiles; 0 before it had any


class Task(NamedTuple):
    """A check that is out, with all that the clock and a claim need to know of it."""

    ticket: Float64
    due: Float64
    lease: Float64  # until when the worker that claimed it may take; 0 before the claim
    mark_at: Float64  # when its monitor goes stale; 0 if never
    interval: Uint32
    timeout: Uint32
    latency: Uint16
    counted: Uint32  # missed slots that are already in the count
    lane: Uint8
    worker: bytes  # whose own queue it is on: a worker's name, a mark and a location's, or empty
    phase: Uint32 = 0  # this and the next three as in `Live`
    address: Float64 = 0
    avoid: Uint16 = 0
    once: Uint8 = 0
    is_down: Uint8 = 0
    queue: Uint8 = 0  # which of its lane's `QUEUES`
    waiting: Uint8 = 0  # 1 while it waits for its address, and 2 once it is released
    located: Uint8 = 0  # 1 once a worker has looked up its address
    placing: Uint8 = 0
    again: Uint8 = 0  # 1 if "check now" was asked for while it ran


class Placement(NamedTuple):
    """Where a monitor with `locations` or `every_location` is checked. Names have tabs between them."""

    named: str
    quorum: int  # 0 for a majority
    enrolled: str  # the locations that have a local record


class Wait(NamedTuple):
    """A push monitor's wait for its next push."""

    since: int  # its last push, or else when it was added or resumed
    has_pushed: bool
    last_gap: int  # between its last two pushes, or 0
    deadline: int  # when the clock judges it; also the ticket of that result
    token: str  # so that it is the same if a source removes the monitor and names it again


class Address(NamedTuple):
    """Where some of a shard's checks go: an IP address, or else a host. lua/lib/addresses.lua paces them."""

    monitors: Uint32
    load: Float64  # their checks a second
    max_rate: Float64  # for the whole fleet; 0 for none
    all_at: Float64  # when the token bucket for all checks is full again
    regular_at: Float64  # and the one for all but rechecks
    released_at: Float64  # what the waiting checks that were queued will make of `all_at`
    hung_at: Float64  # and the one for hanging checks that may go ahead of a crowd
    throttled_at: Float64  # its last 429
    has_waiting: bool
    name: bytes


class Incident(NamedTuple):
    start: int
    ended: int  # 0 while it is open
    held: bool  # it has lain wholly within maintenance
    reason: str
    detail: str


class Note(NamedTuple):
    incident: int  # its start
    at: int
    is_ack: bool
    ends: int  # for an acknowledgement; 0 for at recovery
    text: str


class Entry(NamedTuple):
    """A result in an incident's timeline."""

    outcome: int  # the numbers are as in `Recent`
    location: str
    worker: str
    second: int
    latency: int
    last: str  # a `Last`, if it is up
    failure: str  # or else all of it, as JSON


class Reporter(NamedTuple):
    worker: str
    location: str


class Heartbeat(NamedTuple):
    alive_until: int
    location: str  # empty unless it takes checks
    details: str  # its `ProcessStatus`, and the newest `format` that it knows, as JSON
    private: bool = False


class Tier(NamedTuple):
    """A history is its newest hour's number in three bytes, then each tier's buckets, oldest first.

    A bucket is `up * base + down` in seconds, and the coded mean latency of the time up, times `scale`.
    The last tier is followed by what `latencies.py` reads, and anything after that is kept as it is.
    """

    buckets: int
    time_size: int
    mean_size: int
    base: int
    scale: int


TIERS = {
    "hours": Tier(HOURS_KEPT, 3, 2, HOUR + 1, 1),
    "days": Tier(DAYS_KEPT, 5, 2, DAY + 1, 1),
    # A month's mean takes 744 small steps, which a coarser scale would round away.
    "months": Tier(MONTHS_KEPT, 6, 4, 31 * DAY + 1, 1000),
}
HISTORY_SIZE = 3 + sum(tier.buckets * (tier.time_size + tier.mean_size) for tier in TIERS.values())
# Old months give up their counts to stay within this, which fills a block of 1,280 bytes in Redis.
LATENCY_ROOM, LAST_BIN, SUMMARY = 384, bin_of(360_000), 255

RECENT, TASK, ADDRESS = Packed(Recent), Packed(Task), Packed(Address)
LIVE = Packed(Live, items=("recent", RECENT))
RECORD, REPORTER, HEARTBEAT = Delimited(Record, "\n"), Delimited(Reporter, "\n"), Delimited(Heartbeat, "\n")
LAST, INCIDENT = Delimited(Last, "\t"), Delimited(Incident, "\t")
NOTE = Delimited(Note, "\t")
ENTRY = Delimited(Entry, "\r")
PLACEMENT, WAIT = Delimited(Placement, "\n"), Delimited(Wait, "\n")

# What a Lua file gets by naming these in its `uses:` line.
LUA = {
    "Format": lambda: lua_constants(FORMAT=FORMAT),
    "States": lambda: lua_constants(**{s.upper(): rank for rank, s in enumerate([*STATES, "retired"])}),
    "Label": lambda: lua_constants(MAX_LABEL=MAX_LABEL),
    "Retired": lambda: lua_constants(RETIRED_MS=RETIRED_MS),
    "Lanes": lambda: lua_constants(
        LANES=dict(enumerate(LANES)),
        QUEUES=QUEUES,
        **{f"{lane.upper()}_LANE": rank for rank, lane in enumerate(LANES)},
    ),
    "Pacing": lambda: lua_constants(
        CATCHING_UP=address.CATCHING_UP,
        LEAST_TOTAL_RATE=address.LEAST_RATE,
        LEAST_TOTAL_BURST=address.LEAST_BURST,
        THROTTLED_CHECKS=address.THROTTLED_CHECKS,
        LONGEST_EASE_MS=address.LONGEST_EASE * 1000,
    ),
    "Placings": lambda: lua_constants(**{each.name: each.value for each in Placing}),
    "Placement": lambda: (
        f"{PLACEMENT.lua()}\n"
        + lua_constants(NAMED_MARK=NAMED_MARK, SHARED_MARK=SHARED_MARK, MAX_LOCATIONS=MAX_LOCATIONS)
    ),
    "Tiers": lambda: lua_constants(
        TIERS=[{"name": name, **tier._asdict()} for name, tier in TIERS.items()], HISTORY_SIZE=HISTORY_SIZE
    ),
    "Latencies": lambda: lua_constants(
        BIN_RATIO=BIN_RATIO,
        LAST_BIN=LAST_BIN,
        SUMMARY=SUMMARY,
        PERCENTS=list(PERCENTS),
        DAYS_APART=DAYS_APART,
        MONTHS_KEPT=MONTHS_KEPT,
        LATENCY_ROOM=LATENCY_ROOM,
    ),
    "Recent": lambda: f"{RECENT.lua()}\n{lua_constants(RECENT_KEPT=RECENT_KEPT)}",
    "Incident": lambda: f"{INCIDENT.lua()}\n{lua_constants(INCIDENTS_KEPT=INCIDENTS_KEPT)}",
    "Note": lambda: f"{NOTE.lua()}\n{lua_constants(NOTES_KEPT=MAX_NOTES)}",
    "Entry": lambda: (
        f"{ENTRY.lua()}\n{lua_constants(ENTRIES_KEPT=ENTRIES_KEPT, TIMELINES_BYTES=TIMELINES_BYTES)}"
    ),
    "CheckLog": lambda: lua_constants(CHECK_LOG_BYTES=parse_size(FLAGS["check_log"].default)),
    "Live": LIVE.lua,
    "Offsets": lambda: lua_constants(
        **{f"{name.upper()}_AT": LIVE.place(name) for name in ("recent_count", "cert_expires")},
        **{f"{name.upper()}_AT": RECENT.place(name) for name in ("outcome", "reporter")},
        LAST_ADDRESS=LAST.lua_pattern("address"),
        LAST_CERT=LAST.lua_pattern("cert_expires_at"),
    ),
    "Task": TASK.lua,
    "Address": ADDRESS.lua,
    "Wait": WAIT.lua,
    "Record": RECORD.lua,
    "Reporter": REPORTER.lua,
    "Heartbeat": HEARTBEAT.lua,
}


def decode_live(data: bytes | None) -> Live | None:
    live = LIVE.decode(data)
    return live if live and live.interval >= 1000 and live.state <= len(STATES) else None


def local_id(monitor_id: str, location: str) -> str:
    return f"{monitor_id}@{location}"


def names_in(text: str) -> list[str]:
    return text.split("\t") if text else []


def stale_at(live: Live) -> float:
    return live.verdict_at + 3 * live.interval + live.timeout
