"""Every key's name: `<namespace>:{<shard>}:<name>`. docs/storage.md says what each holds."""

import zlib

# Scripts reach these as `K.<name>`, and add a suffix to those of the second table.
_NAMES = (
    *("timelines", "timelines_written", "check_log", "check_log_order", "check_log_size", "results"),
    *("meta", "monitors", "live", "history", "failures", "incidents", "timeline", "index", "retired"),
    *("due", "watch", "tickets", "corrupt", "counts", "maintenance", "processes", "reporters", "join_tokens"),
    *("notes", "acks"),
    *("events", "event_marks", "channels", "stored_channels", "stalls", "sources", "addresses", "paced"),
    *("placements", "unattended", "silent", "pushes", "outages", "removed"),
    *("logins", "status_pages"),
)
_PREFIXES = {name: f"{name}:" for name in ("queue", "source", "overturned", "channel", "alerts", "waiting")}
_PREFIXES |= {"lock": "turn:", "joined": "joined:", "draft": "draft:", "tried": "tried:"}


class Keys:
    """The keys of one shard. What belongs to the whole store lives on shard 0."""

    def __init__(self, namespace: str, shard: int) -> None:
        self._prefix = f"{namespace}:{{{shard}}}:"
        # One key that always exists and one that never does. While a Cluster moves the slot it then
        # answers TRYAGAIN, and so no script runs with half of the shard's keys on another node.
        self.declared = (self.meta, self._prefix + "absent")

    def __getattr__(self, name: str) -> str:
        if name not in _NAMES:
            raise AttributeError(name)
        return self._prefix + name

    def queue(self, lane: str, worker: str | None = None) -> str:
        return self._suffixed("queue", f"{lane}:{worker}" if worker else lane)

    def lock(self, work: str) -> str:
        return self._suffixed("lock", work)

    def alerts(self, channel: str) -> str:
        return self._suffixed("alerts", channel)

    def source(self, name: str) -> str:
        return self._suffixed("source", name)

    def draft(self, worker: str) -> str:
        return self._suffixed("draft", worker)

    def tried(self, ticket: str) -> str:
        return self._suffixed("tried", ticket)

    def _suffixed(self, name: str, suffix: str) -> str:
        return self._prefix + _PREFIXES[name] + suffix


def lua_keys(wanted: set[str]) -> str:
    names = {name: name for name in _NAMES} | _PREFIXES
    keys = ", ".join(f"{name} = prefix .. '{names[name]}'" for name in sorted(wanted))
    return f"local prefix = string.sub(KEYS[1], 1, -#'meta' - 1)\nlocal K = {{{keys}}}"


def shard_of(monitor_id: str, shards: int) -> int:
    return zlib.crc32(monitor_id.encode()) % shards
