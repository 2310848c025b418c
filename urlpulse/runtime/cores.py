"""The cores and the memory that this process may use, and how many of the cores nobody is using."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))


def usable_cores(root: Path = Path("/")) -> int:
    """Whole ones within every CPU quota, since a process that is throttled makes sites seem slow."""
    quotas = _group_limits(root, "cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min([len(allowed_cores()), *(max(quota // period, 1) for quota, period in quotas if quota > 0)])


def usable_memory(root: Path = Path("/")) -> int:
    limits = _group_limits(root, "memory", ["memory.max"], ["memory.limit_in_bytes"])
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(limit for (limit,) in limits)])


def _group_limits(root: Path, controller: str, files: list[str], old_files: list[str]) -> Iterator[list[int]]:
    """The numbers in these files, for this process's cgroup and each above it: a container's, a service's."""
    groups = {PurePosixPath("/")}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                groups |= {PurePosixPath(path), *PurePosixPath(path).parents}
    for group in groups:
        for mount, names in (("", files), (f"/{controller}", old_files)):
            folder = root / f"sys/fs/cgroup{mount}{group}"
            with suppress(OSError, ValueError):  # the other version of cgroups, or "max"
                yield [int(word) for name in names for word in (folder / name).read_text().split()]


class IdleCores:
    def __init__(self) -> None:
        self._at, self._idle = time.monotonic(), _idle_seconds()

    def measure(self) -> float | None:
        """Since the last call. None where the system does not tell."""
        began, before = self._at, self._idle
        self._at, self._idle = time.monotonic(), _idle_seconds()
        return (self._idle - before) / (self._at - began) if before and self._at > began else None


def _idle_seconds() -> float:
    names, ticks = {f"cpu{core}" for core in allowed_cores()}, 0
    with suppress(OSError):
        rows = (line.split(maxsplit=6) for line in Path("/proc/stat").read_text().splitlines())
        ticks = sum(int(row[4]) + int(row[5]) for row in rows if row and row[0] in names)  # idle and iowait
    return ticks / os.sysconf("SC_CLK_TCK")
