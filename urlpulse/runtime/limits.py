"""How many checks one process can have in flight, by its open files and its memory."""

import ctypes
import gc
import resource
from contextlib import suppress

from urlpulse.runtime.cores import allowed_cores, usable_cores, usable_memory
from urlpulse.settings import Settings

MOST_AUTO_SLOTS = 10_000
_MOST_FILES = 1 << 20  # "unlimited" is refused on some systems
_BESIDES_CHECKS = 100
_MOST_WEB_CONNECTIONS = 1000
_BYTES_PER_CHECK = 200 * 1024  # one that waits on a TLS connection, with a margin
_BYTES_PER_PROCESS = 64 << 20  # a worker with no check in flight
_LIBC = ctypes.CDLL(None)
_M_MMAP_THRESHOLD = -3
_GIVE_BACK_EVERY = 60.0


def files_needed(concurrency: int) -> int:
    """A check may try an IPv6 and an IPv4 address at once."""
    return 2 * concurrency + _BESIDES_CHECKS


def most_web_connections(file_limit: int) -> int:
    return min(_MOST_WEB_CONNECTIONS, file_limit // 4)


def slots(settings: Settings) -> int:
    """`--concurrency` as a number. With `auto`, the worker processes share half of the memory."""
    if settings.concurrency != "auto":
        return settings.concurrency
    files = raise_file_limit()
    by_files = (files - most_web_connections(files) - _BESIDES_CHECKS) // 2
    by_memory = usable_memory() // 2 // worker_processes(settings) // _BYTES_PER_CHECK
    return max(min(by_files, by_memory, MOST_AUTO_SLOTS), 1)


def worker_processes(settings: Settings) -> int:
    """Those that run from the start."""
    return 1 if settings.processes == "auto" else settings.processes or len(allowed_cores())


def most_worker_processes(settings: Settings) -> int:
    """With `auto`, a number for `--concurrency` caps the whole program, which then stays one process."""
    if settings.processes != "auto" or settings.concurrency != "auto":
        return worker_processes(settings)
    return min(usable_cores(), 1 + usable_memory() // 4 // (2 * _BYTES_PER_PROCESS))


def child_slots(settings: Settings) -> int:
    """Alone, a child would count on all the memory. Those that `auto` adds share a quarter of it."""
    if settings.processes != "auto":
        return slots(settings)
    share = usable_memory() // 4 // max(most_worker_processes(settings) - 1, 1)
    return min(slots(settings), (share - _BYTES_PER_PROCESS) // _BYTES_PER_CHECK)


def keep_buffers_out_of_the_heap() -> None:
    """The event loop takes 256 KiB for each TLS connection, and a waiting one uses a few of them.

    Mapped afresh, the rest costs no memory. Unless it is told a size, glibc soon uses its heap instead.
    """
    with suppress(AttributeError):  # another C library
        _LIBC.mallopt(_M_MMAP_THRESHOLD, 200 * 1024)


async def give_back_free_memory() -> float:
    """Or a process would stay as large as at its peak.

    The collector counts objects, not the buffers that they hold, and glibc returns only the end of its heap.
    """
    gc.collect()
    with suppress(AttributeError):
        _LIBC.malloc_trim(0)
    return _GIVE_BACK_EVERY


def raise_file_limit() -> int:
    """Raise this process's limit as far as it may, and give the limit that now holds."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return _MOST_FILES
    for wanted in (_MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES), 10240):
        if wanted > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return wanted
    return soft
