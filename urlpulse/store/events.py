"""The event stream, one for each shard, as lua/lib/events.lua writes it."""

from urlpulse.model.event import Event
from urlpulse.model.monitor import Monitor
from urlpulse.store import layout
from urlpulse.store.records import CorruptRecord, decode_record


def decode_event(shard: int, entry_id: bytes, flat: list[bytes]) -> Event:
    fields = dict(zip(flat[::2], flat[1::2], strict=True))
    monitor_id = fields[b"monitor"].decode()
    try:
        monitor = decode_record(monitor_id, fields[b"record"])[0]
    except CorruptRecord:
        monitor = Monitor(monitor_id, monitor_id)

    def moment(name: bytes) -> float | None:
        return int(fields[name]) / 1000 if name in fields else None

    def own_id(name: bytes) -> str | None:
        return f"{monitor_id}-{fields[name].decode()}" if name in fields else None

    result = None
    if packed := fields[b"result"]:
        entry, last = layout.RECENT.unpack_from(packed), packed[layout.RECENT.size :]
        result = layout.decode_result(monitor.shown_url, entry, fields[b"reporter"], last)
    return Event(
        id=f"{entry_id.decode()}-{shard}",
        type=fields[b"type"].decode(),
        at=int(fields[b"at"]) / 1000,
        monitor=monitor,
        result=result,
        incident_id=own_id(b"incident"),
        alert_id=own_id(b"alert"),
        since=moment(b"since"),
        ended_at=moment(b"ended"),
        first_location=layout.decode_reporter(fields.get(b"failer"))[1],
        cause=fields.get(b"cause", b"").decode() or None,
    )
