"""A monitor's record: a line for its label, a line for its tags, and its definition as JSON.

The first two lines are for the scripts, which keep the index without reading JSON.
"""

import hashlib
from typing import Any

import orjson

from urlpulse.model.definition import Definition
from urlpulse.model.errors import BadInput, URLPulseError
from urlpulse.model.monitor import Monitor, Options, derive_id
from urlpulse.model.text import printable
from urlpulse.model.url import split_url

MAX_LABEL = 300  # what search sees of a name and URL


class CorruptRecord(URLPulseError):
    def __init__(self, monitor_id: str) -> None:
        super().__init__(
            f"the record of monitor {printable(monitor_id, 64)} is corrupt; remove it and add it again"
        )


def encode_record(monitor: Monitor, definition: Definition) -> str:
    address = monitor.shown_url.partition("://")[2] or monitor.shown_url
    label = (f"{monitor.name} {address}" if monitor.name else address).lower()[:MAX_LABEL]
    tags = ",".join([*monitor.tags, *map(url_tag, sorted(url_ids(monitor) - {monitor.id}))])
    return f"{label}\n{tags}\n{_canonical([definition.origins, definition.edits]).decode()}"


def decode_record(monitor_id: str, record: bytes) -> tuple[Monitor, Definition]:
    try:
        definition = Definition(*orjson.loads(record.split(b"\n", 2)[2]))
        return definition.monitor(monitor_id), definition
    except (ValueError, TypeError, IndexError, AttributeError, KeyError):
        raise CorruptRecord(monitor_id) from None


def options_digest(options: Options) -> str:
    """What a source's membership holds for a monitor, so that a sync can tell that nothing changed."""
    stored = {name: value for name, value in options.items() if name != "id" and value is not None}
    return hashlib.blake2b(_canonical(stored), digest_size=7).hexdigest()


def url_ids(monitor: Monitor) -> set[str]:
    """The ids that its URL stands for, as it is requested and as it is shown."""
    ids = {derive_id(split_url(monitor.url).normal)}
    if monitor.url_template:
        try:
            ids.add(derive_id(split_url(monitor.url_template).normal))
        except BadInput:
            return ids  # the variable is the host, or the whole URL
    return ids


def url_tag(url_id: str) -> str:
    """A tag that no user can type, by which a monitor with an id of its own is found from its URL."""
    return f"\x02{url_id}"


def _canonical(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
