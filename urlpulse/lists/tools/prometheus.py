"""Prometheus's target groups, as in file_sd and http_sd."""

import re
from itertools import islice
from typing import Any

from urlpulse.lists.decoding import tidy
from urlpulse.lists.document import items_of
from urlpulse.lists.rows import Findings, Remark, Row, Skip
from urlpulse.lists.tools.entry import several, text
from urlpulse.model.options import MAX_TAGS
from urlpulse.model.text import printable

_OTHER_MODULE = re.compile(r"(icmp|ping|tcp|dns|grpc|ssh|smtp|pop3|imap|irc)")
_OPTIONS = {"__scrape_interval__": "interval", "__scrape_timeout__": "timeout"}


def is_prometheus(document: Any) -> bool:
    groups = islice(items_of(document), 20)
    return any(isinstance(g, dict) and "targets" in g and set(g) <= {"targets", "labels"} for _, g in groups)


def read_prometheus(document: Any) -> Findings:
    for where, group in items_of(document):
        if not isinstance(group, dict) or "targets" not in group:
            yield Skip(where, "is not a group of targets")
            continue
        written = group.get("labels")
        labels = {name: text(value) for name, value in written.items()} if isinstance(written, dict) else {}
        shared: dict[str, Any] = {option: labels[key] for key, option in _OPTIONS.items() if key in labels}
        if tags := [f"{k}:{v.replace(',', ' ')}" for k, v in labels.items() if v and not k.startswith("__")]:
            shared["tags"] = tags[:MAX_TAGS]
        if len(tags) > MAX_TAGS:
            yield Remark(where, f"has more than {MAX_TAGS} labels; the rest were left out")
        module = labels.get("__param_module") or labels.get("module", "")
        for position, target in enumerate(several(group["targets"]), 1):
            place, url = f"{where}, target {position}", tidy(text(target))
            if "://" not in url and _OTHER_MODULE.match(module):
                yield Skip(place, f"is probed with the module '{printable(module, 40)}', not with HTTP")
                continue
            if "://" not in url:
                url += labels.get("__metrics_path__", "")
                url = f"{labels['__scheme__']}://{url}" if "__scheme__" in labels else url
            yield Row(place, {**shared, "url": url})
