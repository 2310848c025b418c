"""The tests' one HTTP server, on loopback.

`ScriptedSite` sends exactly the bytes that a test gives it, from the test's own event loop. `BackgroundSite`
runs one in a thread, and its subclasses only say how to answer.
"""

import asyncio
import contextlib
import socket
import ssl
import struct
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from testbed.background import Background
from urlpulse.model.monitor import Monitor
from urlpulse.model.options import check_together, parse_options

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
CLOSE = "Connection: close"
HANG = "hang"


def monitor(url, **options):
    checked = parse_options({"url": url, **options})
    check_together(checked)
    return Monitor.from_options(checked)


def reply(body=b"ok", status=200, headers=()):
    lines = [f"HTTP/1.1 {status} Status", f"Content-Length: {len(body)}", *headers]
    return (
        b"".join((line if isinstance(line, bytes) else line.encode()) + b"\r\n" for line in lines)
        + b"\r\n"
        + body
    )


def redirect(location, status=302, headers=()):
    location = location if isinstance(location, bytes) else location.encode()
    return reply(b"", status, [b"Location: " + location, *headers])


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


@dataclass
class Received:
    method: str
    target: str
    headers: dict
    body: bytes
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def send(self, data):
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(data)
        await self.writer.drain()

    async def hang(self):
        """Until the client leaves."""
        await self.reader.read()

    def reset(self):
        linger = struct.pack("ii", 1, 0)
        self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        self.writer.transport.abort()


class ScriptedSite:
    """`answer` is bytes, a dict from target to answer, or a function of the request, plain or async."""

    def __init__(self, answer, tls=None, keep_requests=True):
        self.answer = answer
        self.tls = tls
        self.requests, self._keep_requests = [], keep_requests
        self.connections = 0
        self._handlers = {}

    async def start(self, host="127.0.0.1", port=0, listener=None):
        where = {"sock": listener} if listener else {"host": host, "port": port}
        self._server = await asyncio.start_server(self._serve, **where, ssl=self.tls, backlog=2048)
        self.host, self.port = self._server.sockets[0].getsockname()[:2]
        self.url = self.at(f"[{host}]" if ":" in host else host)
        return self

    def at(self, name):
        return f"{'https' if self.tls else 'http'}://{name}:{self.port}"

    async def close(self):
        self._server.close()
        for task, writer in self._handlers.items():
            writer.transport.abort()
            task.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)

    async def _serve(self, reader, writer):
        self.connections += 1
        self._handlers[asyncio.current_task()] = writer
        with contextlib.suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
            headers = {name.lower(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            method, target, _ = first.split(" ")
            request = Received(method, target, headers, body, reader, writer)
            if self._keep_requests:
                self.requests.append(request)
            answer = self.answer
            if isinstance(answer, dict):
                answer = answer.get(target, reply(b"missing", 404))
            if callable(answer):
                answer = answer(request)
            if asyncio.iscoroutine(answer):
                answer = await answer
            if answer:
                await request.send(answer)
        writer.close()
        del self._handlers[asyncio.current_task()]


class BackgroundSite(Background):
    """Serves while its `with` block lasts. A subclass gives `answer(request)`, as for a `ScriptedSite`."""

    def __init__(self, listener=None):
        self._listener = listener or socket.create_server(("127.0.0.1", 0))
        self.host, self.port = self._listener.getsockname()

    def _run(self):
        asyncio.run(self._serve())

    async def _serve(self):
        server = await ScriptedSite(self.answer, keep_requests=False).start(listener=self._listener)
        while self._open:
            await asyncio.sleep(0.02)
        await server.close()


class Site(BackgroundSite):
    """Every path answers 200, unless `answers` gives it another status or HANG, or `delays` some seconds."""

    def __init__(self, host="127.0.0.1"):
        super().__init__(socket.create_server((host, 0)))
        self.answers, self.delays = {}, {}
        self.hits = defaultdict(list)  # path to times
        self.open_now = self.most_open = 0

    def url(self, path="/"):
        return f"http://{self.host}:{self.port}{path}"

    def count(self, path):
        return len(self.hits.get(path, ()))

    async def answer(self, request):
        self.hits[request.target].append(time.time())
        self.open_now += 1
        self.most_open = max(self.most_open, self.open_now)
        try:
            status = self.answers.get(request.target, 200)
            if status == HANG:
                await request.hang()
                return None
            await asyncio.sleep(self.delays.get(request.target, 0))
            return reply(status=status, headers=[CLOSE])
        finally:
            self.open_now -= 1


class Logged(NamedTuple):
    at: float
    agent: str
    status: int


class SiteLog(BackgroundSite):
    """Every path is a site. It answers 503 while in `failing`, and nothing yet while in `held`.

    Any other answer's status is its serial number, so a stored result says which request it came from.
    """

    FIRST_STATUS, STATUSES = 210, 80

    def __init__(self, listener=None, delay=0.0):
        super().__init__(listener)
        self.delay = delay
        self.failing, self.held = set(), set()
        self._log = defaultdict(list)

    def url(self, name, host="127.0.0.1"):
        return f"http://{host}:{self.port}/{name}"

    def requests_to(self, name, since=0.0):
        return [request for request in self._log.get(name, ()) if request.at >= since]

    def total(self):
        return sum(map(len, self._log.copy().values()))

    async def answer(self, request):
        name = request.target.removeprefix("/")
        status = 503 if name in self.failing else self.FIRST_STATUS + len(self._log[name]) % self.STATUSES
        self._log[name].append(Logged(time.time(), request.headers.get("user-agent", ""), status))
        await asyncio.sleep(self.delay)
        while name in self.held:
            await asyncio.sleep(0.02)
        return reply(status=status, headers=[CLOSE])


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    return context


@contextlib.contextmanager
def refusing_port(host="127.0.0.1"):
    """Bound, so that nobody else gets it, but not listening."""
    with socket.socket() as held:
        held.bind((host, 0))
        yield held.getsockname()[1]


@contextlib.contextmanager
def silent_port(host="127.0.0.1", port=0):
    """Drops connection attempts, as a dead machine does: its queue is full."""
    with (
        socket.create_server((host, port), backlog=0) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        yield listener.getsockname()[1]
