"""Faults and other work that lasts, each kept up by a thread between its `begin` and its `end`."""

import socket
import threading
from contextlib import ExitStack, suppress


class Lasting:
    def begin(self):
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, daemon=True)
        self._thread.start()

    def end(self):
        self._ending.set()
        self._thread.join()


class Starvation(Lasting):
    """The service runs for a tenth of the time, as under a container's CPU quota."""

    def __init__(self, service):
        self._service = service

    def _keep_up(self):
        while not self._ending.wait(0.01):
            self._service.freeze()
            self._ending.wait(0.09)
            self._service.wake()


class HalfRequests(Lasting):
    """Connections to a port on loopback, each of which sends half a request and stays open."""

    def __init__(self, port, connections):
        self._port, self._connections = port, connections
        self.most_opened = 0

    def _keep_up(self):
        with ExitStack() as held:
            opened = 0
            while opened < self._connections and not self._ending.is_set():
                try:
                    connection = held.enter_context(socket.create_connection(("127.0.0.1", self._port), 0.05))
                except OSError:
                    self._ending.wait(0.01)
                    continue
                opened += 1
                with suppress(OSError):
                    connection.sendall(b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n")
            self.most_opened = max(self.most_opened, opened)
            self._ending.wait()
