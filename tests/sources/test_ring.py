import pytest

from testbed.topologies import Cluster
from tests.support.lists import stored, urls
from urlpulse.settings import load_settings
from urlpulse.sources import follow, remove_source
from urlpulse.store.catalog import ring, sources
from urlpulse.store.store import open_store


class Ring:
    def __init__(self, store, settings):
        self.store, self.key = store, f"{store.namespace}-urls"
        self._settings = settings.model_copy(update={"ring": self.key, "source_interval": 60})
        self.lap = self.clock().step

    def clock(self):
        return follow.followers(self.store, self._settings)[0]

    async def call(self, command, *args):
        return await self.store.connection.call(command, self.key, *args)

    async def status(self):
        return await sources.read_source(self.store, "ring")


@pytest.fixture
def the(store, settings, monkeypatch):
    monkeypatch.setattr(ring, "BATCH", 2)
    return Ring(store, settings)


async def test_a_url_is_added_in_one_lap_and_removed_after_two(store, the):
    await the.call("LPUSH", *urls("a", "b", "c"))
    await the.lap()
    await the.call("LREM", 0, *urls("b"))
    await the.lap()
    assert sorted(await stored(store)) == ["a", "b", "c"]
    await the.lap()
    assert sorted(await stored(store)) == ["a", "c"]


async def test_a_url_that_misses_single_laps_stays(store, the):
    await the.call("LPUSH", *urls("a"))
    for _ in range(2):
        await the.call("LPUSH", *urls("b"))
        await the.lap()
        await the.call("LREM", 0, *urls("b"))
        await the.lap()
        assert "b" in await stored(store)


@pytest.mark.parametrize("removed", "aceg")
async def test_a_lap_ends_and_meets_the_rest_whatever_is_removed_midway(store, the, removed):
    await the.call("LPUSH", *urls(*"abcdefg"))
    met = []
    async for batch in ring.lap(store, the.key):
        met += [entry.decode()[-1] for entry in batch]
        await the.call("LREM", 0, *urls(removed))
    assert len(met) == 7
    assert set(met) >= set("abcdefg") - {removed}


async def test_duplicates_and_junk_harm_nothing_and_the_list_stays_as_it_was(store, the, caplog):
    options = '{"url": "http://127.0.0.1:9/c", "interval": 5}'
    local = '{"url": "http://127.0.0.1:9/d", "ca_file": "ca.pem"}'
    junk = ["", "junk", b"\xff\0", "x" * 200_000, "\n".join(urls("e", "f")), local, "{broken"]
    await the.call("LPUSH", *urls("a", "a", "b", "a"), *junk, options)
    before = await the.call("LRANGE", 0, -1)
    await the.lap()
    await the.lap()
    found = await stored(store)
    assert (sorted(found), found["c"].monitor.interval) == (["a", "b", "c"], 5)
    assert await the.call("LRANGE", 0, -1) == before
    assert caplog.text.count("'junk' is not a URL") == 1


async def test_an_emptied_ring_keeps_its_monitors_until_the_source_is_removed(store, the):
    await the.call("LPUSH", *urls("a", "b"))
    await the.lap()
    await the.call("DEL")
    for _ in range(3):
        await the.lap()
    assert (len(await stored(store)), "is empty" in (await the.status()).trouble) == (2, True)
    await remove_source(store, "ring")
    await the.lap()
    assert (await stored(store), (await the.status()).trouble) == ({}, None)


@pytest.mark.parametrize("names", ["a", "abc"])
async def test_a_ring_can_be_emptied_url_by_url(store, the, names):
    await the.call("LPUSH", *urls(*names))
    await the.lap()
    for url in urls(*names):
        await the.call("LREM", 0, url)
        await the.lap()
    await the.lap()
    assert (await stored(store), (await the.status()).trouble) == ({}, None)


async def test_a_url_removed_just_before_the_key_is_lost_still_goes(store, the):
    await the.call("LPUSH", *urls(*"abc"))
    await the.lap()
    await the.call("LREM", 0, *urls("a"))
    await the.lap()
    await the.call("DEL")
    for _ in range(3):
        await the.lap()
        assert (sorted(await stored(store)), "is empty" in (await the.status()).trouble) == (["b", "c"], True)


async def test_a_ring_that_lost_too_much_changes_nothing(store, the):
    await the.call("LPUSH", *urls(*range(20)))
    await the.lap()
    await the.call("LTRIM", 0, 2)
    for _ in range(3):
        await the.lap()
    assert (len(await stored(store)), "--max-remove" in (await the.status()).trouble) == (20, True)


async def test_a_key_of_another_kind_is_trouble(the):
    await the.call("SET", "x")
    await the.lap()
    assert (await the.status()).trouble.endswith("is not a list")


async def test_a_second_clock_waits_and_then_takes_over(store, the):
    spare = the.clock()
    await the.call("LPUSH", *urls("a"))
    await the.lap()
    await the.call("LPUSH", *urls("b"))
    await spare.step()
    assert list(await stored(store)) == ["a"]
    await store.connection.call("DEL", store.keys[0].lock("ring"))  # as when it expires
    await spare.step()
    assert sorted(await stored(store)) == ["a", "b"]


async def test_on_a_cluster_the_ring_may_live_on_any_node(tmp_path):
    with Cluster(tmp_path) as cluster:
        settings = load_settings(redis_url=cluster.url, shards=4)
        async with open_store(settings) as store:
            the = Ring(store, settings)
            await the.call("LPUSH", *urls(*range(30)))
            await the.lap()
            await the.call("LREM", 0, *urls(7))
            await the.lap()
            await the.lap()
            assert (await the.status()).monitors == len(await stored(store)) == 29
