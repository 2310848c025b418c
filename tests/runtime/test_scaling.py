import asyncio

import psutil
import pytest

from testbed.waiting import eventually
from urlpulse.runtime import children, cores, limits
from urlpulse.runtime.process import Process
from urlpulse.runtime.scaling import LONG_IDLE, SETTLING, Reading, wanted_processes
from urlpulse.settings import load_settings
from urlpulse.store.schedule import processes

BEHIND = Reading(cpu=0.95, limited_by="cpu", idle_cores=1.0)
QUIET = Reading(cpu=0.1, limited_by=None, idle_cores=3.0)


def with_cgroups(root, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files["proc/self/cgroup"] = "2:memory:/other\n1:cpu,cpuacct:/old\n0::/a.slice/b.service"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return root


@pytest.mark.parametrize(
    ("count", "most", "idle_cores", "wanted"),
    [
        (1, 2, 0.5, 2),
        (1, 16, 15, 2),
        (4, 16, 12, 8),
        (4, 16, 2.1, 6),
        (4, 5, 12, 5),
        (2, 2, 6, 2),
        (2, 8, None, 3),
    ],
)
def test_workers_are_added_for_the_idle_cores_that_they_may_use(count, most, idle_cores, wanted):
    assert wanted_processes(count, most, [BEHIND._replace(idle_cores=idle_cores)] * SETTLING) == wanted


@pytest.mark.parametrize(
    "reading",
    [
        pytest.param(BEHIND._replace(has_work=False), id="Redis is away"),
        pytest.param(QUIET, id="pacing holds the checks back"),
        pytest.param(BEHIND._replace(limited_by="slots"), id="hanging sites fill the slots"),
        pytest.param(BEHIND._replace(idle_cores=0.1), id="others use the other cores"),
        pytest.param(BEHIND._replace(cpu=0.4, idle_cores=None), id="others use this core too"),
        pytest.param(BEHIND._replace(limited_by=None), id="it is busy, but on time"),
    ],
)
def test_no_worker_is_added_for_any_other_cause(reading):
    assert wanted_processes(1, 8, [reading] * LONG_IDLE) == 1


def test_a_new_worker_gets_time_to_start():
    assert wanted_processes(2, 8, [BEHIND] * (SETTLING - 1)) == 2


@pytest.mark.parametrize(("cpu", "wanted"), [(0, 1), (0.1, 1), (0.2, 2), (0.45, 4), (0.9, 4)])
def test_workers_are_stopped_once_fewer_would_long_have_been_at_ease(cpu, wanted):
    readings = [QUIET._replace(cpu=cpu)] * LONG_IDLE
    assert wanted_processes(4, 8, readings) == wanted
    assert wanted_processes(4, 8, readings[1:]) == 4
    assert wanted_processes(4, 8, [QUIET._replace(limited_by="slots"), *readings[1:]]) == 4


@pytest.mark.parametrize(
    ("files", "usable"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "1600000 100000"}, 8),
        ({"a.slice/cpu.max": "300000 100000", "a.slice/b.service/cpu.max": "400000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ({"cpu/old/cpu.cfs_quota_us": "200000", "cpu/old/cpu.cfs_period_us": "100000"}, 2),
    ],
)
def test_cores_are_within_the_affinity_and_every_quota(tmp_path, monkeypatch, files, usable):
    monkeypatch.setattr(cores, "allowed_cores", lambda: set(range(8)))
    assert cores.usable_cores(with_cgroups(tmp_path, files)) == usable


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "4096"},
        {"a.slice/memory.max": "max", "a.slice/b.service/memory.max": "4096"},
        {"a.slice/memory.max": "4096", "a.slice/b.service/memory.max": "8192"},
        {"memory/memory.limit_in_bytes": str(2**63 - 4096), "memory/other/memory.limit_in_bytes": "4096"},
    ],
)
def test_memory_is_within_the_limit_of_a_container_or_a_service(tmp_path, files):
    assert cores.usable_memory(with_cgroups(tmp_path, files)) == 4096


@pytest.mark.parametrize(
    ("flags", "mebibytes", "first", "most"),
    [
        ({}, 8192, 1, 8),
        ({"processes": "AUTO"}, 1024, 1, 3),
        ({}, 256, 1, 1),
        ({"concurrency": "500"}, 8192, 1, 1),
        ({"processes": "3", "concurrency": "500"}, 8192, 3, 3),
        ({"processes": "1"}, 8192, 1, 1),
    ],
)
def test_the_settings_and_the_memory_bound_the_processes(monkeypatch, flags, mebibytes, first, most):
    monkeypatch.setattr(limits, "usable_cores", lambda: 8)
    monkeypatch.setattr(limits, "usable_memory", lambda: mebibytes << 20)
    settings = load_settings(**flags)
    assert (limits.worker_processes(settings), limits.most_worker_processes(settings)) == (first, most)
    assert most == 1 or 0 < limits.child_slots(settings) <= limits.slots(settings)


async def test_children_follow_the_count_and_leave_in_good_order(store, settings, monkeypatch):
    async def workers():
        return len(await processes.running(store))

    wanted = [1]
    monkeypatch.setattr(children, "HEARTBEAT", 0.01)
    monkeypatch.setattr(children, "most_worker_processes", lambda settings: 2)
    monkeypatch.setattr(children, "wanted_processes", lambda *_: wanted[0])
    monkeypatch.setattr(children, "child_slots", lambda settings: 7)
    process = Process(settings, store)
    process.opened.set()
    keeping = asyncio.create_task(children.keep_children(process))
    try:
        wanted[0] = 2
        await eventually(workers)
        assert [(each.roles, each.concurrency) for each in await processes.running(store)] == [
            (["worker"], 7)
        ]
        (child,) = [each for each in psutil.Process().children() if "urlpulse.cli.child" in each.cmdline()]
        wanted[0] = 1
        await eventually(lambda: not child.is_running())
        assert await workers() == 0
    finally:
        process.stopping.set()
        await keeping
