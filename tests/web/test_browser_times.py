"""Times and charts in a real browser, on a clock that the test sets."""

from datetime import UTC, datetime

import pytest
from playwright.async_api import expect

from tests.support.browser import PHONE, visiting

expect.set_options(timeout=30_000)


def moment(day, hour, minute=0):
    return datetime(2030, 1, day, hour, minute, tzinfo=UTC).timestamp()


@pytest.fixture
async def three_days(world):
    """Checked on the hour from 15 to 18 January, and down from 23:00 on the 16th to 02:00."""
    await world.add("a", name="Shop", interval="1h", failures=1, tags=["public"])
    for hour in range(63):
        await world.go_to(moment(15, 12) + hour * 3600)
        await world.call("ZADD", world.key("due"), round(world.now * 1000), "a")
        await world.check("timeout" if moment(16, 23) <= world.now < moment(17, 2) else "ok")
    return world


async def test_charts_over_several_days_are_in_the_viewers_zone(three_days, client):
    async with visiting(timezone_id="America/New_York") as page:
        await page.goto(f"{client.address}/monitors/a")
        await expect(page.locator("footer")).to_contain_text("Times are in America/New_York")
        await expect(page.locator("#incidents time").first).to_have_text("2030-01-16 18:00:00 EST")
        axis = page.locator(".chart .axis span")
        await expect(axis).to_have_text(["Jan 16 14:00", "Jan 17 06:00", "Jan 17 21:00 EST"])
        failed = page.locator(".chart g:has(.failed) title")
        await expect(failed.first).to_contain_text("Jan 16 18:00:00 EST: down (timeout)")

        await page.get_by_role("link", name="24 hours").click()  # in place, so this is a refresh too
        await expect(axis).to_have_text(["Jan 16 21:00", "Jan 17 09:00", "Jan 17 21:00 EST"])
        await page.get_by_role("link", name="90 days").click()
        await expect(axis.last).to_have_text("Jan 18 UTC")
        assert [text.partition(":")[0] for text in await failed.all_text_contents()] == [
            "2030-01-16 (UTC)",
            "2030-01-17 (UTC)",
        ]

        await page.goto(client.address)
        await expect(page.locator(".bars i").last).to_have_attribute(
            "title", "Jan 17 21:00:00 EST: up, HTTP 200, 20 ms"
        )


async def test_days_are_read_by_touch_and_a_new_one_begins_at_midnight(three_days, client):
    async with visiting(timezone_id="Asia/Kolkata", **PHONE) as page:
        await page.goto(f"{client.address}/monitors/a")
        days, readout = page.locator(".bars.days i"), page.locator("#readout")
        await days.nth(87).tap()
        await expect(readout).to_have_text("2030-01-16 (UTC): 95.83% up, down for 1h")
        box = await readout.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= 360
        await page.keyboard.press("ArrowRight")
        await expect(readout).to_have_text("2030-01-17 (UTC): 91.66% up, down for 2h")
        await page.locator("h1").tap()
        await expect(readout).to_be_hidden()

        await three_days.go_to(moment(19, 0, 1))
        await expect(days.last).to_have_attribute("title", "2030-01-19 (UTC): no data")
        await expect(days.nth(86)).to_have_class("down")


async def test_without_a_script_times_say_that_they_are_utc(three_days, client):
    async with visiting(timezone_id="Asia/Tokyo", java_script_enabled=False) as page:
        await page.goto(f"{client.address}/monitors/a")
        await expect(page.locator("#incidents time").first).to_have_text("2030-01-16 23:00:00 UTC")
