import asyncio
import socket
import sys
from contextlib import asynccontextmanager

import pytest
import trustme

from testbed.waiting import eventually
from tests.support.lists import lines, stored
from urlpulse.lists.address import parse_address, parse_source
from urlpulse.model.errors import LIST_UNAVAILABLE, BadInput
from urlpulse.runtime.process import Process
from urlpulse.sources import ListRequest, follow, loading, sync_list, watches
from urlpulse.store.alerting import maintenance
from urlpulse.store.catalog import monitors, sources


def following(settings, *lists):
    return settings.model_copy(update={"source": list(lists), "source_interval": 0.05})


@asynccontextmanager
async def clock(store, settings, *lists):
    process = Process(following(settings, *lists), store)
    running = asyncio.create_task(follow.run(process))
    try:
        yield
    finally:
        process.stopping.set()
        await running


async def becomes(store, *names):
    async def is_so():
        return set(await stored(store)) == set(map(str, names))

    await eventually(is_so)


async def trouble_becomes(store, text):
    async def is_so():
        found = await sources.list_sources(store)
        return found and (text in (found[0].trouble or "") if text else not found[0].trouble)

    await eventually(is_so)


async def test_a_file_is_followed_however_it_changes(store, settings, tmp_path):
    path = tmp_path / "urls.txt"
    async with clock(store, settings, "urls.txt"), clock(store, settings, "urls.txt"):
        await trouble_becomes(store, "urls.txt does not exist")
        path.write_text(lines("a", "b"))
        await becomes(store, "a", "b")
        await trouble_becomes(store, None)
        path.write_text(lines("a", "c"))
        await becomes(store, "a", "c")
        (tmp_path / "draft").write_text(lines("a", "d"))
        (tmp_path / "draft").replace(path)
        await becomes(store, "a", "d")


@pytest.mark.parametrize("at_first", [None, "half a certificate"])
async def test_a_skipped_row_is_taken_once_its_certificate_is_there(store, settings, tmp_path, at_first):
    authority = tmp_path / "ca [1].pem"
    if at_first:
        authority.write_text(at_first)
    rows = ["url,ca_file", "https://127.0.0.1:9/a,", f"https://127.0.0.1:9/b,{authority.name}"]
    (tmp_path / "urls.csv").write_text("\n".join(rows) + "\n")
    async with clock(store, settings, "urls.csv"):
        await becomes(store, "a")
        trustme.CA().cert_pem.write_to_path(authority)
        await becomes(store, "a", "b")


async def test_a_followed_file_moves_its_maintenance_window(store, settings, tmp_path):
    endpoints = "endpoints: [{name: a, url: 'http://127.0.0.1:9/a', conditions: []}]\n"
    async with clock(store, settings, "gatus.yaml"):
        for hour in (22, 23):
            (tmp_path / "gatus.yaml").write_text(
                f"{endpoints}maintenance: {{start: '{hour}:00', duration: 1h}}\n"
            )

            async def is_planned(cron=f"0 {hour} * * *"):
                windows = (await maintenance.read_calendar(store)).windows
                return [window.cron for window in windows if window.end is None] == [cron]

            await eventually(is_planned)


async def test_a_config_map_is_followed_through_its_links(store, settings, tmp_path):
    def publish(name):
        (tmp_path / name).mkdir()
        (tmp_path / name / "urls").write_text(lines(name))
        (tmp_path / "..next").symlink_to(name)
        (tmp_path / "..next").replace(tmp_path / "..data")

    publish("one")
    (tmp_path / "urls").symlink_to("..data/urls")
    async with clock(store, settings, "urls"):
        await becomes(store, "one")
        publish("two")
        await becomes(store, "two")


async def test_a_bad_file_changes_nothing_until_it_is_mended_or_forced(store, settings, tmp_path):
    path = tmp_path / "urls"
    path.write_text(lines(*range(20)))
    async with clock(store, settings, "urls"):
        await becomes(store, *range(20))
        for content, why in (("", "no URLs"), ("<html>", "web page"), (lines(0), "--max-remove")):
            path.write_text(content)
            await trouble_becomes(store, why)
            assert len(await stored(store)) == 20
        await sync_list(store, settings, "urls", ListRequest(parse_source("urls")[1]), force=True)
        path.write_text(lines(0, 1))
        await becomes(store, 0, 1)
        await trouble_becomes(store, None)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open for writing")
async def test_a_file_whose_writer_pauses_removes_nothing_until_it_is_closed(store, settings, tmp_path):
    path = tmp_path / "urls"
    path.write_text(lines("a", "b", "c"))
    (follower,) = follow.followers(
        store, following(settings, "urls").model_copy(update={"source_interval": 1e-9})
    )
    await follower.step()
    with path.open("w") as file:
        print(lines("a"), file=file, flush=True)
        await follower.step()
        await follower.step()
        assert len(await stored(store)) == 3
    await follower.step()
    assert list(await stored(store)) == ["a"]


@pytest.mark.parametrize("count", [0, 2, 5000], ids=["refused", "short", "long"])
async def test_what_was_read_of_a_file_that_changes_as_it_settles_is_dropped(
    settings, tmp_path, monkeypatch, count
):
    path, read = tmp_path / "urls", loading.read
    path.write_text(lines(*range(count)))

    def append():
        with path.open("a") as file:
            print("\n" + lines("last"), file=file)

    def read_while_appended(*args, **options):
        asyncio.get_running_loop().call_later(watches.SETTLE_SECONDS / 2, append)
        return read(*args, **options)

    watch = watches.FileWatch(parse_address(str(path)), settings)
    with monkeypatch.context() as patch, pytest.raises(loading.StillWritten):
        patch.setattr(loading, "read", read_while_appended)
        await watch.look()
    with await watch.look() as listing:
        assert listing.notes.entries == count + 1


async def test_a_url_is_followed_with_its_etag(store, settings, server):
    server.pages["/list?key=s3cret"] = lines("a")
    async with clock(store, settings, server.url("/list?key=s3cret", "ann:pw@")):
        await becomes(store, "a")
        await eventually(lambda: server.requests[-1][1] == 304)
        server.pages["/list?key=s3cret"] = 503
        await trouble_becomes(store, "status 503")
        (source,) = await sources.list_sources(store)
        assert (source.name, source.monitors, "s3cret" in source.trouble) == (server.url("/list"), 1, False)
        server.pages["/list?key=s3cret"] = lines("b")
        await becomes(store, "b")
        await trouble_becomes(store, None)


@pytest.mark.parametrize(
    ("page", "code"),
    [
        *((status, LIST_UNAVAILABLE) for status in (408, 429, 500, 503)),
        *((page, "bad_input") for page in (403, 404, "<html>")),
        (lines(0), "refused"),
    ],
)
async def test_trouble_is_stored_with_its_code(store, settings, server, page, code):
    server.pages["/list"] = lines(*range(20))
    fast = following(settings, server.url("/list")).model_copy(update={"source_interval": 1e-9})
    (follower,) = follow.followers(store, fast)
    await follower.step()
    server.pages["/list"] = page
    await follower.step()
    assert [each.trouble_code for each in await sources.list_sources(store)] == [code]


async def test_a_sync_stores_the_code_of_a_list_that_cannot_be_reached(store, settings):
    await sync_list(store, settings, "shops", ListRequest(lines("a").encode()))
    with socket.socket() as closed, pytest.raises(BadInput, match=r"^http://\S+ cannot be fetched"):
        closed.bind(("127.0.0.1", 0))
        _, address = parse_source(f"http://127.0.0.1:{closed.getsockname()[1]}/list")
        await sync_list(store, settings, "shops", ListRequest(address))
    assert (await sources.read_source(store, "shops")).trouble_code == LIST_UNAVAILABLE


async def test_what_the_store_lost_comes_back_from_an_unchanged_list(store, settings, server):
    server.pages["/list"] = lines("a", "b")
    async with clock(store, settings, server.url("/list")):
        await becomes(store, "a", "b")
        await monitors.remove(store, [(await stored(store))["a"].monitor.id])
        await becomes(store, "a", "b")
        await store.connection.call("DEL", *await store.connection.call("KEYS", f"{store.namespace}:*"))
        await becomes(store, "a", "b")


async def test_so_does_what_is_lost_just_as_a_sync_ends(store, settings, server, monkeypatch):
    server.pages["/list"] = lines("a", "b")
    record, lost = sources.record_sync, []

    async def lose_one_and_record(*args):
        if not lost:
            lost.extend(await monitors.remove(store, [(await stored(store))["a"].monitor.id]))
        await record(*args)

    monkeypatch.setattr(sources, "record_sync", lose_one_and_record)
    async with clock(store, settings, server.url("/list")):
        await eventually(lambda: lost)
        await becomes(store, "a", "b")


async def test_a_followed_list_takes_its_column_and_the_default_interval(store, settings, tmp_path):
    (tmp_path / "urls.csv").write_text("home,api\nhttp://127.0.0.1:9/a,http://127.0.0.1:9/b\n")
    async with clock(store, settings.model_copy(update={"interval": 5}), "apis=urls.csv#column=api"):
        await becomes(store, "b")
    view = (await stored(store))["b"]
    assert (view.definition.sources, view.monitor.interval) == (["apis"], 5)


async def test_a_followed_list_takes_its_encoding(store, settings, tmp_path):
    (tmp_path / "urls.csv").write_text(f"name,url\nŁódź,{lines('a')}", encoding="cp1250")
    async with clock(store, settings, "urls.csv#encoding=cp1250"):
        await becomes(store, "a")
    assert (await stored(store))["a"].monitor.name == "Łódź"


@pytest.mark.parametrize(
    "lists",
    [
        ["-"],
        ["a=-"],
        ["ftp://127.0.0.1/a"],
        ["a/urls", "b/urls"],
        ["urls#format=pdf"],
        ["a="],
        ["urls#encoding=hex"],
    ],
)
def test_a_bad_source_is_refused_at_the_start(settings, lists):
    with pytest.raises(BadInput, match="--source: "):
        follow.validate(following(settings, *lists))
