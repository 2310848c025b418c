"""Starts the chosen roles in one process, and stops them in order.

A role is a module with `validate(settings)` and `async run(process)`. It starts before Redis is there, so
that it can serve health or raise the alarm, and awaits `process.opened` before it touches the store.
"""

import asyncio
import gc
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from importlib import import_module

from urlpulse import __version__
from urlpulse.model.errors import URLPulseError
from urlpulse.runtime import missing
from urlpulse.runtime.children import keep_children
from urlpulse.runtime.limits import give_back_free_memory
from urlpulse.runtime.logs import start_logging
from urlpulse.runtime.process import BaseProcess, Process
from urlpulse.settings import Settings
from urlpulse.store.redis.connection import connect
from urlpulse.store.store import Store

# Imported by name, so that a process loads only the libraries of its own roles.
ROLE_MODULES = {
    "clock": "urlpulse.clock",
    "worker": "urlpulse.worker.role",
    "notifier": "urlpulse.notify.role",
    "web": "urlpulse.web.role",
}
SHUTDOWN_MARGIN = 4.0  # beyond --grace, for the last reports

log = logging.getLogger(__name__)


async def serve(settings: Settings, *, parent_gone: Callable[[], Awaitable[object]] | None = None) -> None:
    if settings.join and "role" not in settings.model_fields_set:
        settings.role = ("worker",)
    start_logging(settings.log_format, settings.log_level)
    roles = [import_module(ROLE_MODULES[role]) for role in settings.role]
    for role in roles:
        role.validate(settings)
    if "web" not in settings.role and "listen" in settings.model_fields_set and not parent_gone:
        roles.append(import_module("urlpulse.runtime.health"))

    async with _open_process(settings) as process:
        for number in _stop_signals():
            asyncio.get_running_loop().add_signal_handler(number, process.stopping.set)
        # What start-up made lives for ever, and the collector need not look at it again.
        gc.collect()
        gc.freeze()
        gc.set_threshold(2_000)  # from here on, garbage may hold a request's body or a buffer
        try:
            async with asyncio.TaskGroup() as group:
                work = [group.create_task(role.run(process)) for role in roles]
                work.append(group.create_task(_announce(process)))
                work.append(group.create_task(process.repeat(give_back_free_memory)))
                if "worker" in settings.role:
                    work.append(group.create_task(keep_children(process)))
                if (
                    isinstance(process, Process)
                    and not parent_gone
                    and {"clock", "worker"} & set(settings.role)
                ):
                    work.append(group.create_task(missing.run(process)))
                if parent_gone:
                    orphaned = asyncio.ensure_future(parent_gone())
                    orphaned.add_done_callback(lambda _: process.stopping.set())
                await process.stopping.wait()
                log.info("Stopping%s", f" the worker {process.name}" if parent_gone else "")
                await _finish(work, settings.grace + SHUTDOWN_MARGIN if process.opened.is_set() else 0.5)
        except ExceptionGroup as errors:  # before Python 3.11.4, `except*` wraps what it raises in a group
            ours, others = errors.split(URLPulseError)
            if others or not ours:
                raise
            raise _first(ours) from None
        finally:
            with suppress(URLPulseError, TimeoutError):
                async with asyncio.timeout(1):
                    await process.leave()


@asynccontextmanager
async def _open_process(settings: Settings) -> AsyncIterator[BaseProcess]:
    if settings.join or (settings.join_token and not settings.redis_url):
        from urlpulse.joining.process import joined_process

        async with joined_process(settings) as process:
            yield process
    else:
        async with connect(settings) as connection:
            with closing(Store(connection, settings.namespace, settings.shards)) as store:
                yield Process(settings, store)


def _stop_signals() -> list[signal.Signals]:
    """A terminal that closes stops the service in good order, unless it runs under nohup."""
    hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGTERM, signal.SIGINT, *hangup]


async def _announce(process: BaseProcess) -> None:
    await process.open_store()
    if process.opened.is_set():
        roles, shards = ", ".join(process.status.roles), len(process.work.shards)
        log.info("URLPulse %s runs %s as %s on %s", __version__, roles, process.name, process.address)
        if "shards" in process.settings.model_fields_set and shards != process.settings.shards:
            log.warning("--shards is ignored: the store was created with %d", shards)
        await process.repeat(process.beat)


async def _finish(work: list[asyncio.Task[None]], seconds: float) -> None:
    _, unfinished = await asyncio.wait(work, timeout=seconds)
    for task in unfinished:
        task.cancel()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
