"""Reading lists, and serving them over HTTP."""

import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from urlpulse.lists.entries import Notes, check_rows
from urlpulse.lists.formats import read_any
from urlpulse.lists.rows import Reading
from urlpulse.store import index


class Read(NamedTuple):
    by_id: dict
    kept: list  # the ids of skipped rows
    notes: Notes

    @property
    def options(self):
        return list(self.by_id.values())

    @property
    def urls(self):
        return [options["url"] for options in self.options]

    @property
    def skipped(self):
        return [f"{note['where']}: {note['why']}" for note in self.notes.skipped]

    @property
    def warnings(self):
        return [f"{note['where']}: {note['why']}" for note in self.notes.warnings]


def read(content, path=None, **how):
    reading, notes = Reading(**how), Notes()
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    entries = list(check_rows(read_any(file, reading, path), reading, notes))
    by_id = {entry.id: entry.options for entry in entries if entry.options}
    return Read(by_id, [entry.id for entry in entries if not entry.options], notes)


def urls(*names):
    return [f"http://127.0.0.1:9/{name}" for name in names]


def lines(*names):
    return "".join(f"{url}\n" for url in urls(*names))


async def stored(store):
    """Each monitor's view, by the last part of its URL."""
    return {view.monitor.url.rpartition("/")[2]: view async for view in index.stream(store)}


class ListServer:
    """Serves `pages` with an ETag. A page is text, bytes, a status, or a function given the handler."""

    def __init__(self):
        self.pages, self.requests = {}, []
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                page = server.pages.get(self.path, 404)
                if callable(page):
                    return page(self)
                status, body = (page, "Sorry") if isinstance(page, int) else (200, page)
                body = body.encode() if isinstance(body, str) else body
                etag = f'"{hashlib.sha256(body).hexdigest()}"'
                if status == 200 and self.headers["If-None-Match"] == etag:
                    status, body = 304, b""
                server.requests.append((self.path, status, self.headers))
                self.send_response(status)
                self.send_header("ETag", etag)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                return self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def url(self, path, login=""):
        return f"http://{login}127.0.0.1:{self._server.server_port}{path}"
