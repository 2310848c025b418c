"""One request to a web process of the round."""

import json
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple


class Answer(NamedTuple):
    status: int
    text: str
    cookie: str


def ask(port, method, path, headers, body=None):
    if isinstance(body, dict):
        body, headers = json.dumps(body), {**headers, "Content-Type": "application/json"}
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request(method, path, body, {**headers, "Origin": f"http://127.0.0.1:{port}"})
        reply = connection.getresponse()
        return Answer(
            reply.status, reply.read().decode(), reply.getheader("Set-Cookie", "").partition(";")[0]
        )


def new_key(fleet, name, *flags):
    """The headers that send it."""
    (key,) = fleet.json("key", "add", name, *flags)
    return {"Authorization": f"Bearer {key['token']}"}
