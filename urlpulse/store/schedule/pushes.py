"""Push monitors in the store: finding one by its token, and the times in which no push could be taken."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from urlpulse.model.fleet import PushOutage
from urlpulse.model.maintenance import Span
from urlpulse.model.monitor import Monitor
from urlpulse.model.result import Result
from urlpulse.model.times import MINUTE
from urlpulse.rules.jobs import Silence
from urlpulse.rules.pushes import take_push, take_silence, take_start
from urlpulse.rules.recent import latency_ms
from urlpulse.store import layout
from urlpulse.store.encoding import results
from urlpulse.store.encoding.records import CorruptRecord, decode_record, token_tag
from urlpulse.store.encoding.states import decode_state
from urlpulse.store.schedule import tasks
from urlpulse.store.schedule.recording import Report
from urlpulse.store.scripts import script
from urlpulse.store.store import Store
from urlpulse.store.updates import commit

LISTEN_EVERY = 1.0
LONGEST_PAUSE = 5.0  # a web process that is further behind is out: jobs give up on it
LONGEST_SILENCE = 10 * MINUTE  # then it is taken to be gone for good, if another is there
MOST_WITH_ONE_TOKEN = 10  # on each shard


class Found(NamedTuple):
    shard: int
    monitor: Monitor
    now: float
    started: float = 0  # if its job has said that it began


class Late(NamedTuple):
    """A push monitor whose deadline has passed."""

    silence: Silence
    deadline: int
    last_failure: Result | None


class Hearing(NamedTuple):
    known_until: float  # every push that came before is stored, or fell in an outage
    outages: list[Span]
    ongoing: PushOutage | None = None


@script()
async def _listen(
    store: Store,
    shard: int,
    name: str,
    behind: float,
    is_new: bool,
    is_leaving: bool,
    longest_pause: float,
    longest_silence: float,
) -> None: ...


async def listen(
    store: Store, shard: int, name: str, behind: float = 0, *, is_new: bool = False, is_leaving: bool = False
) -> None:
    """Say that this web process has taken every push that came until `behind` seconds ago."""
    await _listen(store, shard, name, behind, is_new, is_leaving, LONGEST_PAUSE, LONGEST_SILENCE)


async def read_hearing(store: Store, shard: int, since: float, now: float) -> Hearing:
    """A job may call any of the web processes, so the one that is furthest behind counts."""
    keys = store.keys[shard]
    _, heard, furthest, flat = await store.read_at_once(
        shard,
        ("HGET", keys.meta, "listening"),
        ("ZRANGE", keys.listeners, 0, 0, "WITHSCORES"),
        ("ZRANGE", keys.outages, round(since * 1000), "+inf", "BYSCORE", "WITHSCORES"),
    )
    name, until = furthest or (b"", heard or 0)
    known_until, moments = float(until) / 1000, [float(each) / 1000 for each in flat]
    outages = list(zip(moments[::2], moments[1::2], strict=True))
    if now - known_until > LONGEST_PAUSE:
        return Hearing(now, [*outages, (known_until, now)], PushOutage(now - known_until, name.decode()))
    return Hearing(known_until, outages)


async def read_outage(store: Store, shard: int, now: float) -> PushOutage | None:
    """The one that is going on, if the shard has a push monitor."""
    ongoing, index = (await read_hearing(store, shard, now, now)).ongoing, store.keys[shard].index
    if ongoing and await store.connection.call("ZLEXCOUNT", index, "[\x03", "(\x04"):  # see `token_tag`
        return ongoing
    return None


async def find(store: Store, *tokens: str) -> list[Found]:
    """The monitors that have these tokens: one for each, unless a list gave it to several."""
    wanted, found = set(tokens), []
    ranges = [
        (f"[{tag}\0", f"({tag}\1", "BYLEX", "LIMIT", 0, MOST_WITH_ONE_TOKEN) for tag in map(token_tag, wanted)
    ]
    for shard in store.shards:
        index = store.keys[shard].index
        _, *tagged = await store.read_at_once(shard, *(("ZRANGE", index, *each) for each in ranges))
        if ids := [entry.rpartition(b"\1")[2].decode() for entries in tagged for entry in entries]:
            now_ms, columns = await store.read(shard, ["monitors", "states"], ids)
            for monitor_id, record, state in zip(ids, *columns.values(), strict=True):
                if (monitor := _monitor(monitor_id, record)) and monitor.push_token in wanted:
                    found.append(Found(shard, monitor, now_ms / 1000, _run(state)[0]))
    return found


async def read_late(store: Store, shard: int, ids: Sequence[str]) -> tuple[float, list[Late]]:
    """Redis's time, and those of the monitors that are still late."""
    now_ms, columns = await store.read(shard, ["monitors", "pushes", "failures", "states"], ids)
    late, corrupt = [], []
    for monitor_id, record, stored, failure, state in zip(ids, *columns.values(), strict=True):
        monitor, wait = _monitor(monitor_id, record), layout.WAIT.decode(stored)
        if record and not monitor:
            corrupt.append(monitor_id.encode())
        elif monitor and wait and wait.deadline <= now_ms:
            silence = Silence(monitor, wait.since / 1000, wait.has_pushed, wait.last_gap / 1000, *_run(state))
            late.append(Late(silence, wait.deadline, results.decode_failure(failure)))
    if corrupt:
        await tasks.mark_corrupt(store, shard, *corrupt)
    return now_ms / 1000, late


async def note_starts(store: Store, ids: Sequence[str]) -> None:
    await commit.apply_to_each(store, ids, lambda write: take_start(write.update))


def report_of_push(monitor: Monitor, result: Result, maintenance: Span | None) -> Report:
    return Report(monitor.id, result, take_push, maintenance)


def report_of_silence(late: Late, result: Result, maintenance: Span | None, again: float) -> Report:
    rule = partial(take_silence, deadline=late.deadline, next_deadline=round(again * 1000))
    return Report(late.silence.monitor.id, result, rule, maintenance)


def _run(data: bytes | None) -> tuple[float, float, float]:
    """When the job started, by when it must end, and how long its last good run took."""
    if not (state := decode_state("", data)):
        return 0, 0, 0
    return state.started / 1000, state.must_end_by / 1000, latency_ms(state.latency) / 1000


def _monitor(monitor_id: str, record: bytes | None) -> Monitor | None:
    try:
        return decode_record(monitor_id, record)[0] if record else None
    except CorruptRecord:
        return None
