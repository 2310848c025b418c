"""Writing a status page, and reading it as a visitor, in a real browser."""

from playwright.sync_api import expect

from tests.support.browser import PHONE, WORKING, fits, opened, press
from tests.support.web import start_web


def test_a_status_page_from_its_form_to_its_removal(browser, urlpulse, site):
    urlpulse.json("add", site.url("/cart"), "--name", "Cart", "--tag", "public,web")
    urlpulse.json("add", site.url("/admin"), "--name", "Admin", "--tag", "web")
    address = start_web(urlpulse, roles=WORKING).address
    with opened(browser, timezone_id="Asia/Tokyo", **PHONE) as page, opened(browser, **PHONE) as visitor:
        page.goto(f"{address}/pages")
        press(page, "Add status page")
        for label, text in {
            "Title": "<b>Shop</b>",
            "Address": "shop",
            "Heading 1": "Web",
            "Tag 1": "web",
        }.items():
            page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("#groups")).to_contain_text("Publishes 1 monitor: Cart. Leaves out 1")
        assert fits(page) and visitor.goto(f"{address}/status/shop").status == 404
        press(page, "Publish")
        expect(page.locator("#page-shop")).to_contain_text("<b>Shop</b>")

        visitor.reload()
        expect(visitor.locator("h1")).to_have_text("All services are up")
        expect(visitor).to_have_title("<b>Shop</b>")
        page.locator("#page-shop").get_by_role("link", name="Announcements").click()
        page.get_by_label("Title").fill("Moved")
        page.get_by_label("Date").fill("2020-03-02T05:00")
        press(page, "Post")
        expect(page.locator("article")).to_contain_text("2020-03-02 05:00 GMT+9")
        expect(visitor.locator("article")).to_contain_text("2020-03-01 20:00 UTC")  # with no reload
        assert fits(page) and fits(visitor)

        page.goto(f"{address}/pages")
        press(page, "Remove")
        press(page, "Remove the page")
        expect(page.locator("#page-shop")).to_have_count(0)
        expect(visitor.locator("h1")).to_have_text("Not Found")
