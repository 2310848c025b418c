import gc
import importlib
import itertools
import os
from contextlib import suppress
from functools import cache

import pytest
import trustme
import uvloop
from hypothesis import settings as hypothesis_settings

from testbed.dns_server import DnsServer
from testbed.program import ROOT, Program, fork_server
from testbed.redis_server import RedisServer
from testbed.site import Site
from tests.support.world import World
from urlpulse.settings import load_settings
from urlpulse.store.store import open_store

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
Program.forks = True

_namespaces = itertools.count()
_load_once = cache(load_settings)

MOSTLY_WAITING = (
    *("tests/fleet/", "tests/worker/test_worker.py", "tests/joining/test_joined_worker.py"),
    *("tests/promises/test_interface.py", "tests/promises/test_upgrade.py", "tests/web/test_push_herd.py"),
    *("tests/store/redis/test_topologies.py", "tests/notify/test_redis_alarm.py"),
)
LONG_COMPUTING = (
    *("tests/store/test_promises.py", "tests/web/test_openapi.py", "tests/packaging/"),
    *("tests/model/test_declarations.py", "tests/store/test_backup.py"),
)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    fork_server()  # one for all the processes


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Each process is dealt an equal run of the list. Every run begins with long tests, so no end is idle.

    Two begin with tests that keep the cores busy, one of them in a browser. The others share the waits.
    """
    waiting, computing, browsing, short = [], [], [], []
    for item in items:
        if item.nodeid.startswith(MOSTLY_WAITING):
            waiting.append(item)
        elif "browser" in item.fixturenames:
            browsing.append(item)
        else:
            (computing if item.nodeid.startswith(LONG_COMPUTING) else short).append(item)
    jobs, ordered, others = max(int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")), 3), [], iter(short)
    shares = [*(waiting[job :: jobs - 2] for job in range(jobs - 2)), computing, browsing]
    for job, share in enumerate(shares):
        length = (len(items) - len(ordered)) // (jobs - job)
        ordered += [*share, *itertools.islice(others, max(0, length - len(share)))]
    items[:] = [*ordered, *others]


def pytest_asyncio_loop_factories(config, item):
    return {"uvloop": uvloop.new_event_loop}  # the one that the program runs on


@pytest.hookimpl(wrapper=True)
def pytest_collection(session):
    """The modules and tests live to the end, so the garbage collector need not look at them."""
    gc.disable()
    try:
        _compile_own_share(session.config)
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000, 2, 2)  # as in a worker
        gc.enable()


def _compile_own_share(config):
    """Each process then finds the others' shares compiled, instead of rewriting every assertion itself."""
    if "PYTEST_XDIST_WORKER" in os.environ and config.args_source is config.ArgsSource.TESTPATHS:
        job, jobs = int(os.environ["PYTEST_XDIST_WORKER"][2:]), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
        for path in sorted(ROOT.glob("tests/**/test_*.py"))[job::jobs]:
            with suppress(Exception, pytest.skip.Exception):  # collection reports it
                importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))


@pytest.fixture(autouse=True)
def _own_settings_only(monkeypatch, tmp_path):
    """Neither the developer's variables nor their `.env` reach a test."""
    for name in os.environ:
        if name.startswith("URLPULSE_") and not name.startswith("URLPULSE_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session", autouse=True)
def _small_bundle(tmp_path_factory):
    """Each probe, channel and process would load the system's, which takes longer than most tests."""
    trustme.CA().cert_pem.write_to_path(path := tmp_path_factory.mktemp("system") / "bundle.pem")
    os.environ["SSL_CERT_FILE"] = str(path)


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    """Shared between tests, each in its own namespace. A test that harms Redis starts its own."""
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def namespace(redis_server):
    yield f"test{next(_namespaces)}"
    redis_server.cli("FLUSHALL")  # or each backup and each KEYS would go through those of all earlier tests


@pytest.fixture
def settings(redis_server, namespace):
    return _load_once(redis_url=redis_server.url).model_copy(update={"namespace": namespace}, deep=True)


@pytest.fixture
async def store(settings):
    async with open_store(settings) as store:
        yield store


@pytest.fixture
async def world(store):
    """The store with a clock that the test sets, and the test in the roles of clock and worker."""
    return await World.around(store)


@pytest.fixture
def urlpulse(redis_server, namespace, tmp_path):
    """The real program, on the same namespace as `store`."""
    with Program(tmp_path, redis_url=redis_server.url, namespace=namespace) as program:
        yield program


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
async def dns():
    server = await DnsServer().start()
    yield server
    server.close()
