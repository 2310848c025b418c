"""The values that scripts share with Python. A script gets those that it names."""

from typing import Any

from urlpulse.model import address
from urlpulse.model.fleet import LANES
from urlpulse.model.sizes import parse_size
from urlpulse.rules.recent import RECENT
from urlpulse.rules.state import DOWN_LANE, SLOW_LANE, Placing
from urlpulse.settings import FLAGS
from urlpulse.store import layout
from urlpulse.store.encoding import states

CONSTANTS: dict[str, Any] = {
    "FORMAT": layout.FORMAT,
    "DOWN": layout.STATE_CODES["down"].decode(),
    "MAX_LABEL": layout.MAX_LABEL,
    "CHECK_LOG_BYTES": parse_size(FLAGS["check_log"].default),
    "OVERDUE_MS": layout.OVERDUE_MS,
    # Queues.
    "LANES": dict(enumerate(LANES)),
    "SLOW_LANE": SLOW_LANE,
    "DOWN_LANE": DOWN_LANE,
    "QUEUES": layout.QUEUES,
    "NAMED_MARK": layout.NAMED_MARK,
    "SHARED_MARK": layout.SHARED_MARK,
    **{each.name: each.value for each in Placing},
    # Pacing.
    "CATCHING_UP": address.CATCHING_UP,
    "LEAST_TOTAL_RATE": address.LEAST_RATE,
    "LEAST_TOTAL_BURST": address.LEAST_BURST,
    "THROTTLED_CHECKS": address.THROTTLED_CHECKS,
    "LONGEST_EASE_MS": address.LONGEST_EASE * 1000,
    # A stored state. Positions count from 1.
    "REVISION_SIZE": states.REVISION_SIZE,
    "HEAD_SIZE": states.HEAD_SIZE,
    "RECENT_SIZE": RECENT.size,
    "RECENT_COUNT_AT": states.offset_of("recent_count") + 1,
    "SCHEDULE_AT": states.offset_of("goes_stale_at") + 1,
    "ADDRESS_AT": states.offset_of("address") + 1,
    "WAS_UNKNOWN_AT": states.offset_of("was_unknown") + 1,
    "CERT_EXPIRES_AT": states.offset_of("cert_expires") + 1,
}


def lua_constants(names: set[str]) -> str:
    return "\n".join(
        f"local {name} = {_literal(value)}" for name, value in CONSTANTS.items() if name in names
    )


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"[{key!r}] = {_literal(item)}" for key, item in value.items()) + "}"
    return "{" + ", ".join(map(_literal, value)) + "}" if isinstance(value, list) else repr(value)
