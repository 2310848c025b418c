"""What `protocol.py` rests on in aiohttp and the event loops, and `certificate.py` in ssl."""

import asyncio
import gc
import socket
import ssl
import weakref
from contextlib import asynccontextmanager, closing

import aiohttp
import pytest
from multidict import CIMultiDict

from testbed.site import monitor, reply, server_context
from testbed.waiting import eventually
from urlpulse.model.url import split_url
from urlpulse.probe.failure import Failure
from urlpulse.probe.http import protocol
from urlpulse.probe.http.connection import Connection, open_session
from urlpulse.probe.tls import certificate
from urlpulse.probe.tls.contexts import Contexts
from urlpulse.probe.tls.session import TlsSession
from urlpulse.probe.trace import Hop


@asynccontextmanager
async def response_of(site):
    hop = Hop(split_url(site.url), "GET")
    context = Contexts().get(monitor(site.url, insecure=True), site.host, identify=False)
    async with open_session() as session:
        with closing(Connection(hop, [context])) as connection:
            await connection.open(socket.create_connection((site.host, site.port)), "", 60)
            await connection.request(session, CIMultiDict(), b"")
            yield connection.response


async def test_aiohttps_response_has_what_our_parser_read(serve):
    async with response_of(await serve(b"ICY 200 OK\r\nnonsense\r\nA : b\r\n\r\nhello")) as response:
        assert type(response) is aiohttp.ClientResponse
        assert (response.status, dict(response.headers), await response.read()) == (200, {"A": "b"}, b"hello")


async def test_the_part_of_a_body_that_came_before_a_cut_is_kept(serve):
    async with response_of(await serve(reply(b"hello")[:-1])) as response:
        await response.content.wait_eof()
        assert await response.content.read() == b"hell"


async def test_a_paused_tls_transport_loses_nothing_when_the_server_closes(serve, ca, monkeypatch):
    async def answer_and_close(request):
        for start in range(0, len(whole), 10_000):
            await request.send(whole[start : start + 10_000])
            await asyncio.sleep(0)
        request.writer.transport.abort()
        closed.set()

    whole, closed = reply(bytes(50_000)), asyncio.Event()
    site = await serve(answer_and_close, tls=server_context(ca.issue_cert("127.0.0.1")))
    monkeypatch.setattr(protocol, "READ_SIZE", 1024)
    async with response_of(site) as response:
        await closed.wait()
        for _ in range(20):  # turns of the loop, in which it could read up to the close
            await asyncio.sleep(0)
        assert len(await response.read()) == 50_000


async def test_a_host_header_is_kept_from_a_proxy_and_a_body_does_not_wait_for_100(serve, check):
    site = await serve(reply(status=403))
    headers = ["Host: inner.test", "Expect: 100-continue"]
    assert (await check(site.url, method="POST", headers=headers, body="a=1")).reason == "status"
    assert (await check("https://site.test", headers=headers, proxy=site.url)).reason == "proxy"
    direct, tunnel = site.requests
    assert (direct.headers["host"], direct.headers["expect"]) == ("inner.test", "100-continue")
    assert (direct.body, tunnel.target, tunnel.headers["host"]) == (b"a=1", "site.test:443", "site.test")


@pytest.mark.parametrize("closes", ["before the handshake", "after it"])
async def test_a_tunnel_that_closes_at_once_is_the_sites_failure(closes, serve, check, ca):
    async def tunnel(request):
        await request.send(b"HTTP/1.1 200 OK\r\n\r\n")
        if closes == "after it":
            await request.writer.start_tls(context)
            request.writer.transport.abort()

    context, proxy = server_context(ca.issue_cert("site.test")), await serve(tunnel)
    for _ in range(5):
        result = await check("https://site.test", proxy=proxy.url, insecure=True)
        assert result.reason == ("protocol" if closes == "after it" else "tls"), result.detail


async def test_ssl_shows_both_chains_and_their_certificates(serve, ca, ca_file):
    site = await serve(reply(), tls=server_context(ca.issue_cert("127.0.0.1")))
    _, writer = await asyncio.open_connection(
        site.host, site.port, ssl=ssl.create_default_context(cafile=ca_file)
    )
    session = writer.get_extra_info("ssl_object")
    sent, verified = (certificate.chain_of(session, verified=choice) for choice in (False, True))
    assert (len(sent), len(verified)) == (1, 2)
    assert certificate.expiry(sent[0]) == ssl.cert_time_to_seconds(session.getpeercert()["notAfter"])
    assert certificate.decoded(sent[0]) == session.getpeercert()
    writer.transport.abort()


async def test_a_handshake_that_is_cancelled_as_it_begins_is_let_go_when_its_time_is_over(monkeypatch):
    sessions = weakref.WeakSet()

    def begin(session):
        sessions.add(session)
        opening.cancel()
        raise ssl.SSLWantReadError

    monkeypatch.setattr(TlsSession, "do_handshake", begin)
    opening = asyncio.create_task(shake_hands_with_nobody())
    await asyncio.wait([opening])
    with pytest.raises(asyncio.CancelledError):
        opening.result()
    await eventually(lambda: gc.collect() is not None and not sessions)


async def test_a_handshake_that_outlasts_its_check_is_our_own_trouble():
    with pytest.raises(Failure) as failed:
        await shake_hands_with_nobody()
    assert failed.value.reason == "local"


async def shake_hands_with_nobody():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hop = Hop(split_url("https://127.0.0.1/"), "GET")
        context = Contexts().get(monitor("https://127.0.0.1/", insecure=True), "127.0.0.1", identify=False)
        with closing(Connection(hop, [context])) as connection:
            await connection.open(socket.create_connection(silent.getsockname()), "", 0.05)
