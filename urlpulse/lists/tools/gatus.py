"""Gatus's config.yaml."""

import operator
import re
from functools import partial
from typing import Any

import orjson

from urlpulse.lists.document import items_of
from urlpulse.lists.rows import Findings, Remark, Skip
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
from urlpulse.model.times import parse_duration
from urlpulse.model.url import MAX_URL_LENGTH

_VARIABLE = re.compile(r"\$\$|\$\{([A-Za-z_]\w*)\}|\$([A-Za-z_]\w*)", re.ASCII)
_ORDERS = {"<=": operator.le, ">=": operator.ge, ">": operator.gt, "<": operator.lt}
_MIRRORED = {"==": "==", "!=": "!=", "<=": ">=", ">=": "<=", ">": "<", "<": ">"}
_PLACEHOLDER = re.compile(r"(?:(?:len|has)\()?\[[A-Za-z_]+\]")
_EVERY_STATUS = range(100, 600)
_NEEDED_TO_CONNECT = ("oauth2", "identity-aware-proxy", "kerberos", "tunnel")


def endpoints(document: Any) -> Any:
    """Before version 4 they were called services."""
    return (document.get("endpoints") or document.get("services")) if isinstance(document, dict) else None


def is_gatus(document: Any) -> bool:
    return any(isinstance(item, dict) and "conditions" in item for _, item in items_of(endpoints(document)))


def read_gatus(document: Any, local: bool) -> Findings:
    if endpoints(document) is None:
        raise BadInput("is no Gatus configuration: it has no endpoints")
    providers = document.get("alerting")
    one = partial(_endpoint, providers=providers if isinstance(providers, dict) else {})
    yield from translate(items_of(endpoints(document)), local, lambda fields: text(fields.get("group")), one)
    for section, what in (
        ("external-endpoints", "pushes its own results"),
        ("suites", "is a suite of steps"),
    ):
        for where, item in items_of(document.get(section)):
            name = printable(text(item.get("name")), 60) if isinstance(item, dict) else section
            yield Skip(f"{where} ({name})", f"{what}, which has no equal here")
    if document.get("maintenance"):
        yield Remark("'maintenance'", "was left out; set windows with `urlpulse maintenance add`")


def _fill(entry: Entry, value: Any) -> str:
    def replace(found: re.Match[str]) -> str:
        return "$" if found[0] == "$$" else entry.variable(found[1] or found[2], found[0])

    return _VARIABLE.sub(replace, text(value))


def _endpoint(entry: Entry, providers: dict[str, Any]) -> None:
    fields, fill = entry.fields, partial(_fill, entry)
    scheme = re.match(r"\s*([a-z]+)://", text(fields.get("url")).lower())
    kind = "dns" if fields.get("dns") else scheme[1] if scheme else "http"
    if kind not in ("http", "https"):
        raise BadInput(f"is a check of {printable(kind.upper(), 20)}, not of HTTP")
    entry.set_url(fields.get("url"), fill)
    entry.add("tags", fields.get("group"))
    for label, value in mapping(fields.get("extra-labels"), "extra-labels").items():
        entry.add("tags", f"{label}:{text(value)}")
    entry.set("interval", fill(fields.get("interval")))
    if fields.get("enabled") is not None and not is_true(fill(fields["enabled"])):
        entry.set("paused", True)
    _request(entry)
    _client(entry, mapping(fields.get("client"), "client"))
    _thresholds(entry, providers)
    _conditions(entry)
    if fields.get("maintenance-windows"):
        entry.remarks.append("maintenance-windows were left out; set them with `urlpulse maintenance add`")


def _request(entry: Entry) -> None:
    fields = entry.fields
    headers = {name: _fill(entry, value) for name, value in mapping(fields.get("headers"), "headers").items()}
    body = _fill(entry, fields.get("body"))
    for field in ("name", "group", "url"):
        value = text(entry.given.get(field, fields.get(field)))[:MAX_URL_LENGTH]
        body = body.replace(f"[ENDPOINT_{field.upper()}]", value, 100)
    if "[RANDOM_STRING_" in body:
        entry.remarks.append("[RANDOM_STRING_n] has no equal here, and is sent as written")
    if is_true(fields.get("graphql")):
        body = orjson.dumps({"query": body}).decode()
        if "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = "application/json"
    entry.set("method", _fill(entry, fields.get("method")))
    entry.set("headers", headers or None)
    entry.set("body", body)


def _client(entry: Entry, client: dict[str, Any]) -> None:
    for key in _NEEDED_TO_CONNECT:
        if client.get(key):
            raise BadInput(f"needs client.{key}, which has no equal here")
    tls = mapping(client.get("tls"), "client.tls")
    entry.set("timeout", _fill(entry, client.get("timeout")))
    entry.set("proxy", _fill(entry, client.get("proxy-url")))
    entry.set("client_cert", _fill(entry, tls.get("certificate-file")))
    entry.set("client_key", _fill(entry, tls.get("private-key-file")))
    entry.set("ip_version", {"ip4": 4, "ip6": 6}.get(text(client.get("network"))))
    if is_true(_fill(entry, client.get("insecure"))):
        entry.set("insecure", True)
    if is_true(_fill(entry, client.get("ignore-redirect"))):
        entry.set("max_redirects", 0)
    if client.get("dns-resolver"):
        entry.lacks("client.dns-resolver (a worker has --dns-server)")


def _thresholds(entry: Entry, providers: dict[str, Any]) -> None:
    """Gatus counts failures for each alert. The monitor takes the count of the one that fires first."""
    alerts = []
    for alert in several(entry.fields.get("alerts")):
        alert = mapping(alert, "alerts")
        provider = providers.get(text(alert.get("type")))
        default = provider.get("default-alert") if isinstance(provider, dict) else None
        alert = {**mapping(default, "default-alert"), **alert}
        if is_true(alert.get("enabled", True)):
            alerts.append(alert)
    for option, key, usual in (("failures", "failure-threshold", 3), ("recoveries", "success-threshold", 2)):
        if alerts:
            entry.set(option, min(int(number(_fill(entry, a.get(key, usual)), key)) or usual for a in alerts))


def _conditions(entry: Entry) -> None:
    statuses = set(_EVERY_STATUS)  # without a condition on it, Gatus takes any status
    for written in several(entry.fields.get("conditions")):
        left, comparison, right = _sides(_fill(entry, written))
        if left.upper() == "[STATUS]" and (meeting := _statuses(comparison, right)) is not None:
            statuses &= meeting
        elif not _condition(entry, left, comparison, right):
            entry.lacks(f"the condition '{text(written)}'")
    if not statuses:
        raise BadInput("has conditions that no status can meet")
    starts = sorted(status for status in statuses if status - 1 not in statuses)
    ends = sorted(status for status in statuses if status + 1 not in statuses)
    if entry.fields.get("conditions"):
        entry.set("expect_status", [f"{low}-{high}" for low, high in zip(starts, ends, strict=True)])


def _sides(condition: str) -> tuple[str, str, str]:
    """With the placeholder on the left."""
    for comparison, mirrored in _MIRRORED.items():
        left, found, right = (part.strip() for part in condition.partition(f" {comparison} "))
        if found:
            return (left, comparison, right) if _PLACEHOLDER.match(left) else (right, mirrored, left)
    return "", "", ""


def _statuses(comparison: str, right: str) -> set[int] | None:
    if comparison in _ORDERS:
        is_number = re.fullmatch("[0-9]{1,4}", right)
        return {s for s in _EVERY_STATUS if _ORDERS[comparison](s, int(right))} if is_number else None
    if found := re.fullmatch(r"pat\(([0-9*]{1,4})\)", right):
        named = {s for s in _EVERY_STATUS if re.fullmatch(found[1].replace("*", ".*"), str(s))}
    elif re.fullmatch(r"[0-9]{3}|any\( *[0-9]{3}( *, *[0-9]{3})* *\)", right):
        named = {int(status) for status in re.findall("[0-9]+", right)}
    else:
        return None
    return named if comparison == "==" else set(_EVERY_STATUS) - named


def _condition(entry: Entry, left: str, comparison: str, right: str) -> bool:
    """Whether it has an equal here."""
    subject = left.upper()
    if _PLACEHOLDER.match(right):
        return False
    if subject == "[CONNECTED]":
        return (comparison, right) in (("==", "true"), ("!=", "false"))
    if subject == "[RESPONSE_TIME]" and comparison in ("<", "<="):
        return _duration(entry, "max_latency", right)
    if subject == "[CERTIFICATE_EXPIRATION]" and comparison in (">", ">="):
        return _duration(entry, "cert_warning", right)
    if subject == "[BODY]" and comparison in ("==", "!="):
        return _body(entry, comparison == "==", right)
    if subject.startswith("HAS([BODY]") and (comparison, right) in (("==", "true"), ("!=", "false")):
        entry.add("expect_json", path := json_path(left[10:-1]))
        return path is not None
    if (
        subject.startswith("[BODY]")
        and not right.startswith(("pat(", "any("))
        and (path := json_path(left[6:]))
    ):
        entry.add("expect_json", f"{path} {comparison} {json_value(right)}")
        return True
    return False


def _duration(entry: Entry, option: str, written: str) -> bool:
    try:
        entry.set(option, parse_duration(f"{written}ms" if written.isdigit() else written))
    except BadInput:
        return False
    return True


def _body(entry: Entry, equal: bool, right: str) -> bool:
    if contained := re.fullmatch(r"(?s)pat\(\*([^*?\[\\]+)\*\)", right):
        entry.add("expect_text" if equal else "reject_text", contained[1])
        return True
    if not equal or (
        "variables" in entry.given and any(v in right for v in entry.given["variables"].values())
    ):
        return False  # a variable's value, once escaped for a pattern, could no longer be masked
    if found := re.fullmatch(r"(?s)pat\(([^\[\\]*)\)", right):
        pattern = re.escape(found[1]).replace(r"\*", ".*").replace(r"\?", ".")
    elif found := re.fullmatch(r"(?s)any\((.*)\)", right):
        pattern = "|".join(re.escape(choice.strip()) for choice in found[1].split(","))
    elif right.startswith("pat("):
        return False
    else:
        pattern = re.escape(right)
    entry.add("expect_regex", rf"(?s)^\s*(?:{pattern})\s*$")
    return True
