"""A check of a ws or wss URL: the upgrade, the body as one message, and the first message that comes."""

import time
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import aiohttp
from aiohttp import WSMsgType
from multidict import CIMultiDict

from urlpulse.model.monitor import Monitor
from urlpulse.model.text import comma_separated
from urlpulse.model.url import basic_token
from urlpulse.probe.answer import Received
from urlpulse.probe.attempt import Attempt, BaseChecker
from urlpulse.probe.content import needs_body
from urlpulse.probe.failure import Failure
from urlpulse.probe.http.connection import Connection, as_written, current, open_session
from urlpulse.probe.http.judge import judge
from urlpulse.probe.http.reply import Reply
from urlpulse.probe.http.urls import wire_url
from urlpulse.probe.trace import Hop

_UPGRADED = 101
_SUBPROTOCOL = "Sec-WebSocket-Protocol"
_CLOSING = 0.005  # enough to send our farewell; the server's is not awaited
_FRAMING = ("content-length", "transfer-encoding")


class Checker(BaseChecker):
    _session: aiohttp.ClientSession | None = None  # opening it takes a running loop

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def check(self, attempt: Attempt) -> None:
        monitor, hop = attempt.monitor, attempt.hops[0]
        url = hop.url = wire_url(monitor.url)
        contexts = [attempt.tls_context(url.host, identify=True)] if url.scheme == "wss" else []
        with closing(Connection(hop, contexts)) as connection:
            await connection.open(await attempt.connect(), self.config.user_agent, attempt.ends_within)
            socket = await self._upgrade(attempt, connection)
            hop.reply = answer = Received(monitor)
            _expect_subprotocol(monitor, connection)
            if monitor.body:
                with suppress(OSError):  # how the server hung up tells more
                    await socket.send_str(monitor.body)
            if needs_body(monitor):
                hop.begin("answer", attempt.timeout("the WebSocket opened, but no message came"))
                answer.add(data := await _first_message(socket, monitor.max_body))
                text = data.decode(errors="replace")
                if broken := await attempt.rules.broken(
                    monitor, text, "the first message", answer, len(data)
                ):
                    raise broken
            answer.judged_since = answer.judged_since or time.monotonic()
            await socket.close()

    async def _upgrade(self, attempt: Attempt, connection: Connection) -> Any:
        monitor, hop = attempt.monitor, attempt.hops[0]
        session = self._session = self._session or open_session(middlewares=[_only_upgrades])
        headers = CIMultiDict({"Host": hop.url.authority, "User-Agent": self.config.user_agent})
        if hop.url.login:
            headers["Authorization"] = f"Basic {basic_token(hop.url.login)}"
        headers.update({k: v for k, v in monitor.headers.items() if k.lower() not in _FRAMING})
        upgrading = session.ws_connect(
            as_written(hop.url),
            headers=headers,
            timeout=aiohttp.ClientWSTimeout(ws_close=_CLOSING),
            max_msg_size=monitor.max_body + 1,
            decode_text=False,
            autoping=False,
        )
        try:
            return await connection.run(upgrading)
        except (_NoUpgrade, aiohttp.WSServerHandshakeError):
            assert connection.response
            hop.reply = reply = Reply(connection.response, connection.protocol.parser)
        finally:
            hop.status = connection.protocol.parser.status
        anonymous = Hop(hop.url._replace(login=None))  # or it would advise on `auth`
        try:
            await judge(replace(monitor, expect_status=str(_UPGRADED)), [anonymous], reply, None)
        except Failure as failure:
            failure.rule = None  # it is none of the user's
            raise
        raise Failure("protocol", "answered 101, but without the headers of a WebSocket")


def _expect_subprotocol(monitor: Monitor, connection: Connection) -> None:
    """As in a browser, which gives up unless one of those that it asked for is agreed."""
    assert connection.response
    asked = comma_separated(CIMultiDict(monitor.headers).get(_SUBPROTOCOL))
    if asked and connection.response.headers.get(_SUBPROTOCOL) not in asked:
        raise Failure("protocol", "the WebSocket opened, but without a subprotocol that we asked for")


class _NoUpgrade(Exception):
    pass


async def _only_upgrades(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> Any:
    """`ws_connect` would follow a redirect, and throw any other reply away."""
    connection = current.get()
    response = connection.response = await send(request)
    if response.status != _UPGRADED:
        raise _NoUpgrade
    if "upgrade" in ",".join(response.headers.getall("Connection", ())).lower():
        connection.protocol.parser.headers["Connection"] = "upgrade"  # browsers allow other words beside it
    return response


async def _first_message(socket: Any, limit: int) -> bytes:
    closed = "the server closed the WebSocket before any message"
    while (message := await socket.receive()).type in (WSMsgType.PING, WSMsgType.PONG):
        if message.type is WSMsgType.PING:
            with suppress(OSError):  # a message may have come before the server hung up
                await socket.pong(message.data)
    if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
        return bytes(message.data)
    if message.type is WSMsgType.CLOSE and message.data:
        raise Failure("protocol", f"{closed}, with code {message.data} {message.extra or ''}")
    if not isinstance(message.data, aiohttp.WebSocketError):
        raise Failure("protocol", closed)
    if message.data.code == aiohttp.WSCloseCode.MESSAGE_TOO_BIG:
        raise Failure("limit", f"the first message has more than {limit:,} bytes; raise max_body")
    raise Failure("protocol", "what the server sent after the upgrade is no WebSocket message")
