"""`--processes`: more workers beside this process, since one event loop uses one core."""

import asyncio
import logging
import pickle
import sys
from collections.abc import AsyncIterator
from contextlib import suppress

from urlpulse.runtime.cores import IdleCores
from urlpulse.runtime.limits import child_slots, most_worker_processes, worker_processes
from urlpulse.runtime.process import HEARTBEAT, BaseProcess
from urlpulse.runtime.scaling import LONG_IDLE, Reading, wanted_processes
from urlpulse.settings import Settings

RESTART_AFTER = 1.0

log = logging.getLogger(__name__)


async def keep_children(process: BaseProcess) -> None:
    await process.opened.wait()
    # A child gets the settings as this process read them: by the time it starts, .env may say otherwise.
    own = {"role": ("worker",), "processes": 1, "embedded": "always"}
    settings = process.settings.model_copy(update={**own, "concurrency": child_slots(process.settings)})
    dismissals: list[asyncio.Event] = []  # one for each child
    async with asyncio.TaskGroup() as group:
        async for count in _counts(process):
            while len(dismissals) < count - 1:
                dismissals.append(asyncio.Event())
                group.create_task(_keep_child(process, settings, dismissals[-1]))
            while len(dismissals) > count - 1:
                dismissals.pop().set()


async def _counts(process: BaseProcess) -> AsyncIterator[int]:
    """How many worker processes to run, each time that it changes. The last is 1, for this one."""
    count, most = worker_processes(process.settings), most_worker_processes(process.settings)
    yield count
    may_change, status, idle = count < most, process.status, IdleCores()
    readings: list[Reading] = []
    while may_change and not process.stopping.is_set():
        await process.sleep(HEARTBEAT)
        has_work = process.ready and not status.offline
        readings = [*readings[-LONG_IDLE:], Reading(status.cpu, status.limited_by, idle.measure(), has_work)]
        if (wanted := wanted_processes(count, most, readings)) != count:
            why = "Checks are short of CPU" if wanted > count else "The workers have CPU to spare"
            log.info("%s: going from %d to %d worker processes", why, count, wanted)
            count, readings = wanted, []
            yield count
    await process.stopping.wait()
    yield 1


async def _keep_child(process: BaseProcess, settings: Settings, dismissed: asyncio.Event) -> None:
    while not (dismissed.is_set() or process.stopping.is_set()):
        # Settings go through the pipe, where no other user sees them. A child stops when that pipe
        # closes, so none outlives a parent that was killed.
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "urlpulse.cli.child"),
            stdin=asyncio.subprocess.PIPE,
            start_new_session=True,  # Ctrl-C would give a traceback from one that is still starting
        )
        assert child.stdin
        waits = [asyncio.ensure_future(child.wait()), asyncio.ensure_future(dismissed.wait())]
        try:
            with suppress(OSError, RuntimeError):
                child.stdin.write(pickle.dumps(settings))
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            child.stdin.close()
            waits[1].cancel()
        status = await waits[0]
        if not (dismissed.is_set() or process.stopping.is_set()):
            log.warning("Worker process %d ended with status %d; starting another", child.pid, status)
            await process.sleep(RESTART_AFTER)
