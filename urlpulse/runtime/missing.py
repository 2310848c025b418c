"""A clock or a worker says in its log what the fleet lacks, how to add it, and when it has come."""

import logging
import math
import shlex
import shutil
import sys
import time
from typing import NamedTuple

from urlpulse.runtime.process import Process
from urlpulse.settings import FLAGS, Settings
from urlpulse.store.redis.url import parse_redis_url
from urlpulse.store.schedule import processes
from urlpulse.store.search import index

LOOK_EVERY = 2.0
START_DELAY = 5.0  # the processes of a fleet start within this time of each other
RESTART_DELAY = 15.0  # and one that restarts, or has lost Redis, is back within this

log = logging.getLogger(__name__)


class Part(NamedTuple):
    level: int
    missing: str
    arguments: tuple[str, ...]
    found: str


PARTS = {
    "monitors": Part(
        logging.INFO,
        "There are no monitors. Add one",
        ("add", "https://example.com"),
        "There are monitors now",
    ),
    "clock": Part(
        logging.WARNING,
        "No clock is running, so no check is scheduled. Start one",
        ("--role", "clock"),
        "A clock is running now",
    ),
    "worker": Part(
        logging.WARNING,
        "No worker is running, so no check is run. Start one",
        ("--role", "worker"),
        "A worker is running now",
    ),
    "notifier": Part(
        logging.INFO,
        "No notifier is running, so no alert is sent. Add channels with --notify or 'urlpulse channel add', "
        "and start one",
        ("--role", "notifier"),
        "A notifier is running now",
    ),
    "web": Part(
        logging.INFO,
        "No dashboard is running. Start one",
        ("--role", "web"),
        "A dashboard is running now",
    ),
}


async def run(process: Process) -> None:
    await process.opened.wait()
    await process.repeat(MissingParts(process).step)


class MissingParts:
    def __init__(self, process: Process) -> None:
        self._process, self._store, self._settings = process, process.store, process.settings
        self._absent_since: dict[str, float] = {}
        self._seen: set[str] = set()
        self._told: set[str] = set()
        self._looked_at, self._slowdown = -math.inf, 1.0

    async def step(self) -> float:
        present, now = await self._look(), time.monotonic()
        if now - self._looked_at > RESTART_DELAY / 2 * self._slowdown or self._process.redis_trouble:
            self._absent_since.clear()  # Redis was away, or this process was stopped
        self._looked_at = now
        self._seen |= present
        self._absent_since = {name: self._absent_since.get(name, now) for name in PARTS.keys() - present}
        for name, part in PARTS.items():
            delay = RESTART_DELAY if name in self._seen else START_DELAY
            if name in present:
                if name in self._told:
                    self._told.remove(name)
                    log.info("%s", part.found)
            elif name not in self._told and now - self._absent_since[name] >= delay:
                self._told.add(name)
                log.log(part.level, "%s%s", part.missing, _how(self._settings, part.arguments))
        return LOOK_EVERY * self._slowdown

    async def _look(self) -> set[str]:
        settings, living = self._settings, await self._store.reachable()
        running = await processes.running(living)
        present = {*settings.role, *(role for each in running for role in each.roles)}
        self._slowdown = processes.slowdown(running)
        follows_a_list = "clock" in settings.role and (settings.source or settings.ring)
        if follows_a_list or living.away or not await index.is_empty(living):
            present.add("monitors")
        return present


def _how(settings: Settings, arguments: tuple[str, ...]) -> str:
    """The end of the sentence: a command that reaches the same store."""
    program = ["urlpulse"] if shutil.which("urlpulse") else [sys.executable, "-m", "urlpulse"]
    words, condition = [*program, *arguments], ""
    if settings.redis_url:
        text = settings.redis_url.get_secret_value()
        url = parse_redis_url(text)
        if url.login["password"] or url.sentinel_login["password"]:
            condition = f", with this Redis's URL in {FLAGS['redis_url'].variable}"
        else:
            words += ["--redis-url", text]
    elif settings.data_dir:
        words += ["--data-dir", str(settings.data_dir.expanduser().absolute())]
    if settings.namespace != FLAGS["namespace"].default:
        words += ["--namespace", settings.namespace]
    return f"{condition}: {shlex.join(words)}"
