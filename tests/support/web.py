"""Talking to the web role, and running the programs that stand around it."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from html import unescape
from typing import Any, NamedTuple

import pytest

from testbed.waiting import wait_until

TOKEN, READ_TOKEN = "a-token-that-can-write", "a-token-that-only-reads"
HTML = {"Accept": "text/html"}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Answer(NamedTuple):
    status: int
    headers: Any
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def words(self):
        """What a page says."""
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", self.text)).split())


class Client(NamedTuple):
    session: Any
    address: str

    async def __call__(self, method, path, status=200, **how):
        """The answer, whose status must be `status` unless that is None."""
        async with self.session.request(method, self.address + path, allow_redirects=False, **how) as reply:
            answer = Answer(reply.status, reply.headers, await reply.text())
        assert status in (None, answer.status), (method, path, answer.status, answer.text[:2000])
        return answer

    async def api(self, method, path, body=None, status=200, **how):
        how = {"data" if isinstance(body, str | bytes) else "json": body, **how}
        answer = await self(method, f"/api/v1{path}", status, **how)
        if answer.status >= 400:
            assert answer.headers["Content-Type"] == "application/problem+json"
            assert answer.json["status"] == answer.status
        return answer.json if answer.text else None

    async def page(self, path, status=200):
        return await self("GET", path, status, headers=HTML)


async def log_in(client, token):
    """The header that the browser then sends."""
    answer = await client("POST", "/login", 303, data={"token": token})
    return {"Cookie": answer.headers["Set-Cookie"].partition(";")[0]}


def start_web(urlpulse, *args, roles="web"):
    """The real program, with its dashboard's `address`."""
    service = urlpulse.start("--role", roles, "--listen", "127.0.0.1:0", *args)
    service.wait_for_log("The dashboard is at")
    service.address = re.search(r"The dashboard is at (\S+)", service.log)[1]
    return service


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


@contextmanager
def running(command, port):
    def listens():
        assert server.poll() is None, f"{command[0]} ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([str(part) for part in command]) as server:
        try:
            wait_until(listens)
            yield
        finally:
            server.kill()
