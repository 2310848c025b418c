"""A monitor's definition, to and from its `layout.Record`."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import orjson

from urlpulse.model.definition import BY_HAND, Definition
from urlpulse.model.domain import Domain, domain_of
from urlpulse.model.errors import BadInput, URLPulseError
from urlpulse.model.ids import derive_id, url_id
from urlpulse.model.monitor import Monitor
from urlpulse.model.option_values import Options
from urlpulse.model.parameters import mask_parameters
from urlpulse.model.text import printable
from urlpulse.store import layout

CERTIFICATE_TAG, DOMAIN_TAG = "\x04", "\x05"


class CorruptRecord(URLPulseError):
    def __init__(self, monitor_id: str) -> None:
        super().__init__(
            f"the record of monitor {printable(monitor_id, 64)} is corrupt; remove it and add it again"
        )


def encode_record(monitor: Monitor, definition: Definition) -> bytes:
    label = whole_label(monitor)[: layout.MAX_LABEL]
    tags = [*monitor.tags]
    if definition.edits or not _has_id_of_only_url(monitor):
        named = url_ids(definition.options)
        if "url" in definition.edits:  # its sources still know it by their URLs
            named = named.union(*map(url_ids, definition.origins.values()))
        tags += map(url_tag, sorted(named - {monitor.id}))
    if monitor.depends_on:
        tags += map(parent_tag, monitor.depends_on)
    if definition.token:
        tags.append(token_tag(definition.token))
    if not monitor.paused and (domain := domain_of(monitor)):
        tags.append(DOMAIN_TAG + domain)
    return _record(label, tags, definition_parts(definition))


def _has_id_of_only_url(monitor: Monitor) -> bool:
    """Most URLs are written in their normal form, or lack only the slash, and then need not be split."""
    url = monitor.url
    if monitor.url_template or "=" in url:
        return False
    return derive_id(url if url.count("/") > 2 else url + "/") == monitor.id


def _record(label: str, tags: list[str], definition: list[Any]) -> bytes:
    return layout.RECORD.encode(layout.Record(label, ",".join(tags), _canonical(definition).decode()))


def definition_parts(definition: Definition) -> list[Any]:
    """The arguments that make it again."""
    parts = [definition.origins, definition.edits, definition.token, definition.restored]
    return parts[: 4 if definition.restored else 3 if definition.token else 2]


def encode_shown(monitor: Monitor) -> bytes:
    """A record with only what channels send, and so with no secret."""
    options = {"url": monitor.shown_url, "name": monitor.name, "description": monitor.description}
    shown: Options = {name: value for name, value in options.items() if value} | {"tags": monitor.tags}
    if monitor.cert_warning_given:
        shown["cert_warning"] = monitor.cert_warning
    return _record("", [], [{BY_HAND: shown}, {}])


def index_entries(monitor_id: str, record: bytes | None, state: str, cert_expires: int) -> set[bytes]:
    """`<tag>\\0<state><label>\\1<id>` for no tag and for each; one also for a certificate and a domain."""
    if not record:
        return set()
    label, tags, _ = layout.RECORD.decode(record) or layout.Record("", "", "")
    rest = f"\0{layout.STATE_CODES[state].decode()}{label}\1{monitor_id}"
    entries = {rest.encode()}
    for tag in tags.split(",") if tags else ():
        entry = f"{DOMAIN_TAG}\0{tag[1:]}\1{monitor_id}" if tag.startswith(DOMAIN_TAG) else tag + rest
        entries.add(entry.encode())
    if cert_expires:
        entries.add(certificate_entry(monitor_id, cert_expires).encode())
    return entries


def certificate_entry(monitor_id: str, expires: int) -> str:
    return f"{CERTIFICATE_TAG}\0{expires:011}\1{monitor_id}"


def domains_in(entries: Iterable[bytes]) -> set[bytes]:
    return {entry[2:].partition(b"\1")[0] for entry in entries if entry.startswith(DOMAIN_TAG.encode())}


def encode_domain(domain: Domain) -> str:
    return orjson.dumps(domain).decode()


def decode_domain(name: str, data: bytes | None) -> Domain:
    """One that is missing or corrupt has yet to be looked up."""
    try:
        return Domain(**orjson.loads(data or b""))
    except (ValueError, TypeError):
        return Domain(name)


def whole_label(monitor: Monitor) -> str:
    """What a search looks in."""
    address = monitor.shown_url.partition("://")[2] or monitor.shown_url
    return (f"{monitor.name} {address}" if monitor.name else address).lower()


def decode_record(monitor_id: str, record: bytes) -> tuple[Monitor, Definition]:
    try:
        definition = Definition(*orjson.loads(record.split(b"\n", 3)[2]))
        return definition.monitor(monitor_id), definition
    except (ValueError, TypeError, AttributeError, LookupError):
        raise CorruptRecord(monitor_id) from None


def decode_definition(monitor_id: str, record: bytes | None) -> Definition | None:
    """None if it is missing or corrupt."""
    try:
        return decode_record(monitor_id, record)[1] if record else None
    except CorruptRecord:
        return None


def options_digest(options: Options) -> str:
    """What a source's membership holds for a monitor, so that a sync can tell that nothing changed."""
    stored = {name: value for name, value in options.items() if name != "id" and value is not None}
    return hashlib.blake2b(_canonical(stored), digest_size=7).hexdigest()


def url_ids(options: Options) -> set[str]:
    """The ids that its URL stands for, as it is requested and as it is shown."""
    ids = set()
    for url in filter(None, (options.get("url"), options.get("url_template"))):
        with suppress(BadInput):  # a variable is the host
            ids.add(url_id(url))
            if (shown := mask_parameters(url, is_url=True)) != url:
                ids.add(url_id(shown))
    return ids


def url_tag(url_id: str) -> str:
    """A tag that no user can type, by which a monitor with an id of its own is found from its URL."""
    return f"\x02{url_id}"


def token_tag(token: str) -> str:
    """Another, by which a push monitor is found. As a hash, the time of a search tells nothing of a token."""
    return f"\x03{derive_id(token)}"


def parent_tag(parent_id: str) -> str:
    """Another, by which the monitors that depend on one are counted."""
    return f"\x07{parent_id}"


def _canonical(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
