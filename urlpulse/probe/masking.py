"""Keeping a monitor's secrets out of results, in whatever form a site echoes them."""

import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote

from urlpulse.model.monitor import Monitor
from urlpulse.model.text import MASK, printable
from urlpulse.model.url import split_url
from urlpulse.probe.request import basic_token

_MAX_SCANNED = 128 * 1024
_SHORTEST_SECRET = 4
# A part of a header or body that could be a token by itself, like the one after "Bearer".
_TOKEN = re.compile(r"""[^\s"'=&;,:{}\[\]]{8,}""")
_PLAIN_HEADERS = ("host", "accept", "accept-encoding", "accept-language", "content-type", "user-agent")


class Mask:
    """Call it on any text that goes into a result."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self.has_secrets = bool(
            monitor.headers or monitor.body or monitor.variables or monitor.proxy or "@" in monitor.url
        )
        forms = {form for secret in _secrets(monitor) for form in _forms(secret)} if self.has_secrets else ()
        self._forms = sorted((form for form in forms if len(form) >= _SHORTEST_SECRET), key=len, reverse=True)

    def __call__(self, text: str, limit: int) -> str:
        if self.has_secrets:
            text = self._monitor.redact(text[:_MAX_SCANNED])
            for form in self._forms:
                text = text.replace(form, MASK)
        return printable(text, limit)  # cut only now: half a secret would not be recognised


def _secrets(monitor: Monitor) -> Iterator[str]:
    values = [value for name, value in monitor.headers.items() if name.lower() not in _PLAIN_HEADERS]
    for value in (*values, monitor.body or "", *monitor.variables.values()):
        yield value
        # What the URL shows anyway is no secret.
        yield from (token for token in _TOKEN.findall(value)[:256] if token not in monitor.shown_url)
    for url in (monitor.url, monitor.proxy):
        if url and "@" in url and (login := split_url(url).login):
            user, _, password = login.partition(":")
            yield unquote(password or user)
            yield basic_token(login).rstrip("=")


def _forms(secret: str) -> set[str]:
    escaped = (json.dumps(secret, ensure_ascii=ascii_only)[1:-1] for ascii_only in (True, False))
    return {secret, quote(secret), quote(secret, safe=""), quote_plus(secret), html.escape(secret), *escaped}
