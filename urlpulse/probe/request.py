"""What is sent at each hop."""

from typing import NamedTuple

from urlpulse.model.monitor import Monitor
from urlpulse.model.url import UrlParts, basic_token

# Some sites refuse a bare */*. JSON is named so that APIs which negotiate still answer in it.
_ACCEPT = "text/html,application/xhtml+xml,application/json;q=0.9,*/*;q=0.8"
_FRAMING = ("content-length", "transfer-encoding")


class Request(NamedTuple):
    method: str
    url: UrlParts
    body: str | None
    at_home: bool  # at the monitor's own origin, the only one that gets its headers and credentials

    def encode(self, monitor: Monitor, user_agent: str, cookies: str, proxy: UrlParts | None) -> bytes:
        """`proxy` is one that will read the request, not one that tunnels it."""
        url = self.url
        lines = {
            "host": f"Host: {url.authority}",
            "user-agent": f"User-Agent: {user_agent}",
            "accept": f"Accept: {_ACCEPT}",
            "accept-language": "Accept-Language: en,*;q=0.5",
            "accept-encoding": "Accept-Encoding: gzip, deflate, br",
            "connection": "Connection: close",
        }
        if url.login:
            lines["authorization"] = f"Authorization: Basic {basic_token(url.login)}"
        if proxy and proxy.login:
            lines["proxy-authorization"] = f"Proxy-Authorization: Basic {basic_token(proxy.login)}"
        body = self.body.encode() if self.body else b""
        if body:
            is_json = body.lstrip().startswith((b"{", b"["))
            lines["content-type"] = (
                f"Content-Type: application/{'json' if is_json else 'x-www-form-urlencoded'}"
            )
        if body or self.method in ("POST", "PUT", "PATCH"):
            lines["content-length"] = f"Content-Length: {len(body)}"
        for name, value in monitor.headers.items():
            key = name.lower()
            if key not in _FRAMING and (self.at_home or (body and key == "content-type")):
                lines[key] = f"{name}: {value}"
        if cookies:
            lines["cookie"] = f"{lines['cookie']}; {cookies}" if "cookie" in lines else f"Cookie: {cookies}"
        head = "\r\n".join((f"{self.method} {url.normal if proxy else url.target} HTTP/1.1", *lines.values()))
        return head.encode(errors="surrogateescape") + b"\r\n\r\n" + body
