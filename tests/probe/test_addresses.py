"""Names, addresses, and which of them may be reached."""

import asyncio
import socket
import time
from types import SimpleNamespace

import pytest

from testbed.dns_server import NXDOMAIN, REFUSED, SERVFAIL, SILENT
from testbed.site import monitor, redirect, refusing_port, reply, silent_port
from urlpulse.model.errors import BadInput
from urlpulse.probe.config import ProbeConfig
from urlpulse.probe.names import channel, resolver
from urlpulse.probe.policy import AddressPolicy
from urlpulse.probe.probe import Probe


async def test_a_refused_connection_names_its_address(check):
    with refusing_port() as port:
        result = await check(f"http://127.0.0.1:{port}")
    assert (result.reason, result.address, result.http_status) == ("connect", "127.0.0.1", None)
    assert result.detail == f"cannot connect to 127.0.0.1:{port}: connection refused"


async def test_a_silent_address_is_a_timeout(check):
    with silent_port() as port:
        result = await check(f"http://127.0.0.1:{port}", timeout=1.2)
    assert (result.reason, result.address) == ("timeout", "127.0.0.1")


async def test_one_live_address_is_enough_unless_every_address_is_asked_for(serve, check, dns):
    dns.records["site.test"] = ["127.0.0.2", "127.0.0.3", "127.0.0.1", "::1"]
    site = await serve(reply())
    with silent_port("127.0.0.2", site.port):
        result = await check(site.at("site.test"))
    assert (result.reason, result.address) == ("ok", "127.0.0.1")

    await serve(reply(), "127.0.0.2", site.port)
    result = await check(site.at("site.test"), every_address=True, ip_version=4)
    assert (result.reason, result.address) == ("connect", "127.0.0.3")
    assert "127.0.0.3" in result.detail
    assert [outcome["reason"] for outcome in result.evidence["addresses"]] == ["ok", "connect", "ok"]

    await serve(reply(b"stale"), "127.0.0.3", site.port)
    assert (await check(site.at("site.test"), every_address=True, ip_version=4)).reason == "ok"
    result = await check(site.at("site.test"), every_address=True, ip_version=4, reject_text="stale")
    assert (result.reason, "127.0.0.3" in result.detail) == ("content", True)


async def test_ip_version_chooses_the_family(serve, check, dns):
    try:
        site = await serve(reply(), "::1")
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    dns.records.update({"site.test": ["127.0.0.9", "::1"], "four.test": ["127.0.0.9"]})
    assert (await check(site.url)).address == "::1"
    assert (await check(site.at("site.test"))).address == "::1"
    assert (await check(site.at("site.test"), ip_version=4)).reason == "connect"
    assert (await check(site.at("four.test"), ip_version=6)).detail == "four.test has no IPv6 address in DNS"


async def test_the_hosts_file_is_read(serve, check, dns):
    site = await serve(reply())
    assert [(await check(site.at(name))).reason for name in ("localhost", "localhost.")] == ["ok", "ok"]
    assert dns.questions == []


async def test_search_domains_are_tried(serve, check, dns, monkeypatch):
    monkeypatch.setenv("LOCALDOMAIN", "corp.test")
    dns.records["wiki.corp.test"] = ["127.0.0.1"]
    assert (await check((await serve(reply())).at("wiki"))).reason == "ok"


async def test_checks_share_a_lookup_and_its_answer(serve, check, dns):
    dns.records["site.test"] = ["127.0.0.1"]
    url = (await serve(reply())).at("site.test")
    await asyncio.gather(*(check(url, ip_version=4) for _ in range(20)))
    await check(url, ip_version=4)
    assert dns.questions.count(("site.test", "A")) == 1


async def test_a_move_is_seen_once_the_ttl_has_passed(serve, side_by_side):
    async def case(probe, dns, short):
        setattr(dns, short, 1)
        dns.records.update({"site.test": "host.test", "host.test": ["127.0.0.1"]})
        assert (await probe.check(target)).address == "127.0.0.1"
        dns.records["host.test"] = ["127.0.0.2"]
        async with asyncio.timeout(20):
            while (await probe.check(target)).address != "127.0.0.2":
                await asyncio.sleep(0.1)

    target = monitor((await serve(reply())).at("site.test"))
    await side_by_side(case, [["ttl"], ["alias_ttl"]])


async def test_a_name_that_has_expired_leaves_the_cache(dns):
    dns.otherwise, cache = ["127.0.0.1"], channel.Cache({("removed.test", 4): (0, ("127.0.0.2",))})
    names = channel.Channel([dns.address], cache, timeout=30, tries=1, lifetime=60)
    await names.start("site.test", 4).wait()
    await names.close()
    assert list(cache) == [("site.test", 4)]


async def test_the_caches_are_bounded(dns, monkeypatch):
    monkeypatch.setattr(channel, "MAX_CACHED_NAMES", 10)
    monkeypatch.setattr(channel, "MAX_LOOKUPS", 7)
    dns.otherwise = ["127.0.0.1"]
    names = resolver.Resolver([dns.address])
    deadline = time.monotonic() + 30
    await names.look_up("n0.test", 4, deadline)  # alone, so that it is surely the oldest
    found = await asyncio.gather(*(names.look_up(f"n{n}.test", 4, deadline) for n in range(1, 31)))
    await names.look_up("n0.test", 4, deadline)
    await names.close()
    assert [each.addresses for each in found] == [("127.0.0.1",)] * 30
    assert dns.questions.count(("n0.test", "A")) >= 2


async def test_a_failed_lookup_is_blamed_on_the_right_party(side_by_side):
    async def case(probe, dns, this_name, other_names, reason, words):
        dns.records["site.test"], dns.otherwise = this_name, other_names
        result = await probe.check(monitor("http://site.test", timeout=1.5))
        assert (result.reason, result.address, words in result.detail) == (reason, None, True), result.detail

    cases = [
        (NXDOMAIN, NXDOMAIN, "dns", "NXDOMAIN"),
        ([], NXDOMAIN, "dns", "no address"),
        (SERVFAIL, NXDOMAIN, "dns", "SERVFAIL"),
        (SERVFAIL, REFUSED, "dns", "SERVFAIL"),
        (SILENT, NXDOMAIN, "dns", "no answer"),
        (SILENT, SILENT, "resolver", "no answer"),
        (SERVFAIL, SERVFAIL, "resolver", "SERVFAIL"),
        (REFUSED, REFUSED, "resolver", "REFUSED"),
    ]
    await side_by_side(case, cases)


@pytest.fixture
def hasty_control(monkeypatch):
    """A silent control query fails within a second."""
    monkeypatch.setattr("urlpulse.probe.names.control.FIRST_WAIT", 0.25)


async def test_a_resolver_that_has_just_died_is_not_vouched_for_by_a_cache(hasty_control, serve, check, dns):
    dns.records.update({"good.test": ["127.0.0.1"], "bad.test": SERVFAIL})
    dns.otherwise = SILENT
    assert (await check((await serve(reply())).at("good.test"))).reason == "ok"
    assert (await check("http://bad.test")).reason == "dns"
    dns.records.clear()
    assert (await check("http://next.test", timeout=1)).reason == "resolver"


async def test_a_question_lost_in_the_resolvers_outage_is_not_held_against_the_site(
    hasty_control, check, dns
):
    dns.otherwise = SILENT
    assert (await check("http://site.test", timeout=1.5)).reason == "resolver"
    dns.otherwise, dns.records["site.test"] = NXDOMAIN, SILENT
    assert (await check("http://site.test", timeout=1)).reason == "resolver"


async def test_a_resolver_that_is_not_there_is_our_trouble(check, dns):
    dns.close()
    assert (await check("http://site.test", timeout=2)).reason == "resolver"


@pytest.mark.parametrize("order", [1, -1])
async def test_a_dead_second_resolver_does_not_hide_a_broken_name(order, dns):
    dns.records["*.broken.test"] = SERVFAIL
    with socket.socket(type=socket.SOCK_DGRAM) as dead:
        dead.bind(("127.0.0.1", 0))
        dead.connect(dead.getsockname())  # keeps the port, and refuses everyone else
        servers = [dns.address, f"127.0.0.1:{dead.getsockname()[1]}"][::order]
        async with Probe(ProbeConfig(dns_servers=servers)) as probe:
            targets = [monitor(f"http://n{n}.broken.test") for n in range(4)]
            results = [await probe.check(targets[0]), *await asyncio.gather(*map(probe.check, targets[1:]))]
    assert [result.reason for result in results] == ["dns"] * 4


async def test_a_slow_answer_after_quick_ones_is_awaited_within_the_timeout(serve, check, dns):
    dns.otherwise = ["127.0.0.1"]
    site = await serve(reply())
    for n in range(5):
        await check(site.at(f"quick{n}.test"))
    dns.delay = 3
    assert (await check(site.at("slow.test"), timeout=4.5)).reason == "ok"


async def test_a_server_that_ignores_aaaa_questions_is_no_outage(serve, check, dns):
    dns.records["site.test"], dns.fates["AAAA"] = ["127.0.0.1"], SILENT
    assert (await check((await serve(reply())).at("site.test"))).reason == "ok"


async def test_names_that_hang_do_not_hold_up_the_others(serve, check, dns):
    dns.records.update({"*.hang.test": SILENT, "site.test": ["127.0.0.1"]})
    hanging = [asyncio.create_task(check(f"http://n{n}.hang.test", timeout=60)) for n in range(300)]
    assert (await check((await serve(reply())).at("site.test"))).reason == "ok"
    assert not any(task.done() for task in hanging)
    for task in hanging:
        task.cancel()


async def test_a_denied_address_gets_no_connection_however_it_is_reached(serve, dns):
    denied = await serve(reply(), "127.0.0.2")
    allowed = await serve({"/": reply(), "/away": redirect(denied.url)}, "127.0.0.3", denied.port)
    dns.records.update({"denied.test": ["127.0.0.2"], "both.test": ["127.0.0.2", "127.0.0.3"]})
    config = ProbeConfig(dns_servers=[dns.address], deny=["127.0.0.0/8"], allow=["127.0.0.3"])
    async with Probe(config) as probe:
        for target in [
            monitor(denied.url),
            monitor(denied.at("denied.test")),
            monitor(denied.at("[::ffff:127.0.0.2]")),
            monitor(denied.at("127.0.0.2.")),
            monitor(allowed.url, resolve="127.0.0.2"),
            monitor(allowed.url + "/away"),
            monitor(allowed.url, proxy=denied.url),
            monitor(denied.url, proxy=allowed.url),
            monitor(allowed.at("both.test"), every_address=True),
        ]:
            result = await probe.check(target)
            assert (result.verdict, result.reason) == ("unknown", "denied"), target
        assert (await probe.check(monitor(allowed.at("both.test")))).reason == "ok"
    assert denied.connections == 0


def test_the_policy_without_a_socket():
    default = AddressPolicy().denying_range
    for address in ("169.254.0.1", "::ffff:169.254.0.1", "64:ff9b::a9fe:1", "fe80::1", "fe80::1%eth0"):
        assert default(address) in ("169.254.0.0/16", "fe80::/10")
    assert [default(address) for address in ("127.0.0.1", "10.0.0.1", "::1")] == [None] * 3
    assert AddressPolicy(allow=["169.254.0.0/24"]).denying_range("169.254.0.1") is None
    assert AddressPolicy(deny=["10.0.0.0/8"]).denying_range("169.254.0.1")
    loopback = AddressPolicy(deny=["127.0.0.0/8", "::1"]).denying_range
    assert all(map(loopback, ("0.0.0.0", "::", "::ffff:0.0.0.0")))


def test_dns_servers_are_read_from_the_settings():
    def servers(*values):
        settings = SimpleNamespace(user_agent="", dns_server=values, deny=[], allow=[], proxy_from_env=False)
        return ProbeConfig.from_settings(settings).dns_servers

    assert servers("127.0.0.1,::1", "[::1]:5353") == ("127.0.0.1:53", "[::1]:53", "[::1]:5353")
    for bad in ("dns.test", "127.0.0.1:0", "127.0.0.1:99999", "127.0.0.1:x"):
        with pytest.raises(BadInput, match="--dns-server"):
            servers(bad)
