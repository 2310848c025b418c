"""No form's typing is lost to an ended login, or to Redis being away."""

import re

import aiohttp
import pytest

from testbed.redis_server import RedisServer
from tests.support.forms import Form
from tests.support.web import HTML, READ_TOKEN, TOKEN, log_in
from urlpulse.settings import load_settings
from urlpulse.store.store import open_store
from urlpulse.web import pages

FORMS = [
    re.sub(r"{[^}]*}", "a", re.sub(r"{\w+:(\w+)[^}]*}", r"\1", route.path))
    for route in pages.ROUTES
    if route.method == "POST"
]
TYPED = [("id", "a"), ("note", "\n\"'><x-mark> é\n"), ("id", "b"), ("token", "its own"), ("step", "second")]


@pytest.fixture
async def guarded(serve):
    return await serve(token=TOKEN, read_token=READ_TOKEN)


async def send(client, page, status, headers=HTML, **typed):
    form = Form(page)
    return await client("POST", form.action, status, data=form.with_(**typed), headers=headers)


async def test_every_form_is_kept_through_logging_in(guarded):
    for path in FORMS:
        asked = await guarded("POST", f"{path}?q=a%26b", 401, data=TYPED, headers=HTML)
        assert "Your login has ended" in asked.words and "is kept" in asked.words, path
        page = await send(guarded, asked, 200, token=TOKEN)
        assert (Form(page).action, Form(page).fields) == (f"{path}?q=a%26b", TYPED)
        assert TOKEN not in page.text and "<x-mark" not in asked.text + page.text


async def test_it_outlasts_wrong_tokens_and_is_sent_only_when_asked(guarded):
    page = await guarded("POST", "/add", 401, data={"url": "http://127.0.0.1/a"}, headers=HTML)
    for token, why in (("mistyped", "not the token"), (READ_TOKEN, "can only read")):
        page = await send(guarded, page, 403, token=token)
        assert why in page.words and token not in page.text and "Set-Cookie" not in page.headers
    page = await send(guarded, page, 200, token=TOKEN)
    cookie = {"Cookie": page.headers["Set-Cookie"].partition(";")[0]}
    assert (await guarded.api("GET", "/monitors", headers=cookie))["items"] == []
    await send(guarded, page, 303, cookie)
    assert len((await guarded.api("GET", "/monitors", headers=cookie))["items"]) == 1


async def test_an_upload_keeps_its_fields_and_asks_for_its_file(guarded):
    upload = aiohttp.FormData({"text": "a\r\nb"})
    upload.add_field("file", bytes(3_000_000), filename="shops.csv")
    upload.add_field("source", "shops")
    page = await send(
        guarded, await guarded("POST", "/import", 401, data=upload, headers=HTML), 200, token=TOKEN
    )
    assert Form(page).fields == [("text", "a\nb"), ("source", "shops")]
    assert "Choose shops.csv again" in page.words and "multipart/form-data" in page.text


async def test_what_another_site_sends_is_not_kept(guarded):
    asked = await guarded("POST", "/add", 401, data=TYPED, headers=HTML)
    for foreign in ({"Origin": "http://other.test"}, {"Sec-Fetch-Site": "cross-site"}):
        assert "<form" not in (await guarded("POST", "/add", 403, data=TYPED, headers=HTML | foreign)).text
        assert "<form" not in (await send(guarded, asked, 403, HTML | foreign, token=TOKEN)).text


@pytest.mark.parametrize("kept", ["?", "e30=", "WzEsMiwzLDRd", "WyIvL290aGVyLnRlc3QiLFtdLGZhbHNlLFtdXQ=="])
async def test_a_kept_form_that_is_broken_or_leads_elsewhere_is_dropped(guarded, kept):
    answer = await guarded("POST", "/login", 303, data={"token": TOKEN, "kept": kept})
    assert answer.headers["Location"] == "./"


async def test_every_form_is_kept_while_redis_is_away(serve, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        async with open_store(load_settings(redis_url=redis.url)) as store:
            guarded, open_to_all = await serve(store, token=TOKEN), await serve(store)
            headers = await log_in(guarded, TOKEN) | HTML
            redis.kill()
            for path in FORMS:
                page = await guarded("POST", path, 503, data=TYPED, headers=headers)
                assert "Redis is away" in page.words and "is kept" in page.words, path
                assert (Form(page).action, Form(page).fields) == (path, TYPED)
            # Here it is the page itself that meets the trouble, having read the form.
            page = await open_to_all("POST", "/monitors/a/pause", 503, data=TYPED, headers=HTML)
            assert Form(page).fields == TYPED
            page = await open_to_all("POST", "/add", 503, data={"url": "http://127.0.0.1/a"}, headers=HTML)
            assert "is kept" in page.words
            redis.start()
            await send(open_to_all, page, 303)
