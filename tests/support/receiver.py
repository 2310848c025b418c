"""An HTTP server on loopback that keeps what it is sent, and answers as a test tells it."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    at: float
    path: str
    headers: dict
    body: bytes
    status: int

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """While `answering` is clear, a request is kept but gets no reply.

    `status` is a number, or a function of the request's body.
    """

    def __init__(self):
        self.requests = []
        self.status, self.headers, self.body = 200, {}, b'{"requestId": "1"}'
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                status, extra = receiver.status, receiver.headers
                status = status(body) if callable(status) else status
                receiver.requests.append(Request(time.time(), self.path, headers, body, status))
                receiver.answering.wait()
                self.send_response(status)
                for name, value in {"Content-Length": len(receiver.body), **extra}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(receiver.body)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # a sender that was killed
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def webhook(self):
        return f"webhook+http://{self.address}/hook"

    @property
    def taken(self):
        """The bodies of the requests that succeeded."""
        return [request.json for request in self.requests if request.status < 300]

    @property
    def events(self):
        return [event for body in self.taken for event in body["events"]]

    @property
    def types(self):
        return [event["type"] for event in self.events]
