"""A real Chromium that can reach only loopback."""

from contextlib import asynccontextmanager, contextmanager

from playwright.async_api import async_playwright
from playwright.sync_api import expect, sync_playwright

from tests.support.web import program

LOOPBACK_ONLY = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--in-process-gpu", "--disable-software-rasterizer"),  # fewer processes, for less CPU
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# But for the one that takes away the notice of what was done, which a test must have time to read.
QUICK_TIMERS = """{
    const real = setTimeout;
    window.setTimeout = (call, ms) => real(call, String(call).includes('"done"') ? 60000 : ms / 10);
}"""
WORKING = "clock,worker,web"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    path = program("chromium-headless-shell")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=LOOPBACK_ONLY)


@contextmanager
def opened(browser, **how):
    """A page. A script's error, or anything that the content policy blocks, fails the test."""
    faults = []
    with browser.new_context(**{"color_scheme": "light", "timezone_id": "UTC", **how}) as context:
        context.add_init_script(QUICK_TIMERS)
        page = context.new_page()
        _watch(page, faults)
        yield page
    assert not faults


def press(page, name):
    page.get_by_role("main").get_by_text(name, exact=True).and_(page.locator("button, .button")).click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


@asynccontextmanager
async def visiting(**how):
    """As `opened`, in a browser of its own, for a test that serves the pages itself and sets their clock."""
    faults, path = [], program("chromium-headless-shell")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=LOOPBACK_ONLY)
        page = await browser.new_page(**{"color_scheme": "light", "timezone_id": "UTC", **how})
        await page.add_init_script(QUICK_TIMERS)
        _watch(page, faults)
        yield page
        await browser.close()
    assert not faults


def _watch(page, faults):
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
