"""A check of an http or https URL: each request, and on along its redirects."""

import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, closing
from typing import Any

from aiohttp import ClientSession
from multidict import CIMultiDict

from urlpulse.model.url import is_address
from urlpulse.probe.attempt import Attempt, BaseChecker
from urlpulse.probe.config import ProbeConfig
from urlpulse.probe.failure import Failure, MaybeOtherProtocol
from urlpulse.probe.http.body import BodyJudge
from urlpulse.probe.http.capturing import capture_headers
from urlpulse.probe.http.connection import Connection, open_session
from urlpulse.probe.http.cookies import Cookies
from urlpulse.probe.http.digest import DigestLogin
from urlpulse.probe.http.headers import request_headers
from urlpulse.probe.http.judge import judge
from urlpulse.probe.http.oauth import TokenLogin, Tokens
from urlpulse.probe.http.proxy import Proxies, login_refusal
from urlpulse.probe.http.reply import Reply
from urlpulse.probe.http.steps import run_steps
from urlpulse.probe.http.urls import follow, is_own_origin, is_own_site, past_caches, wire_url
from urlpulse.probe.tls.contexts import Contexts
from urlpulse.probe.trace import Hop

_REDIRECTS = (301, 302, 303, 307, 308)
_BECOME_GET = ((301, "POST"), (302, "POST"))


class Checker(BaseChecker):
    def __init__(self, config: ProbeConfig) -> None:
        self._user_agent = config.user_agent
        self._proxies = Proxies(config.proxy_from_env)
        self._bodies = BodyJudge()
        self._http2_contexts = Contexts(for_http2_trials=True)
        self._tokens = Tokens(self._send_once)
        self._session: ClientSession | None = None  # opening it takes a running loop

    async def close(self) -> None:
        self._bodies.close()
        await self._tokens.close()
        if self._session:
            await self._session.close()

    def check(self, attempt: Attempt) -> Coroutine[Any, Any, None]:
        """No coroutine of its own, which every wake-up of a check would pass through."""
        return run_steps(attempt, self._fetch) if attempt.monitor.steps else self._fetch(attempt, Cookies())

    async def _fetch(self, attempt: Attempt, cookies: Cookies) -> None:
        monitor, hop = attempt.monitor, attempt.hops[0]
        hop.url, body = wire_url(monitor.url), (monitor.body or "").encode()
        if monitor.cache_bust:
            hop.url = past_caches(hop.url)
        login: DigestLogin | TokenLogin | None = None
        if monitor.oauth_url:
            login = TokenLogin(attempt, self._tokens)
        elif monitor.auth == "digest":
            login = DigestLogin(attempt)
        while True:
            # Only the request's own origin gets its secrets.
            own_origin = is_own_origin(hop.url, attempt.hops[0].url)
            headers = request_headers(monitor, hop.url, body, self._user_agent, own_origin=own_origin)
            if kept := cookies.header(hop.url):
                headers["Cookie"] = f"{headers['Cookie']}; {kept}" if "Cookie" in headers else kept
            if login and own_origin:
                await login.sign(headers, body)
            with closing(await self._connect(attempt)) as connection:
                reply = await self._send(attempt, connection, headers, body)
                again = login and own_origin and login.tries_again(reply)
                redirects = reply.status in _REDIRECTS and reply.headers.get("Location")
                if attempt.steps:
                    capture_headers(monitor.captures, reply)
                if attempt.steps or again or redirects:
                    cookies.accept(hop.url, reply.headers.getall("Set-Cookie", ()))
                if not (again or (redirects and monitor.max_redirects)):
                    hop.reply = reply
                    hop.begin("body")
                    return await judge(monitor, attempt.hops, reply, self._bodies)
            hop.end(time.monotonic())
            if again:
                attempt.hops[-1] = hop = Hop(hop.url, hop.method)
                continue
            attempt.hops.append(hop := _redirected(attempt.hops, reply, monitor.max_redirects))
            if (reply.status == 303 and hop.method != "HEAD") or (reply.status, hop.method) in _BECOME_GET:
                hop.method, body = "GET", b""
            if body and not is_own_site(hop.url, attempt.hops[0].url):
                raise Failure("denied", "the body is not sent to another origin; monitor that URL instead")

    @asynccontextmanager
    async def _send_once(self, attempt: Attempt) -> AsyncIterator[Reply]:
        """For a token server. A redirect is not followed: it would take the secret elsewhere."""
        monitor, hop = attempt.monitor, attempt.hops[0]
        hop.url, body = wire_url(monitor.url), (monitor.body or "").encode()
        headers = request_headers(monitor, hop.url, body, self._user_agent, own_origin=True)
        with closing(await self._connect(attempt)) as connection:
            yield await self._send(attempt, connection, headers, body)

    async def _connect(self, attempt: Attempt, *, asks_for_http2: bool = False) -> Connection:
        hop = attempt.hops[-1]
        # Only the monitor's origin gets `resolve` and the client certificate, whichever step leads there.
        url, own_origin = hop.url, is_own_origin(hop.url, attempt.origin)
        proxy = hop.proxy = self._proxies.choose(attempt.monitor, url)
        if proxy and is_address(url.host):
            attempt.permitted_for_site([url.host.rstrip(".")])
        contexts = []
        if proxy and proxy.scheme == "https":
            contexts.append(attempt.tls_context(proxy.host, identify=False))
        if asks_for_http2:
            contexts.append(self._http2_contexts.get(attempt.monitor, url.host, identify=own_origin))
        elif url.scheme == "https":
            contexts.append(attempt.tls_context(url.host, identify=own_origin))
        hop.reaching_proxy = proxy is not None
        connection = Connection(hop, contexts)
        try:
            connected = await attempt.connect(own_origin=own_origin)
            await connection.open(connected, self._user_agent, attempt.ends_within)
        except BaseException as error:
            connection.close()
            if isinstance(error, MaybeOtherProtocol) and not (asks_for_http2 or hop.reaching_proxy):
                await self._try_http2(attempt)
            raise
        return connection

    async def _send(
        self, attempt: Attempt, connection: Connection, headers: CIMultiDict[str], body: bytes
    ) -> Reply:
        session = self._session = self._session or open_session()
        hop = attempt.hops[-1]
        attempt.begin_sending()
        try:
            reply = await connection.request(session, headers, body)
        except MaybeOtherProtocol:
            await self._try_http2(attempt)
            raise
        if hop.proxy and hop.url.scheme == "http" and reply.status == 407:
            raise login_refusal(hop.proxy)
        hop.status, hop.http_version = reply.status, reply.version
        return reply

    async def _try_http2(self, attempt: Attempt) -> None:
        """A refusal does not say what the server speaks. This handshake asks, and always fails."""
        refused = attempt.hops[-1]
        attempt.hops[-1] = Hop(refused.url, refused.method)
        try:
            await self._connect(attempt, asks_for_http2=True)
        except MaybeOtherProtocol:
            attempt.hops[-1] = refused


def _redirected(hops: list[Hop], reply: Reply, limit: int) -> Hop:
    url = follow(hops[-1].url, reply.headers["Location"])
    if url is None:
        raise Failure("redirect", "redirects to something that is not an http or https URL")
    if len(hops) > limit:
        if any(hop.url.normal == url.normal for hop in hops):
            raise Failure("redirect", f"redirects in a loop, through {url.normal.partition('?')[0]}")
        raise Failure("redirect", f"redirects more often than max_redirects allows ({limit})")
    if is_own_origin(url, hops[0].url) and not url.login:
        url = url._replace(login=hops[0].url.login)
    return Hop(url, hops[-1].method)
