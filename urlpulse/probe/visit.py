"""One visit to a monitor's URL: each hop from name to reply, and on along its redirects."""

import asyncio
import ssl
import time
from collections.abc import Sequence

from urlpulse.model.monitor import Monitor
from urlpulse.model.times import format_duration
from urlpulse.model.url import UrlParts
from urlpulse.probe import tcp
from urlpulse.probe.body import BodyJudge
from urlpulse.probe.config import ProbeConfig
from urlpulse.probe.cookies import Cookies
from urlpulse.probe.failure import BrokenRule, Failure
from urlpulse.probe.head import read_head
from urlpulse.probe.judge import is_expected, judge
from urlpulse.probe.location import follow, is_address, same_origin, wire_url
from urlpulse.probe.policy import AddressPolicy
from urlpulse.probe.proxy import Proxies, open_tunnel, proxy_failure, require_login_accepted
from urlpulse.probe.reply import Reply
from urlpulse.probe.request import Request
from urlpulse.probe.resolver import Resolver
from urlpulse.probe.stalls import StallMeter
from urlpulse.probe.tls import Contexts, TlsStream
from urlpulse.probe.trace import Hop

_REDIRECTS = (301, 302, 303, 307, 308)


class Shared:
    """What the checks of one probe have in common."""

    def __init__(self, config: ProbeConfig) -> None:
        self.user_agent = config.user_agent
        self.resolver = Resolver(config.dns_servers)
        self.policy = AddressPolicy(config.deny, config.allow)
        self.proxies = Proxies(config.proxy_from_env)
        self.contexts = Contexts()
        self.bodies = BodyJudge()
        self.stalls = StallMeter()

    async def close(self) -> None:
        self.stalls.close()
        self.bodies.close()
        await self.resolver.close()


class Visit:
    failure: Failure | None = None
    failed_step: str | None = None
    latency = 0.0
    preface = ""  # says where the failure happened, when the URL does not

    def __init__(self, shared: Shared, monitor: Monitor, began: float, address: str | None = None) -> None:
        """`address` stands in for the name of the monitor's own origin."""
        self.hops: list[Hop] = []
        self.address = address or monitor.resolve
        self.addresses: Sequence[str] = ()  # of the monitor's own origin, once they are known
        self._shared = shared
        self._monitor = monitor
        self._began = began
        self._cookies: Cookies | None = None
        self._reaching_proxy = False
        self._own_time = 0.0  # spent loading certificates, which is no part of the site's latency

    async def run(self, *, only_resolve: bool = False) -> None:
        """Leaves its outcome in `failure`."""
        monitor, stalls = self._monitor, self._shared.stalls
        mark = stalls.begin()
        timeout = asyncio.timeout(self._began + monitor.timeout - time.monotonic())
        try:
            async with timeout:
                home = wire_url(monitor.url)
                request: Request | None = Request(monitor.method, home, monitor.body, at_home=True)
                while request:
                    hop = Hop(request.url, request.method)
                    self.hops.append(hop)
                    if only_resolve:
                        self.addresses = await self._find(home.host, hop, self.address)
                        break
                    request = await self._exchange(request, hop)
        except Failure as failure:
            self._fail(failure)
        except TimeoutError:
            if not timeout.expired():
                raise
            stalled = stalls.since(mark) >= monitor.timeout / 2
            self._fail(_stalled() if stalled else self._timed_out(self.hops[-1]))
        finally:
            stalls.end()
        last = self.hops[-1]
        ended = (last.reply and last.reply.judged_since) or time.monotonic()
        last.end(ended)
        self.latency = ended - self._began - self._own_time
        limit = monitor.max_latency
        if limit and self.latency > limit and not self.failure and not only_resolve:
            self.failure = (
                _stalled() if self.latency - stalls.since(mark) <= limit else _slow(limit, self.latency)
            )

    def _fail(self, failure: Failure) -> None:
        # Without its traceback, the failure does not keep this visit and its body alive in a cycle.
        self.failure = failure.with_traceback(None)
        failure.__context__ = None
        hop = self.hops[-1]
        if hop.proxy and self._reaching_proxy:
            self.failure = proxy_failure(hop.proxy, failure)
        if not failure.rule and failure.reason not in ("redirect", "challenge", "limit"):
            self.failed_step = hop.step

    async def _exchange(self, request: Request, hop: Hop) -> Request | None:
        """Makes one request. Returns the next, or judges the reply."""
        shared, monitor, url = self._shared, self._monitor, request.url
        proxy = hop.proxy = shared.proxies.choose(monitor, url)
        if proxy and is_address(url.host):
            self._permitted([url.host.rstrip(".")])
        context = self._context(url, identify=request.at_home) if url.scheme == "https" else None
        self._reaching_proxy = proxy is not None
        peer = proxy or url
        addresses = await self._find(peer.host, hop, self.address if request.at_home else None)
        addresses = self._permitted(addresses)
        hop.begin("connect")
        connection = await tcp.connect(addresses, peer.port, hop)
        try:
            stream: tcp.Stream = connection
            if proxy:
                stream = await self._through(proxy, stream, hop)
            if context:
                hop.begin("tls")
                stream = TlsStream(stream, context, url.host)
                await stream.handshake(hop)
            hop.begin("first_byte")
            relay = proxy if url.scheme == "http" else None
            cookies = self._cookies.header(url) if self._cookies else ""
            await stream.send(request.encode(monitor, shared.user_agent, cookies, relay))
            reply = Reply(stream, request.method, *await read_head(stream, may_be_cut=context is None))
            if relay:
                require_login_accepted(relay, reply.status)
            hop.status = reply.status
            if reply.status in _REDIRECTS and monitor.max_redirects and reply.headers.get("Location"):
                hop.end(time.monotonic())
                return self._redirected(request, reply)
            hop.reply = reply
            hop.begin("body")
            await self._judge(url, reply)
            return None
        finally:
            connection.close()

    def _context(self, url: UrlParts, *, identify: bool) -> ssl.SSLContext:
        began = time.monotonic()
        context = self._shared.contexts.get(self._monitor, url.host, identify=identify)
        self._own_time += time.monotonic() - began
        return context

    async def _find(self, host: str, hop: Hop, pinned: str | None) -> Sequence[str]:
        version = self._monitor.ip_version
        if not pinned and not is_address(host):
            hop.begin("dns")
            return await self._shared.resolver.resolve(host, version, self._began + self._monitor.timeout)
        address = pinned or host.rstrip(".")
        if version and version != (6 if ":" in address else 4):
            raise Failure("connect", f"{address} is not an IPv{version} address")
        return (address,)

    def _permitted(self, addresses: Sequence[str]) -> Sequence[str]:
        denying_range = self._shared.policy.denying_range
        permitted = [address for address in addresses if not denying_range(address)]
        if not permitted:
            first = addresses[0]
            raise Failure("denied", f"{first} is in the denied range {denying_range(first)}; see --allow")
        return permitted

    async def _through(self, proxy: UrlParts, stream: tcp.Stream, hop: Hop) -> tcp.Stream:
        if proxy.scheme == "https":
            context = self._context(proxy, identify=False)
            stream = TlsStream(stream, context, proxy.host)
            await stream.handshake(Hop(proxy, "CONNECT"))  # its certificate is not the site's
        self._reaching_proxy = False
        if hop.url.scheme == "https":
            await open_tunnel(stream, proxy, hop.url, self._shared.user_agent)
        return stream

    def _redirected(self, request: Request, reply: Reply) -> Request:
        url = follow(request.url, reply.headers["Location"])
        if url is None:
            raise Failure("redirect", "redirects to something that is not an http or https URL")
        limit = self._monitor.max_redirects
        if len(self.hops) > limit:
            if any(hop.url.normal == url.normal for hop in self.hops):
                raise Failure("redirect", f"redirects in a loop, through {url.normal.partition('?')[0]}")
            raise Failure("redirect", f"redirects more often than max_redirects allows ({limit})")
        if "Set-Cookie" in reply.headers:
            self._cookies = self._cookies or Cookies()
            self._cookies.accept(request.url, reply.headers.getall("Set-Cookie"))
        home = self.hops[0].url
        at_home = same_origin(url, home)
        if at_home and not url.login:
            url = url._replace(login=home.login)
        method = request.method
        if (reply.status == 303 and method != "HEAD") or (reply.status in (301, 302) and method == "POST"):
            return Request("GET", url, None, at_home)
        return Request(method, url, request.body, at_home)

    async def _judge(self, url: UrlParts, reply: Reply) -> None:
        try:
            await judge(self._monitor, url, reply, self._shared.bodies)
        except Failure as failure:
            first = self.hops[0].status
            if failure.reason == "status" and first and is_expected(self._monitor, first):
                failure.detail += "; to judge the redirect itself, set max_redirects to 0"
            raise

    def _timed_out(self, hop: Hop) -> Failure:
        within = f"within {format_duration(self._monitor.timeout)}"
        peer = hop.proxy or hop.url
        if hop.step == "dns":
            # After slow redirects, a lookup may have had no fair chance.
            if time.monotonic() - hop.step_began >= self._monitor.timeout / 2:
                return self._shared.resolver.blame(peer.host, hop.step_began)
            return Failure("timeout", f"the redirects did not end {within}")
        if hop.step == "connect":
            if hop.proxy and not self._reaching_proxy:
                return Failure("timeout", f"the proxy did not reach the site {within}")
            return Failure(
                "timeout", f"{tcp.endpoint(hop.address, peer.port)} accepted no connection {within}"
            )
        if hop.step == "tls":
            return Failure("timeout", f"connected, but the TLS handshake did not finish {within}")
        if hop.reply and hop.reply.judged_since:
            return Failure("limit", f"the body arrived, but the rules could not be applied to it {within}")
        if hop.step == "body":
            return Failure("timeout", f"answered {hop.status}, but the body did not finish {within}")
        return Failure("timeout", f"connected, but no reply came {within}")


def _stalled() -> Failure:
    return Failure("local", "this process stalled during the check; it may be short of CPU")


def _slow(limit: float, latency: float) -> Failure:
    rule = BrokenRule("max_latency", format_duration(limit), f"{latency * 1000:,.0f}ms")
    return Failure("slow", f"answered correctly, but took longer than {rule.expected}", rule)
