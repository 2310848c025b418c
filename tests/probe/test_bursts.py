"""Of the checks that are about to reach a server unpaced, one goes on. The others are held back."""

import asyncio
import time

import pytest

from testbed.site import monitor, redirect, reply, server_context
from testbed.waiting import eventually
from urlpulse.probe import attempt, bursts
from urlpulse.probe.bursts import HeldBack, Paced


@pytest.fixture(autouse=True)
def _only_one_is_excused(monkeypatch):
    monkeypatch.setattr(bursts, "ONE_EVERY", 3600)


async def outcome(probe, url, **known):
    try:
        paced = Paced(**{"is_repeatable": True, "usual_latency": 60, **known})
        return (
            await probe.check(monitor(url, timeout=60, insecure=url.startswith("https")), paced=paced)
        ).reason
    except HeldBack as held:
        return held.address, held.landing_host


async def test_a_resolver_that_wakes_up_sends_no_burst_to_a_shared_server(serve, dns, probe):
    site = await serve(reply())
    dns.records["*.test"], dns.records["lone.test"], dns.held = ["127.0.0.1"], ["127.0.0.2"], []
    lone = await serve(reply(), "127.0.0.2")
    crowd = asyncio.gather(*(outcome(probe, site.at(f"n{n}.test"), usual_latency=0) for n in range(4)))
    others = asyncio.gather(
        outcome(probe, lone.at("lone.test"), usual_latency=0), outcome(probe, site.at("always-slow.test"))
    )
    await eventually(lambda: len({name for name, _ in dns.questions}) >= 6)
    await asyncio.sleep(bursts.HELD_UP)
    dns.release()
    assert sorted(await crowd, key=str) == [*[("127.0.0.1", None)] * 3, "ok"]
    assert (await others, len(site.requests)) == (["ok", "ok"], 2)


async def test_a_resolver_that_wakes_up_lets_few_checks_go_on_together(serve, dns, probe, monkeypatch):
    monkeypatch.setattr(bursts, "TOGETHER", 3600)
    addresses = [f"127.0.0.{n + 1}" for n in range(bursts.MOST_TOGETHER + 3)]
    sites = {f"n{n}.test": await serve(reply(), address) for n, address in enumerate(addresses)}
    dns.records.update({name: [address] for name, address in zip(sites, addresses, strict=True)})
    dns.held, urls = [], [site.at(name) for name, site in sites.items()]
    crowd = asyncio.gather(*(outcome(probe, url, usual_latency=0) for url in urls))
    await eventually(lambda: {name for name, _ in dns.questions} >= set(sites))
    await asyncio.sleep(bursts.HELD_UP)
    dns.release()
    held_back = [url for url, found in zip(urls, await crowd, strict=True) if found != "ok"]
    assert len(held_back) == 3
    assert [await outcome(probe, url, knew_address=False) for url in held_back] == ["ok"] * 3
    assert [len(site.requests) for site in sites.values()] == [1] * len(sites)


@pytest.mark.parametrize("when", ["before its lookup", "in its handshake"])
async def test_a_worker_that_wakes_up_sends_no_burst_to_a_shared_server(serve, probe, ca, monkeypatch, when):
    def stall(*_):
        time.sleep(0.1)

    monkeypatch.setattr(attempt, "MOST_LOST", 0.05)
    context = server_context(ca.issue_cert("127.0.0.1"))
    site = await serve(reply(), tls=context)
    probe.stalls.begin(0.1)  # as while other checks run
    found = []
    for _ in range(2):
        claimed_at = time.monotonic()
        if when == "in its handshake":
            context.sni_callback = stall
        else:
            stall()
        found.append(await outcome(probe, site.url, claimed_at=claimed_at, is_repeatable=False))
    assert (found, len(site.requests)) == (["ok", ("127.0.0.1", None)], 1)


async def test_names_that_were_not_resolved_are_paced_before_they_are_checked(serve, dns, probe):
    site, dns.records["*.test"] = await serve(reply()), ["127.0.0.1"]
    found = [await outcome(probe, site.at(f"n{n}.test"), knew_address=False) for n in range(2)]
    assert (found, len(site.requests)) == (["ok", ("127.0.0.1", None)], 1)


async def test_a_redirect_to_a_new_server_is_paced_before_it_is_followed(serve, dns, probe):
    dns.records.update({"one.test": ["127.0.0.2"], "www.test": ["127.0.0.1"]})
    target = await serve(reply(), "127.0.0.2")
    site = await serve(redirect(target.at("one.test")))
    found = [await outcome(probe, site.url, knew_landing=False) for _ in range(2)]
    assert (found, len(target.requests)) == (["ok", ("127.0.0.2", "one.test")], 1)
    assert await outcome(probe, site.url) == "ok"
    assert await outcome(probe, site.url, knew_landing=False, is_repeatable=False) == "ok"

    nearby = await serve(redirect((await serve(reply())).at("www.test")))
    assert [await outcome(probe, nearby.url, knew_landing=False) for _ in range(2)] == ["ok", "ok"]


async def test_a_result_names_the_last_other_host(serve, dns, check):
    dns.records["one.test"] = ["127.0.0.2"]
    target = await serve(reply(), "127.0.0.2")
    url = target.at("one.test")
    for result in (
        await check((await serve(redirect(url))).url),
        await check((await serve(reply())).url, steps=[{"url": url}]),
    ):
        assert (result.landing_host, result.landing_address) == ("one.test", "127.0.0.2")
    assert (await check(url)).landing_host is None
