"""Uptime Kuma: the JSON backup of 1.x, and kuma.db of any version."""

import base64
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import orjson

from urlpulse.lists.document import items_of
from urlpulse.lists.limits import MAX_NESTING
from urlpulse.lists.rows import Findings
from urlpulse.lists.tools.entry import (
    Entry,
    is_true,
    json_path,
    json_value,
    mapping,
    number,
    several,
    text,
    translate,
)
from urlpulse.model.errors import BadInput
from urlpulse.model.text import printable

Record = dict[str, Any]

_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "xml": "text/xml; charset=utf-8",
}


def is_kuma(document: Any) -> bool:
    return isinstance(document, dict) and "monitorList" in document


def read_backup(document: Any) -> Findings:
    if not is_kuma(document):
        raise BadInput("is no Uptime Kuma backup: it has no monitorList")
    monitors, proxies = (
        [_record(item) for _, item in items_of(document.get(key)) if isinstance(item, dict)]
        for key in ("monitorList", "proxyList")
    )
    return _monitors(monitors, proxies)


def read_database(file: IO[bytes], path: str | None) -> Findings:
    import sqlite3

    with ExitStack() as stack:
        if path is None:
            copy = stack.enter_context(tempfile.NamedTemporaryFile())
            file.seek(0)
            shutil.copyfileobj(file, copy)
            copy.flush()
            path = copy.name
        # A running Kuma has its latest changes in the log. Without one, nothing must be made beside the file.
        real = Path(path).resolve()
        mode = "mode=ro" if Path(f"{real}-wal").exists() else "immutable=1"
        try:
            database = stack.enter_context(closing(sqlite3.connect(f"{real.as_uri()}?{mode}", uri=True)))
            database.row_factory = sqlite3.Row
            database.execute("BEGIN")
            names = {
                row[0] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            }
            if "monitor" not in names:
                raise BadInput("is an SQLite database, but not Uptime Kuma's")
            monitors, proxies, tags, taggings = (
                [_record(dict(row)) for row in database.execute(f"SELECT * FROM {name}")]
                if name in names
                else []
                for name in ("monitor", "proxy", "tag", "monitor_tag")
            )
        except sqlite3.Error as error:
            raise BadInput(f"is a database that cannot be read: {printable(str(error), 80)}") from None
    tag_names = {tag.get("id"): tag.get("name") for tag in tags}
    by_id = {monitor.get("id"): monitor for monitor in monitors}
    for tagging in taggings:
        tag = {"name": tag_names.get(tagging.get("tagid")), "value": tagging.get("value")}
        by_id.get(tagging.get("monitorid"), {}).setdefault("tags", []).append(tag)
    return _monitors(monitors, proxies)


def _record(fields: Record) -> Record:
    """The backup's `ignoreTls` and the database's `ignore_tls` both become `ignoretls`."""
    return {key.replace("_", "").lower(): value for key, value in fields.items()}


def _monitors(monitors: list[Record], proxies: list[Record]) -> Findings:
    groups = {text(monitor.get("id")): monitor for monitor in monitors if monitor.get("type") == "group"}
    for monitor in monitors:
        monitor["groups"] = list(_ancestors(monitor, groups))
    return translate(
        ((f"monitor {text(m.get('id'))}".strip(), m) for m in monitors if m.get("type") != "group"),
        False,
        lambda monitor: "/".join(text(group.get("name")) for group in reversed(monitor["groups"])),
        partial(_monitor, proxies={text(proxy.get("id")): proxy for proxy in proxies}),
    )


def _ancestors(monitor: Record, groups: dict[str, Record]) -> Iterator[Record]:
    for _ in range(MAX_NESTING):
        if monitor.get("parent") is None or text(monitor["parent"]) not in groups:
            return
        yield (monitor := groups[text(monitor["parent"])])


def _monitor(entry: Entry, proxies: dict[str, Record]) -> None:
    monitor = entry.fields
    kind = text(monitor.get("type")).strip().lower()
    if kind not in ("http", "keyword", "json-query", "real-browser"):
        raise BadInput(f"is a {printable(kind, 20)} check, not one of HTTP")
    if is_true(monitor.get("upsidedown")):
        raise BadInput("is upside down (up when it fails), which has no equal here")
    entry.set_url(monitor.get("url"), str)
    for group in monitor["groups"]:
        entry.add("tags", group.get("name"))
    for tag in several(monitor.get("tags")):
        tag = mapping(tag, "tags")
        entry.add("tags", tag.get("name"))
        entry.add("tags", f"{tag.get('name')}:{tag['value']}" if tag.get("value") else None)
    if not all(is_true(one.get("active", True)) for one in (monitor, *monitor["groups"])):
        entry.set("paused", True)
    entry.set("interval", monitor.get("interval"))
    if timeout := number(monitor.get("timeout") or 0, "timeout"):
        entry.set("timeout", min(timeout, 300))  # Kuma's default is most of the interval, however long
    if monitor.get("maxretries") is not None:
        entry.set("failures", min(int(number(monitor["maxretries"], "maxretries")) + 1, 100))
    if monitor.get("maxredirects") is not None:
        entry.set("max_redirects", min(int(number(monitor["maxredirects"], "maxredirects")), 30))
    statuses = monitor.get("acceptedstatuscodes") or _json(monitor, "acceptedstatuscodesjson")
    entry.set("expect_status", statuses or None)
    entry.set("ip_version", {"ipv4": 4, "ipv6": 6}.get(text(monitor.get("ipfamily"))))
    if is_true(monitor.get("ignoretls")):
        entry.set("insecure", True)
    _request(entry)
    _content(entry, kind)
    if monitor.get("proxyid"):
        _proxy(entry, proxies.get(text(monitor["proxyid"])))
    for key, what in (("cachebust", "the cache buster"), ("resendinterval", "resending (see --remind)")):
        if text(monitor.get(key)).lower() not in ("", "0", "false"):
            entry.lacks(what)


def _json(monitor: Record, key: str) -> Any:
    value = monitor.get(key)
    try:
        return orjson.loads(value.strip() or "null") if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        raise BadInput(f"{key}: is not valid JSON") from None


def _request(entry: Entry) -> None:
    monitor, headers = entry.fields, {}
    if text(monitor.get("method")).upper() != "GET":
        entry.set("method", monitor.get("method"))
    if text(monitor.get("body")).strip():
        entry.set("body", monitor["body"])
        headers["Content-Type"] = _CONTENT_TYPES.get(
            text(monitor.get("httpbodyencoding")), "application/json"
        )
    # Before there was a choice of methods, a user name alone meant Basic.
    method = text(monitor.get("authmethod", "basic" if monitor.get("basicauthuser") else ""))
    if method == "basic":
        login = f"{text(monitor.get('basicauthuser'))}:{text(monitor.get('basicauthpass'))}"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    elif method == "bearer":
        headers["Authorization"] = f"Bearer {text(monitor.get('bearertoken'))}"
    elif method == "mtls":
        raise BadInput("has a client certificate; save it to a file, and add the monitor with --client-cert")
    elif method not in ("", "null"):
        raise BadInput(f"logs in with {printable(method, 20)}, which has no equal here")
    own = {name: text(value) for name, value in mapping(_json(monitor, "headers"), "headers").items()}
    headers = {name: value for name, value in headers.items() if name.lower() not in map(str.lower, own)}
    entry.set("headers", {**headers, **own} or None)


def _content(entry: Entry, kind: str) -> None:
    monitor = entry.fields
    if kind == "keyword":
        entry.add(
            "reject_text" if is_true(monitor.get("invertkeyword")) else "expect_text", monitor.get("keyword")
        )
    elif kind == "json-query":
        query, comparison = text(monitor.get("jsonpath")).strip(), monitor.get("jsonpathoperator") or "=="
        path = json_path(query.removeprefix("$")) if query[:2] in ("$", "$.", "$[") else json_path(query)
        if path and comparison in ("==", "!=", "<", "<=", ">", ">="):
            entry.add("expect_json", f"{path} {comparison} {json_value(text(monitor.get('expectedvalue')))}")
        else:
            entry.lacks(f"the JSON query '{query} {comparison} …'")
    elif kind == "real-browser":
        entry.remarks.append("is checked with a plain request here, not in a browser")
    if _json(monitor, "conditions"):
        entry.lacks("the list of conditions")


def _proxy(entry: Entry, proxy: Record | None) -> None:
    if proxy is None:
        entry.remarks.append("its proxy is not in the file, and was left out")
    elif is_true(proxy.get("active", True)):
        if proxy.get("protocol") not in ("http", "https"):
            raise BadInput(
                f"needs a {printable(text(proxy.get('protocol')), 20)} proxy, which has no equal here"
            )
        user, password = (quote(text(proxy.get(key)), safe="") for key in ("username", "password"))
        login = f"{user}:{password}@" if is_true(proxy.get("auth")) else ""
        entry.set("proxy", f"{proxy['protocol']}://{login}{proxy.get('host')}:{proxy.get('port')}")
