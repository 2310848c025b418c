"""Pages that know their place, the search behind them, and the order of certificates."""

import random

import pytest

from tests.support.world import World
from urlpulse.model.sheet import END, Turn
from urlpulse.model.times import DAY
from urlpulse.operations import browsing, listing, monitors
from urlpulse.operations.listing import Filter
from urlpulse.operations.selection import Selection
from urlpulse.store.store import open_store


@pytest.fixture(params=[1, 3])
async def world(settings, request):
    async with open_store(settings.model_copy(update={"shards": request.param})) as store:
        yield await World.around(store)


async def sheet(world, turn=None, **wanted):
    return (await browsing.by_state(world.store, Filter(**wanted), turn or Turn(100))).sheet


async def expiring(world, tag="", within=None):
    return "".join((await browsing.by_expiry(world.store, tag, within, Turn(100))).sheet.ids)


async def test_forwards_and_backwards_give_the_same_sheets(world):
    chance = random.Random(1)
    given = [
        {
            "id": f"m{number}",
            "url": f"http://localhost/{chance.choice(['x', 'y'])}/{number % 7}",
            "tags": chance.sample(["a", "b", "team-x"], chance.randrange(3)),
            "paused": chance.random() < 0.3,
        }
        for number in range(45)
    ]
    await monitors.add(world.store, given)
    given.sort(key=lambda each: (each["paused"], each["url"], each["id"]))
    for wanted, matches in (
        ({}, lambda each: True),
        ({"state": "paused"}, lambda each: each["paused"]),
        ({"tag": "a,b"}, lambda each: {"a", "b"} <= set(each["tags"])),
        ({"search": "X"}, lambda each: "x" in each["url"] or "team-x" in each["tags"]),
        ({"search": "team", "tag": "a"}, lambda each: {"a", "team-x"} <= set(each["tags"])),
    ):
        ids = [each["id"] for each in given if matches(each)]
        expected = [(ids[start : start + 4], start, len(ids)) for start in range(0, len(ids), 4)]
        forwards = [await sheet(world, Turn(4), **wanted)]
        backwards = [await sheet(world, Turn(4, before=END), **wanted)]
        while forwards[-1].next:
            forwards.append(await sheet(world, Turn(4, after=forwards[-1].next), **wanted))
        while backwards[-1].previous:
            backwards.append(await sheet(world, Turn(4, before=backwards[-1].previous), **wanted))
        assert [each[:3] for each in forwards] == expected and backwards[::-1] == forwards, wanted
        assert sorted(await browsing.matching_ids(world.store, Filter(**wanted))) == sorted(ids)


async def test_a_sheet_whose_monitors_have_gone_gives_way_to_the_last(world):
    for each in "abcde":
        await world.add(each)
    cursor = (await sheet(world, Turn(4))).next
    await monitors.remove(world.store, Selection(ids=["e"]))
    assert await sheet(world, Turn(4, after=cursor)) == (list("abcd"), 0, 4, None, None)


async def test_a_count_goes_past_its_step_in_both_directions(world):
    given = [{"url": f"http://localhost/{n:04}", "tags": ["odd"] * (n % 2)} for n in range(5100)]
    await monitors.add(world.store, given)
    for turn, skipped in ((Turn(50), 0), (Turn(50, before=END), 2500)):
        assert (await sheet(world, turn, search="odd"))[1:3] == (skipped, 2550)
    assert (await sheet(world, search="db")).total == 0  # some sixty of their ids have it


async def test_a_search_finds_ids_that_a_person_could_mean(world):
    await world.add("db-main", url="http://localhost/1")
    (derived,) = await monitors.add(world.store, [{"url": "http://localhost/2"}])
    assert (await sheet(world, search="db")).ids == ["db-main"]
    assert (await sheet(world, search=derived.id[3:9])).ids == [derived.id]


async def test_a_search_finds_text_late_in_a_long_url_but_no_secret(world):
    long = "http://ann:hunter2@localhost/" + "x" * 400
    await world.add("a", url=f"{long}/Checkout", headers=["X-Key: sesame"])
    await world.add("b", url=f"{long}/cart", name="checkout")
    await world.add("c", url=f"{long}/other")
    for search, ids in (
        ("checkout", "ab"),
        ("x/cart", "b"),
        ("hunter2", ""),
        ("sesame", ""),
        ("headers", ""),
    ):
        found = await sheet(world, search=search)
        assert ("".join(found.ids), found.total) == (ids, len(ids)), search
    page = await listing.page(world.store, Filter(search="/checkout"), limit=5)
    assert [view.monitor.id for view, _ in page.monitors] == ["a"]


async def test_only_the_dashboards_search_covers_tags(world):
    await world.add("a", tags=["Ärzte"])
    assert (await sheet(world, search="ärz")).ids == ["a"]
    assert not (await listing.page(world.store, Filter(search="ärz"), limit=5)).monitors


async def test_certificates_stand_by_expiry_and_follow_their_monitors(world):
    for each, days in (("a", 60), ("b", 5), ("c", -1), ("d", 5)):
        await world.add(each, interval="1d", tags=["shop"] * (each < "c"))
        await world.check("ok", each, cert_expires_at=world.now + days * DAY)
    await world.add("e", paused=True)
    assert await expiring(world) == "cbda"
    assert [await expiring(world, within=days * DAY) for days in (0, 5)] == ["c", "cbd"]
    assert await expiring(world, tag="shop") == "ba"

    await monitors.edit(world.store, Selection(ids=["a"]), {"name": "Renamed", "paused": True})
    await monitors.edit(world.store, Selection(ids=["c"]), {"url": "http://127.0.0.1/other", "paused": True})
    await monitors.remove(world.store, Selection(ids=["d"]))
    await world.check("connect", "b")
    assert await expiring(world) == "ba"
    await world.check("ok", "b", cert_expires_at=world.now + 90 * DAY)
    assert await expiring(world) == "ab"
    await world.check("ok", "b")
    assert (await browsing.by_expiry(world.store, "", None, Turn(9))).sheet == (["a"], 0, 1, None, None)
