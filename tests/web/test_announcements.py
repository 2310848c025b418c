"""An announcement's story, as the API, the forms, visitors and a feed reader get it."""

import feedparser
import pytest

from tests.promises.test_status_page_format import SAMPLE
from tests.support.forms import Form
from tests.support.web import HTML, TOKEN
from urlpulse.model import status_page
from urlpulse.model.times import DAY, HOUR, iso
from urlpulse.web import public

SHOP = {"title": "Shop", "groups": [{"heading": "Web", "tag": "web"}]}
PAGE, NEWS = "/status-pages/shop", "/status-pages/shop/announcements"


@pytest.fixture(autouse=True)
async def _shop(client, monkeypatch):
    monkeypatch.setattr(public, "KEPT_FOR", 0)
    await client.api("PUT", PAGE, SHOP, 201)


async def announce(client, title, **fields):
    return f"{NEWS}/{(await client.api('POST', NEWS, {'title': title, **fields}, 201))['id']}"


async def read_feed(client, path="/status/shop/feed.atom"):
    feed = feedparser.parse((await client("GET", path)).text.encode())
    assert feed.version == "atom10" and not feed.bozo
    return feed


async def on_top(client):
    return (await client.page("/status/shop")).words.partition("Earlier announcements")[0]


async def test_it_is_updated_resolved_and_reopened_each_at_its_own_time(world, client):
    path, began = await announce(client, "Slow", text="Looking"), iso(world.now)
    (first,) = (await read_feed(client)).entries
    for update in ({"text": "Found <it>"}, {"text": "Mended", "resolved": True}, {"text": "Why"}):
        await world.wait(HOUR)
        told = await client.api("POST", f"{path}/updates", update, 201)
        assert await client.api("POST", f"{path}/updates", update, 201) == told
        feed = await read_feed(client)
        (entry,) = feed.entries
        assert (entry.id, entry.published) == (first.id, began)
        assert entry.updated == feed.feed.updated == iso(world.now) and update["text"] in entry.summary
    assert (told["open"], told["at"], told["resolved_at"]) == (False, began, iso(world.now - HOUR))
    assert entry.title == "Resolved: Slow"
    assert (
        "Slow resolved 2030-01-15 14:00 UTC Update 2030-01-15 15:00 UTC Why Resolved 2030-01-15 14:00 UTC"
        " Mended Update 2030-01-15 13:00 UTC Found <it> Posted 2030-01-15 12:00 UTC Looking"
    ) in await on_top(client)

    await world.wait(HOUR)
    page = await client.api("GET", PAGE)
    assert await client.api("PUT", PAGE, page) == page and (await read_feed(client)).entries == [entry]
    assert (await client.api("PUT", path, {"title": "Slower"}))["updates"] == told["updates"]
    told = await client.api("POST", f"{path}/updates", {"text": "Again", "resolved": False}, 201)
    assert (told["open"], told["resolved_at"]) == (True, None)


async def test_an_open_one_stays_on_top_and_is_not_pushed_out(world, client, monkeypatch):
    monkeypatch.setattr(status_page, "MAX_ANNOUNCEMENTS", 5)
    path = await announce(client, "Outage")
    await world.wait(8 * DAY)
    for number in range(6):
        await announce(client, f"Notice {number}", open=False)
    assert "Announcements Outage open since" in await on_top(client)
    await world.wait(HOUR)
    await client.api("POST", f"{path}/updates", {"text": "Mended", "resolved": True}, 201)
    assert "Outage resolved" in await on_top(client)
    await world.wait(8 * DAY)
    assert "Outage" not in await on_top(client)


async def test_one_that_1_1_stored_is_not_open_until_it_is_updated(world, client):
    await world.call("HSET", world.key("status_pages"), "shop", SAMPLE)
    (old,) = (await client.api("GET", PAGE))["announcements"]
    assert (old["text"], old["open"], old["resolved_at"], old["updates"]) == ("Looking", False, None, [])
    assert (await client.api("POST", f"{NEWS}/{old['id']}/updates", {"text": "Still"}, 201))["open"]


async def test_a_restored_one_is_open_only_if_it_was_saved_so(client):
    saved = [{"id": "a" * 16, "title": "Old"}, {"id": "b" * 16, "title": "Ongoing", "open": True}]
    page = await client.api("PUT", PAGE, SHOP | {"announcements": [*saved, {"title": "New"}]})
    is_open = {each["title"]: each["open"] for each in page["announcements"]}
    assert is_open == {"Old": False, "Ongoing": True, "New": True}


async def test_an_update_that_cannot_be_is_refused(world, client, monkeypatch):
    monkeypatch.setattr(status_page, "MAX_UPDATES", 1)
    hidden = await announce(client, "Moving", at=iso(world.now + DAY))
    assert "Moving hidden until" in (await client.page("/pages")).words
    await client.api("POST", f"{hidden}/updates", {"text": "Soon"}, 409)
    await client.api("POST", f"{NEWS}/none/updates", {"text": "Soon"}, 404)
    path = await announce(client, "Slow")
    assert (await client.api("POST", f"{path}/updates", {"text": " "}, 400))["field"] == "text"
    await client.api("POST", f"{path}/updates", {"text": "One"}, 201)
    assert (await client.api("POST", f"{path}/updates", {"text": "Two"}, 400))["field"] == "updates"
    await client.api("POST", f"{path}/updates", {"text": "Two", "resolved": True}, 201)
    later = {"title": "Slow", "at": iso(world.now + HOUR)}
    assert (await client.api("PUT", path, later, 400))["field"] == "at"


async def test_a_form_keeps_an_update_that_came_meanwhile_and_can_take_one_back(client):
    path = await announce(client, "Slow", text="Looking")
    here = path.replace("/status-pages", "/pages")
    await client("POST", f"{here}/updates", 303, data={"text": "Wrong"})
    form = Form(await client.page(here))
    await client("POST", f"{here}/updates", 303, data={"text": "Mended", "resolved": "yes"})
    await client.api("PUT", path, {"title": "Slow", "text": "Theirs"})
    wrong = next(name for name, _ in form.fields if name.startswith("update-"))
    await client("POST", here, 303, data=form.with_(title="Mine", **{wrong: ""}))
    (told,) = (await client.api("GET", PAGE))["announcements"]
    assert (told["title"], told["text"], told["open"]) == ("Mine", "Theirs", False)
    assert [each["text"] for each in told["updates"]] == ["Mended"]


@pytest.mark.parametrize(("tags", "title"), [(["web", "public"], "Cart"), (["web"], "A service")])
async def test_an_incident_is_offered_with_no_more_than_the_page_shows(world, client, tags, title):
    await world.add("a", name="Cart", tags=tags, failures=1)
    await world.check("status", detail="secret detail")
    (incident,) = (await client.api("GET", "/incidents"))["items"]
    query = f"?incident={incident['id']}"
    assert f'pages{query}"' in (await client.page(f"/incidents/{incident['id']}")).text
    assert f'pages/shop/announcements{query}"' in (await client.page(f"/pages{query}")).text
    fields = dict(Form(await client.page(f"/pages/shop/announcements{query}")).fields)
    assert fields == {"title": f"{title} is down", "at": "2030-01-15T12:00", "zone": "UTC", "text": ""}


async def test_maintenance_is_dated_when_it_was_planned_and_links_are_absolute(world, client, serve):
    await world.add("a", name="Cart", tags=["public", "web"])
    await world.wait(30 * DAY)
    planned_at = iso(world.now)
    await client.api("POST", "/maintenance", {"tags": ["web"], "duration": "1h", "at": "2030-06-01"}, 201)
    await world.wait(HOUR)
    feed = await read_feed(await serve(token=TOKEN, public_url="https://pulse.test/up/"))
    (entry,) = feed.entries
    assert entry.published == entry.updated == feed.feed.updated == planned_at
    assert entry.link.startswith("https://pulse.test/up/status/shop#maintenance-")
    assert [link.href for link in feed.feed.links] == [
        "https://pulse.test/up/status/shop/feed.atom",
        "https://pulse.test/up/status/shop",
    ]


async def test_a_slash_at_the_end_is_dropped_and_tells_nothing_of_a_private_page(world, client, serve):
    await world.add("a", name="Cart", tags=["web"])
    await client.api("PUT", PAGE, {**SHOP, "private": True})
    await client.api("POST", f"{await announce(client, 'Slow')}/updates", {"text": "Found"}, 201)
    visitor = await serve(token=TOKEN)
    for path, target in {"": "../status", "/shop": "../../status/shop", "/no": "../../status/no"}.items():
        assert (await visitor.page(f"/status{path}/?page=2", 303)).headers["Location"] == f"{target}?page=2"
    for path in ("/status/shop", "/status/shop/feed.atom", "/badge/a.svg"):
        await visitor("GET", path, 404)


@pytest.mark.parametrize(("tag", "warning"), [("none", "no services"), ("web", "has no name: a1")])
async def test_publishing_nothing_or_an_id_is_asked_about_first(world, client, tag, warning):
    await world.add("a1", tags=["public", "web"])
    form = {"title": "New", "address": "new", "heading-1": "Web", "tag-1": tag}
    asked = await client("POST", "/pages/add", data=form, headers=HTML)
    assert warning in asked.words
    await client.page("/status/new", 404)
    await client("POST", "/pages/add", 303, data=Form(asked).fields)
    await client.page("/status/new")


async def test_each_badge_has_a_snippet(world, serve):
    await world.add("a", tags=["public"])
    words = (await (await serve(public_url="http://127.0.0.1/up")).page("/monitors/a")).words
    assert "![State](http://127.0.0.1/up/badge/a.svg)" in words
    assert '<img src="http://127.0.0.1/up/badge/a.svg?uptime=30d" alt="Uptime">' in words
