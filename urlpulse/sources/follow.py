"""The clock's part in keeping sources current: `--source` and `--ring`."""

import asyncio

from urlpulse.lists.address import STANDARD_INPUT, ListAddress, parse_source
from urlpulse.model.access import Actor, Level
from urlpulse.model.errors import BadInput
from urlpulse.model.text import is_printable
from urlpulse.runtime.process import Process
from urlpulse.settings import Settings
from urlpulse.sources.follower import RING, Follower, RingFollower
from urlpulse.sources.watches import FileWatch, UrlWatch
from urlpulse.store.store import Store

FILE_REST = 0.25  # leaves time, within a second of a change, to read the file and apply it
RING_REST, URL_REST = 1, 60


def validate(settings: Settings) -> None:
    """A list that is not there yet is no error: it is the source's trouble until it comes."""
    _addresses(settings)
    ring = settings.ring
    if ring is not None and not (ring.strip() and is_printable(ring)):
        raise BadInput("--ring: must be the name of a Redis list")
    if ring and ring.startswith(f"{settings.namespace}:{{"):
        raise BadInput("--ring: that key is one of URLPulse's own; choose another name")


async def run(process: Process) -> None:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(each.run()) for each in followers(process.store, process.settings)]
        await process.stopping.wait()
        for task in tasks:
            task.cancel()  # a sync that is cut short is completed by the next


def followers(store: Store, settings: Settings) -> list[Follower]:
    def acting(name: str) -> Store:
        return store.acting(Actor(f"source {name}", Level.EDITOR, via="source"))

    rest = settings.source_interval
    found = [
        Follower(acting(name), settings, name, UrlWatch(address, settings), rest or URL_REST)
        if address.is_url
        else Follower(acting(name), settings, name, FileWatch(address, settings), rest or FILE_REST)
        for name, address in _addresses(settings).items()
    ]
    if settings.ring:
        found.append(RingFollower(acting(RING), settings, settings.ring, rest or RING_REST))
    return found


def _addresses(settings: Settings) -> dict[str, ListAddress]:
    addresses: dict[str, ListAddress] = {}
    for text in settings.source:
        try:
            name, address = parse_source(text)
        except BadInput as error:
            raise BadInput(f"--source: {error}") from None
        if address.target == STANDARD_INPUT:
            raise BadInput("--source: standard input cannot be followed; use `urlpulse sync NAME=-`")
        if addresses.setdefault(name, address) != address or (name == RING and settings.ring):
            raise BadInput(f"--source: two lists are named {name}; tell them apart, as in NAME=LIST")
    return addresses
