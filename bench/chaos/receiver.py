"""A webhook's receiver, which can be made to refuse or to hang."""

import asyncio
import json
import time
from datetime import datetime
from typing import NamedTuple

from testbed.site import CLOSE, BackgroundSite, reply

ANSWERS_IN = 0.3  # so that faults often meet a request that is under way


class Heard(NamedTuple):
    arrived: float
    id: str
    type: str
    at: float
    name: str | None  # its monitor's id
    alert: str | None
    incident: str | None
    cause: str | None

    @property
    def position(self):
        """In the stream of events. Its first part is when it was stored, in milliseconds."""
        return tuple(map(int, self.id.split("-"))) if self.id.replace("-", "").isdigit() else None

    @property
    def stored(self):
        return self.position[0] / 1000 if self.position else self.at


class Request(NamedTuple):
    arrived: float
    identity: tuple  # its `webhook-id`, and a hash of its body
    events: list


class Receiver(BackgroundSite):
    """A request that it keeps waiting counts as received. One that it refuses does not."""

    def __init__(self, name):
        super().__init__()
        self.name, self.url, self.requests = name, f"webhook+http://{self.host}:{self.port}/", []
        self._behaviour = "accept"

    def behave(self, how):
        self._behaviour = how

    async def answer(self, request):
        if self._behaviour == "refuse":
            return reply(status=503, headers=[CLOSE])
        now = time.time()
        events = [_heard(now, event) for event in json.loads(request.body)["events"]]
        self.requests.append(Request(now, (request.headers["webhook-id"], hash(request.body)), events))
        await asyncio.sleep(ANSWERS_IN)
        while self._behaviour == "hang":
            await asyncio.sleep(0.05)
        return reply(headers=[CLOSE])


def _heard(now, event):
    at, name = datetime.fromisoformat(event["at"]).timestamp(), (event["monitor"] or {}).get("id")
    return Heard(
        now, event["id"], event["type"], at, name, event["alert_id"], event["incident_id"], event["cause"]
    )
