"""TCP connections on plain sockets, which, unlike asyncio's transports, close at once."""

import asyncio
import errno
import os
import socket
from collections.abc import Sequence
from typing import Protocol

from urlpulse.probe.failure import Failure
from urlpulse.probe.trace import Hop

READ_SIZE = 64 * 1024

_HEAD_START = 0.25  # before the next address joins the race (RFC 8305)
_MOST_IDLE_WAKES = 4
_NO_ROUTE = (errno.ENETUNREACH, errno.ENETDOWN, errno.EAFNOSUPPORT)
_LOCAL_TROUBLE = {
    errno.EMFILE: "this process is out of file descriptors",
    errno.ENFILE: "this machine is out of file descriptors",
    errno.EADDRNOTAVAIL: "this machine is out of local ports",
    errno.EADDRINUSE: "this machine is out of local ports",
    errno.EAGAIN: "this machine is out of local ports",
    errno.ENOBUFS: "this machine is out of network buffers",
    errno.ENOMEM: "this machine is out of memory",
    errno.EPERM: "this machine's firewall forbids the connection",
    errno.EACCES: "this machine's firewall forbids the connection",
}
_SYMPTOMS = {
    errno.ECONNREFUSED: "connection refused",
    errno.EHOSTUNREACH: "host unreachable",
    errno.ENETUNREACH: "network unreachable",
}


class Stream(Protocol):
    async def send(self, data: bytes) -> None: ...

    async def receive(self) -> bytes:
        """Some bytes; none at the end."""


class NoRoute(Failure):
    """This machine cannot try the address, which says nothing about the site."""


class Connection:
    __slots__ = (
        "_fd",
        "_idle_wakes",
        "_loop",
        "_may_have_failed",
        "_socket",
        "_waiter",
        "_writing",
        "address",
    )

    def __init__(self, address: str, port: int, waiter: asyncio.Future[None]) -> None:
        """Starts to connect. `waiter` is woken when that has succeeded or failed."""
        self.address = address
        self._loop = waiter.get_loop()
        self._waiter = waiter
        self._idle_wakes = 0
        # uvloop reports a reset only once, perhaps along with data. After that, waiting would never end.
        self._may_have_failed = False
        self._socket = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            self._socket.setblocking(False)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            code = self._socket.connect_ex((address, port))
            if code not in (0, errno.EINPROGRESS):
                raise OSError(code, os.strerror(code))
            self._fd = self._socket.fileno()
            self._loop.add_writer(self._fd, self._on_writable)
        except BaseException:
            self._socket.close()
            raise
        self._writing = True

    def outcome(self, waiter: asyncio.Future[None]) -> int | None:
        """0 once connected, or the error's number. Until then None, and `waiter` will be woken."""
        if self._writing:
            self._waiter = waiter
            return None
        return self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)

    async def send(self, data: bytes) -> None:
        while data:
            try:
                data = data[self._socket.send(data) :]
            except BlockingIOError:
                self._writing = True
                self._loop.remove_reader(self._fd)
                self._loop.add_writer(self._fd, self._on_writable)
                self._waiter = self._loop.create_future()
                await self._waiter
            except OSError:
                self._may_have_failed = True
                return  # the server may have answered before it hung up; reading will tell

    async def receive(self) -> bytes:
        if self._may_have_failed:
            await asyncio.sleep(0)  # other checks get their turn, however fast this server sends
        else:
            self._may_have_failed = True
            await self._readable()
        while True:
            try:
                return self._socket.recv(READ_SIZE)
            except BlockingIOError:
                pass
            await self._readable()

    def close(self) -> None:
        if self._writing:
            self._loop.remove_writer(self._fd)
        self._loop.remove_reader(self._fd)
        self._socket.close()

    def _readable(self) -> asyncio.Future[None]:
        if self._idle_wakes >= _MOST_IDLE_WAKES:
            self._loop.add_reader(self._fd, self._on_readable)
        self._idle_wakes = 0
        self._waiter = self._loop.create_future()
        return self._waiter

    def _on_writable(self) -> None:
        self._writing = False
        self._loop.add_reader(self._fd, self._on_readable)
        self._loop.remove_writer(self._fd)
        _wake(self._waiter)

    def _on_readable(self) -> None:
        if not self._waiter.done():
            self._waiter.set_result(None)
            return
        # Watching stays on between reads, which is cheap. While a thread judges the body, it would spin.
        self._idle_wakes += 1
        if self._idle_wakes >= _MOST_IDLE_WAKES:
            self._loop.remove_reader(self._fd)


def _wake(waiter: asyncio.Future[None]) -> None:
    if not waiter.done():
        waiter.set_result(None)


async def connect(addresses: Sequence[str], port: int, hop: Hop) -> Connection:
    """The first of `addresses` to accept. Those that fail are noted in `hop`."""
    loop = asyncio.get_running_loop()
    untried = list(reversed(addresses))
    racing: list[Connection] = []
    waiter: asyncio.Future[None] = loop.create_future()
    try:
        while untried or racing:
            if untried:
                address = untried.pop()
                try:
                    racing.append(Connection(address, port, waiter))
                except OSError as error:
                    hop.failures.append((address, _could_not_start(address, port, error.errno or 0)))
                    continue
            hop.address = racing[0].address
            timer = loop.call_later(_HEAD_START, _wake, waiter) if untried else None
            await waiter
            if timer:
                timer.cancel()
            waiter = loop.create_future()
            for connection in racing[:]:
                code = connection.outcome(waiter)
                if code is None:
                    continue
                racing.remove(connection)
                if code == 0:
                    hop.address = connection.address
                    return connection
                connection.close()
                hop.failures.append((connection.address, _not_accepted(connection.address, port, code)))
    finally:
        for connection in racing:
            connection.close()
    # An address that we failed to try might have worked, so our own trouble comes first.
    hop.address, failure = min(
        hop.failures, key=lambda f: (isinstance(f[1], NoRoute), f[1].reason != "local")
    )
    raise failure


def endpoint(address: str | None, port: int) -> str:
    return f"[{address}]:{port}" if address and ":" in address else f"{address}:{port}"


def _could_not_start(address: str, port: int, code: int) -> Failure:
    six = ":" in address
    if code in _NO_ROUTE or (six and code == errno.EADDRNOTAVAIL):
        return NoRoute("local", f"this machine has no IPv{6 if six else 4} route to {address}")
    if code in _LOCAL_TROUBLE:
        return Failure("local", _LOCAL_TROUBLE[code])
    return _not_accepted(address, port, code)


def _not_accepted(address: str, port: int, code: int) -> Failure:
    if code == errno.ETIMEDOUT:
        return Failure("timeout", f"{endpoint(address, port)} did not accept the connection")
    symptom = _SYMPTOMS.get(code) or os.strerror(code).lower()
    return Failure("connect", f"cannot connect to {endpoint(address, port)}: {symptom}")
