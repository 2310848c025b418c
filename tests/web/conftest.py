from contextlib import AsyncExitStack, ExitStack
from functools import cache

import aiohttp
import pytest

from tests.support.browser import chromium, opened
from tests.support.web import Client
from urlpulse.runtime.health import listening
from urlpulse.runtime.process import Process
from urlpulse.settings import load_settings
from urlpulse.web.application import build_application

_browsing = ExitStack()
_loaded = {}


def _settings(**flags):
    """Reading them takes longer than most tests."""
    if (key := repr(flags)) not in _loaded:
        _loaded[key] = load_settings(**flags)
    return _loaded[key].model_copy(deep=True)


@pytest.fixture
async def serve(store):
    """Serves the web role alone, so nothing that a test adds is ever checked. A token overrules `no_auth`."""
    async with AsyncExitStack() as stack:

        async def start(store=store, no_auth=True, **flags):
            process = Process(_settings(no_auth=no_auth, **flags), store)
            await process.open_store()
            address = await stack.enter_async_context(listening(build_application(process), "127.0.0.1", 0))
            session = aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())
            return Client(await stack.enter_async_context(session), address)

        yield start


@pytest.fixture
async def client(serve):
    return await serve()


@cache
def _launched():
    return _browsing.enter_context(chromium())


@pytest.fixture
def browser():
    """Tests in a row share it. None is async, since Playwright runs an event loop of its own."""
    return _launched()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(nextitem):
    try:
        return (yield)
    finally:
        if nextitem is None or "browser" not in nextitem.fixturenames:
            _launched.cache_clear()
            _browsing.close()


@pytest.fixture
def page(browser):
    with opened(browser) as page:
        yield page
