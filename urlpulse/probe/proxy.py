"""Checking through an HTTP proxy."""

import ipaddress
from contextlib import suppress
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from urlpulse.model.errors import BadInput
from urlpulse.model.monitor import Monitor
from urlpulse.model.options import PARSERS
from urlpulse.model.url import UrlParts, basic_token, split_url
from urlpulse.probe.failure import Failure
from urlpulse.probe.head import read_head
from urlpulse.probe.judge import status_name
from urlpulse.probe.location import is_address
from urlpulse.probe.tcp import Stream, endpoint

_SITE_UNREACHABLE = (500, 502, 503, 504)


class Proxies:
    def __init__(self, from_environment: bool) -> None:
        self._environment = getproxies_environment() if from_environment else {}

    def choose(self, monitor: Monitor, url: UrlParts) -> UrlParts | None:
        if monitor.proxy:
            return split_url(monitor.proxy)
        if not self._environment or monitor.resolve or monitor.ip_version or monitor.every_address:
            return None
        named = self._environment.get(url.scheme) or self._environment.get("all")
        if not named or self._is_exempt(url):
            return None
        try:
            return split_url(PARSERS["proxy"](named))
        except BadInput:
            raise Failure("proxy", "the proxy named in the environment is not an http or https URL") from None

    def _is_exempt(self, url: UrlParts) -> bool:
        if is_address(url.host):
            address = ipaddress.ip_address(url.host.rstrip("."))
            for entry in self._environment.get("no", "").split(","):
                with suppress(ValueError):
                    if address in ipaddress.ip_network(entry.strip(), strict=False):
                        return True
        return bool(proxy_bypass_environment(f"{url.host}:{url.port}", self._environment))


async def open_tunnel(stream: Stream, proxy: UrlParts, url: UrlParts, user_agent: str) -> None:
    site = endpoint(url.host, url.port)
    login = f"Proxy-Authorization: Basic {basic_token(proxy.login)}\r\n" if proxy.login else ""
    await stream.send(
        f"CONNECT {site} HTTP/1.1\r\nHost: {site}\r\nUser-Agent: {user_agent}\r\n{login}\r\n".encode()
    )
    try:
        head, _ = await read_head(stream)
    except Failure as failure:
        raise proxy_failure(proxy, failure) from None
    require_login_accepted(proxy, head.code)
    if head.code in _SITE_UNREACHABLE:
        raise Failure("connect", f"the proxy cannot reach {site}: it answered {status_name(head.code)}")
    if head.code // 100 != 2:
        raise Failure("proxy", f"the proxy {proxy.authority} refused a tunnel with {status_name(head.code)}")


def require_login_accepted(proxy: UrlParts, status: int) -> None:
    if status == 407:
        raise Failure(
            "proxy", f"the proxy {proxy.authority} {'refused our' if proxy.login else 'wants a'} login"
        )


def proxy_failure(proxy: UrlParts, failure: Failure) -> Failure:
    """A failure on the way to the proxy says nothing about the site."""
    if failure.reason in ("local", "denied", "resolver"):
        return failure
    return Failure("proxy", f"the proxy {proxy.authority} is not usable: {failure.detail}")
