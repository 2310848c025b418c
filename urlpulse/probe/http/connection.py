"""The one connection of a hop, and the aiohttp session that sends each request over its own."""

import asyncio
import ssl
import weakref
from collections.abc import Awaitable, Sequence
from contextvars import ContextVar
from functools import partial
from socket import socket
from typing import Any, TypeVar

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from urlpulse.model.url import UrlParts, is_address
from urlpulse.probe.connect_errors import endpoint
from urlpulse.probe.failure import Failure, MaybeOtherProtocol, stalled
from urlpulse.probe.http.parser import ReplyParser
from urlpulse.probe.http.protocol import ReplyProtocol
from urlpulse.probe.http.proxy import login_header, tunnel_refusal
from urlpulse.probe.http.reply import Reply
from urlpulse.probe.tls.session import TlsSession, start_tls
from urlpulse.probe.trace import Hop

T = TypeVar("T")

current: ContextVar["Connection"] = ContextVar("connection")


class _Connector(aiohttp.BaseConnector):
    """It opens nothing, so aiohttp can neither reach a denied address nor repeat a request."""

    async def _create_connection(self, *_: Any, **__: Any) -> ReplyProtocol:
        return current.get().protocol


class _CurrentContext(ssl.SSLContext):
    """The event loop makes the TLS session itself, and would not show one whose handshake fails."""

    def wrap_bio(self, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO, *_: Any, **__: Any) -> TlsSession:
        return current.get().next_tls(incoming, outgoing)


_CONTEXT = _CurrentContext(ssl.PROTOCOL_TLS_CLIENT)


def open_session(**options: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=_Connector(limit=0, force_close=True),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        **options,
    )


class Connection:
    protocol: ReplyProtocol
    response: aiohttp.ClientResponse | None = None
    _transport: asyncio.Transport | None = None
    _tls: TlsSession | None = None
    _outgoing: ssl.MemoryBIO | None = None

    def __init__(self, hop: Hop, contexts: Sequence[ssl.SSLContext]) -> None:
        """`contexts` has one for each peer that speaks TLS, the proxy's first."""
        self._hop: Hop = weakref.proxy(hop)  # errors and transports linger in cycles; a body must not
        self._contexts = list(contexts)

    async def open(self, connected: socket, user_agent: str, seconds: float) -> None:
        """Up to where the request can be sent. The check's own deadline must come within `seconds`.

        If that cancels it as the handshake begins, uvloop keeps the TLS buffers until those have passed.
        """
        handshake: dict[str, Any] = {"server_hostname": "peer", "ssl_handshake_timeout": seconds}
        hop, loop = self._hop, asyncio.get_running_loop()
        tunnels = hop.proxy is not None and hop.url.scheme == "https"
        protocol = self._expect_reply("CONNECT" if tunnels else hop.method)
        tls = {"ssl": _CONTEXT, **handshake} if (hop.proxy or hop.url).scheme in ("https", "wss") else {}
        self._transport, _ = await self.run(loop.create_connection(lambda: protocol, sock=connected, **tls))
        hop.reaching_proxy = False
        if tunnels:
            await self._ask_for_tunnel(self._transport, user_agent)
            protocol = self._expect_reply(hop.method)
            protocol.connection_made(
                await self.run(loop.start_tls(self._transport, protocol, _CONTEXT, **handshake))
            )
        hop.begin("first_byte")

    async def request(self, session: aiohttp.ClientSession, headers: CIMultiDict[str], body: bytes) -> Reply:
        hop = self._hop
        relay = hop.proxy if hop.url.scheme == "http" else None
        expect = headers.pop("Expect", None)
        self.response = await self.run(
            session.request(
                hop.method or "GET",
                as_written(hop.url),
                headers={**login_header(relay), **headers} if relay else headers,
                data=body or None,
                skip_auto_headers=None if hop.method == "GET" else ["Content-Type"],
                allow_redirects=False,
                proxy=relay and as_written(relay),
                middlewares=[partial(_add_expect, expect)] if expect else None,
            )
        )
        return Reply(self.response, self.protocol.parser)

    async def run(self, step: Awaitable[T]) -> T:
        """A step that takes this connection for the current one. Its errors become failures."""
        token = current.set(self)
        try:
            return await step
        except ConnectionAbortedError:  # the handshake's timer, which wins only if we were stopped
            raise stalled() from None
        except (aiohttp.ClientConnectionError, OSError, EOFError):  # their own text may hold credentials
            raise self._explain() from None
        finally:
            current.reset(token)

    def close(self) -> None:
        if self.response:
            self.response.close()
        if self._transport:
            self._transport.abort()
        if self._outgoing:
            self._outgoing.read()  # or uvloop may write it to the closed socket, and log an error
        # Or their buffers would wait for the garbage collector.
        self.response = self._transport = self._outgoing = None

    def next_tls(self, incoming: ssl.MemoryBIO, outgoing: ssl.MemoryBIO) -> TlsSession:
        hop, self._outgoing = self._hop, outgoing
        if hop.proxy and hop.reaching_proxy:
            hop = Hop(hop.proxy)  # its certificate is not the site's
        self._tls = self.protocol.parser.tls = start_tls(self._contexts.pop(0), hop, incoming, outgoing)
        return self._tls

    def _expect_reply(self, method: str | None) -> ReplyProtocol:
        self.protocol = ReplyProtocol(ReplyParser(method, close_ends_head=self._hop.url.scheme == "http"))
        return self.protocol

    async def _ask_for_tunnel(self, transport: asyncio.Transport, user_agent: str) -> None:
        hop = self._hop
        assert hop.proxy
        site = endpoint(hop.url.host.rstrip("."), hop.url.port)
        headers = {"Host": hop.url.authority, "User-Agent": user_agent, **login_header(hop.proxy)}
        lines = [f"CONNECT {site} HTTP/1.1", *map(": ".join, headers.items()), "\r\n"]
        if not transport.is_closing():
            transport.write("\r\n".join(lines).encode())
        head, _ = await self.run(self.protocol.read())
        if head.code // 100 != 2:
            raise tunnel_refusal(hop.proxy, site, head.code)
        if transport.is_closing():
            raise self._explain()

    def _explain(self) -> Failure:
        """By how far the connection got."""
        hop, tls = self._hop, self._tls
        hop.reaching_proxy = hop.proxy is not None and hop.step == "connect"
        if tls and (tls.failure or not tls.hop.tls_version):
            failure = tls.failure or tls.broken_off()
        else:
            closed = Failure("protocol", "the server closed the connection without a reply")
            failure = self.protocol.parser.failure or closed
        if failure.reason == "protocol" and hop.tls_version and tls and not tls.selected_alpn_protocol():
            return MaybeOtherProtocol(failure.reason, failure.detail)
        return failure


def as_written(url: UrlParts) -> URL:
    authority = (url._replace(host=url.host.rstrip(".")) if is_address(url.host) else url).authority
    # With the query inside the path, not even a bare `?` is lost.
    return URL.build(scheme=url.scheme, authority=authority, path=url.target, encoded=True)


def _add_expect(
    value: str, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> Awaitable[aiohttp.ClientResponse]:
    """Last, or aiohttp would hold the body back for a 100 that many servers never send."""
    request.headers["Expect"] = value
    return send(request)
