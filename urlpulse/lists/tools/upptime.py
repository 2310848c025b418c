"""Upptime's .upptimerc.yml."""

import os
import re
from functools import partial
from typing import Any

from urlpulse.lists.document import items_of
from urlpulse.lists.rows import Findings, Remark
from urlpulse.lists.tools.entry import Entry, is_true, number, several, text, translate
from urlpulse.model.errors import BadInput
from urlpulse.model.text import printable

_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)", re.ASCII)
_TOP_KEYS = ("owner", "repo", "status-website", "workflowSchedule")
_SITE_KEYS = ("expectedStatusCodes", "maxResponseTime", "check", "__dangerous__")
_TEXT_RULES = {
    "__dangerous__body_down": "reject_text",
    "__dangerous__body_down_if_text_missing": "expect_text",
    "__dangerous__body_degraded": "reject_text",
    "__dangerous__body_degraded_if_text_missing": "expect_text",
}
_INSECURE = ("__dangerous__insecure", "__dangerous__disable_verify_peer", "__dangerous__disable_verify_host")
_OTHER_KEYS = {
    *("name", "url", "check", "type", "method", "headers", "body", "tags", "expectedStatusCodes", "ipv6"),
    *("maxRedirects", "maxResponseTime", "requestTimeout", "maxRetries"),
    *("slug", "icon", "assignees", "verbose", "port"),  # these do not bear on an HTTP check
}


def is_upptime(document: Any) -> bool:
    if not isinstance(document, dict) or "sites" not in document:
        return False
    sites = [site for _, site in items_of(document["sites"]) if isinstance(site, dict)]
    return bool(sites) and (
        any(key in document for key in _TOP_KEYS)
        or any(key.startswith(_SITE_KEYS) and not key.startswith("check_") for site in sites for key in site)
        or any(re.search(r"\$[A-Z_]", text(site.get("url"))) for site in sites)
    )


def read_upptime(document: Any, local: bool) -> Findings:
    if not isinstance(document, dict) or "sites" not in document:
        raise BadInput("is no Upptime configuration: it has no sites")
    schedules = document.get("workflowSchedule")
    schedule = text(schedules.get("uptime")) if isinstance(schedules, dict) else ""
    interval = _interval(schedule)
    if schedule and not interval:
        yield Remark(
            "'workflowSchedule'", f"'{printable(schedule, 40)}' is no plain interval, and was left out"
        )
    yield from translate(items_of(document["sites"]), local, lambda _: "", partial(_site, interval=interval))


def _interval(cron: str) -> str | None:
    if found := re.fullmatch(r"\*(?:/([0-9]+))? \* \* \* \*", cron):
        return f"{found[1] or 1}m"
    found = re.fullmatch(r"[0-9]+ \*(?:/([0-9]+))? \* \* \*", cron)
    return f"{found[1] or 1}h" if found else None


def _fill(entry: Entry, value: Any) -> str:
    def replace(found: re.Match[str]) -> str:
        if found[1].startswith("DYNAMIC_"):
            entry.remarks.append(f"{found[0]} has no equal here, and is sent as written")
            return found[0]
        # Upptime has no escape for a dollar sign. Secrets are named in capitals; `$filter` is just text.
        is_variable = found[1].isupper() or (entry.local and found[1] in os.environ)
        return entry.variable(found[1], found[0]) if is_variable else found[0]

    return _VARIABLE.sub(replace, text(value))


def _site(entry: Entry, interval: str | None) -> None:
    site, fill = entry.fields, partial(_fill, entry)
    if (kind := text(site.get("check")) or "http") != "http":
        raise BadInput(f"is a {printable(kind, 20)} check, not one of HTTP")
    entry.set_url(site.get("url"), fill)
    entry.set("interval", interval)
    entry.set("tags", site.get("tags"))
    entry.set("method", site.get("method"))
    entry.set("body", fill(site.get("body")))
    for header in several(site.get("headers")):
        # Without quotes, YAML reads `Name: value` as a mapping.
        for line in [f"{k}: {text(v)}" for k, v in header.items()] if isinstance(header, dict) else [header]:
            entry.add("headers", fill(line))
    entry.set("timeout", site.get("requestTimeout"))
    entry.set("failures", site.get("maxRetries"))
    entry.set("max_redirects", site.get("maxRedirects"))
    if text(site.get("maxRedirects")) == "0":
        entry.set("expect_status", "200-308")  # Upptime's default takes a redirect for up
    entry.set("expect_status", site.get("expectedStatusCodes") or None)
    if is_true(site.get("ipv6")):
        entry.set("ip_version", 6)
    if any(is_true(site.get(key)) for key in _INSECURE):
        entry.set("insecure", True)
    if site.get("maxResponseTime"):
        entry.set("max_latency", number(site["maxResponseTime"], "maxResponseTime") / 1000)
    for key, value in site.items():
        if key in _TEXT_RULES:
            entry.add(_TEXT_RULES[key], value)
        elif key not in _OTHER_KEYS and key not in _INSECURE:
            entry.lacks(key)
        if value and (key == "maxResponseTime" or (key in _TEXT_RULES and "degraded" in key)):
            entry.remarks.append(f"{key} means degraded in Upptime, and down here")
