"""Resolvers as they are deployed: a cache in front of another, search domains, and no IPv6."""

import asyncio
import json
import shutil
import socket
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest

from testbed.dns_server import NXDOMAIN, SERVFAIL, SILENT
from testbed.site import monitor, reply
from urlpulse.probe.config import ProbeConfig
from urlpulse.probe.probe import Probe

MOST_UNANSWERED = (
    15  # then dnsmasq refuses everything. Its own 150 would take more checks than a busy loop can time
)


@asynccontextmanager
async def behind_dnsmasq(*options):
    if not shutil.which("dnsmasq"):
        pytest.skip("needs dnsmasq")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
    isolated = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--bind-interfaces"]
    isolated.append(f"--dns-forward-max={MOST_UNANSWERED}")
    command = ["dnsmasq", *isolated, "--listen-address=127.0.0.1", f"--port={port}", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as dnsmasq:
        try:
            assert b"started" in dnsmasq.stderr.readline()
            async with Probe(ProbeConfig(dns_servers=[f"127.0.0.1:{port}"])) as probe:
                yield probe
        finally:
            dnsmasq.kill()


def upstream(dns, zone=""):
    return f"--server={zone}{dns.address.replace(':', '#')}"


async def reasons(probe, site, names, timeout=3):
    results = await asyncio.gather(*(probe.check(monitor(site.at(name), timeout=timeout)) for name in names))
    return {result.reason for result in results}


@pytest.mark.parametrize(
    ("fate", "options"), [(SILENT, []), (SERVFAIL, []), (SILENT, ["--use-stale-cache"])], ids=str
)
async def test_a_cache_does_not_vouch_for_its_dead_upstream(fate, options, serve, dns):
    site = await serve(reply())
    dns.records.update({"cached.test": ["127.0.0.1"], "stale.test": ["127.0.0.1"], "broken.test": SERVFAIL})
    async with behind_dnsmasq(
        upstream(dns), "--local=/corp/", "--host-record=db.corp,127.0.0.1", *options
    ) as probe:
        dns.ttl = 1
        assert await reasons(probe, site, ["stale.test"]) == {"ok"}
        dns.ttl = 60
        assert await reasons(probe, site, ["cached.test", "db.corp"]) == {"ok"}
        assert await reasons(probe, site, ["broken.test"]) == {"dns"}
        dns.records, dns.otherwise = {}, fate
        assert await reasons(probe, site, [f"n{n}.test" for n in range(MOST_UNANSWERED + 5)]) == {"resolver"}
        assert await reasons(probe, site, ["cached.test", "db.corp"]) == {"ok"}
        assert await reasons(probe, site, ["stale.test"], 1.5) <= {"ok", "resolver"}


async def test_nor_does_it_for_a_worker_that_starts_during_the_outage(serve, dns):
    site, dns.otherwise = await serve(reply()), SILENT
    async with behind_dnsmasq(upstream(dns), "--local=/corp/", "--host-record=db.corp,127.0.0.1") as probe:
        assert await reasons(probe, site, ["db.corp"]) == {"ok"}
        names = [f"www.n{n}.test" for n in range(MOST_UNANSWERED + 5)]
        assert await reasons(probe, site, names) == {"resolver"}


@pytest.mark.parametrize(
    ("zone", "fate", "others", "reason"),
    [
        ("/corp/", SERVFAIL, NXDOMAIN, "dns"),
        ("/corp/", SILENT, NXDOMAIN, "dns"),
        ("/db.corp/", SERVFAIL, SERVFAIL, "dns"),
        ("/db.corp/", SILENT, SILENT, "dns"),
        ("/corp/", SERVFAIL, SERVFAIL, "resolver"),
        ("/corp/", SILENT, SILENT, "resolver"),
    ],
)
async def test_a_resolver_that_knows_only_internal_names(zone, fate, others, reason, serve, dns):
    dns.records["db.corp"], dns.otherwise = fate, others
    async with behind_dnsmasq(upstream(dns, zone)) as probe:
        assert await reasons(probe, await serve(reply()), ["db.corp"], 1.5) == {reason}


async def test_control_queries_are_few_and_made_up(serve, probe, dns):
    dns.records["*.broken.test"] = SERVFAIL
    names = [f"www.n{n}.broken.test" for n in range(20)]
    site = await serve(reply())
    assert await reasons(probe, site, names[:1], 5) == await reasons(probe, site, names, 5) == {"dns"}
    controls = {name for name, _ in dns.questions} - set(names)
    assert len(controls) <= 8
    zones = {"com", "test", "broken.test", "n0.broken.test"}
    assert all(name.startswith("urlpulse-") and name.partition(".")[2] in zones for name in controls)


async def test_a_resolver_that_recovers_just_before_the_control_query_is_asked_again(serve, check, dns):
    class Recovering(dict):
        def __contains__(self, name):
            return name == "site.test"

        def __getitem__(self, name):
            return ["127.0.0.1"] if any(asked != name for asked, _ in dns.questions) else SERVFAIL

    dns.records = Recovering()
    assert (await check((await serve(reply())).at("site.test"))).reason == "ok"


IN_NAMESPACE = """
import asyncio, json, sys, uvloop
from testbed.dns_server import DnsServer
from testbed.site import ScriptedSite, monitor, reply
from urlpulse.probe.probe import Probe

async def check(probe, name, options):
    for _ in range(10):  # `local` says that this process was held up, which is not what is tested
        if (result := await probe.check(monitor(f"http://{name}", **options))).reason != "local":
            break
    return result

async def main(records, targets):
    dns = await DnsServer().start(53)
    dns.records = records
    await ScriptedSite(reply(), None).start("127.0.0.1", 80)
    async with Probe() as probe:
        results = await asyncio.gather(*(check(probe, *target) for target in targets.items()))
    print(json.dumps([result.reason for result in results]))

uvloop.run(main(*json.loads(sys.argv[1])))
"""


@pytest.fixture
def in_namespace(tmp_path):
    """Checks names on a machine that has only loopback. Gives their reasons."""
    isolated = ["unshare", "--net", "--mount", "--map-root-user"]
    if not (shutil.which("ip") and shutil.which("unshare")) or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("needs a network namespace")

    def run(records, targets, resolv_conf=""):
        (path := tmp_path / "resolv.conf").write_text(f"nameserver 127.0.0.1\n{resolv_conf}\n")
        script = 'ip link set lo up && mount --bind "$0" /etc/resolv.conf && exec "$@"'
        program = [sys.executable, "-c", IN_NAMESPACE, json.dumps([records, targets])]
        found = json.loads(subprocess.check_output([*isolated, "sh", "-c", script, path, *program]))
        return dict(zip(targets, found, strict=True))

    return run


@pytest.mark.parametrize("fate", [SERVFAIL, SILENT], ids=["servfail", "silent"])
def test_a_search_domain_that_fails_is_passed_over(fate, in_namespace):
    here, refusing = ["127.0.0.1"], ["127.0.0.2"]
    records = {"*.bad.example": fate, "shop.test": here, "quick.test": here, "broken.test": SERVFAIL}
    records |= {"api.prod.first.example": here, "api.prod": refusing, "db.prod.last.example": here}
    expected = {"shop.test": "ok", "api.prod": "ok", "gone.test": "dns", "broken.test": "dns"}
    if fate == SERVFAIL:
        expected["db.prod"] = "ok"
    targets = {name: {"timeout": 1.5} for name in expected}
    targets["quick.test"] = {"timeout": 1.5, "max_latency": "500ms"}
    conf = "search first.example bad.example last.example\noptions ndots:5"
    found = in_namespace(records, targets, conf)
    assert found.pop("quick.test") in ("ok", "resolver")
    assert found == expected


@pytest.mark.parametrize("has_route", [False, True])
async def test_aaaa_is_asked_for_only_where_it_matters(has_route, own_network, serve, check, dns):
    if has_route:
        # Not an address: Linux adds the route of an IPv6 address only after `ip` has returned.
        own_network.ip("route add local fd00::1 dev lo")
    await serve(reply(), "127.0.0.1", 80)
    await serve(reply(), "::1", 80)
    both = ["127.0.0.1", "2001:db8::1"]
    records = {"both.test": both, "every.test": both, "asked.test": both, "six.test": ["2001:db8::1"]}
    records |= {"loop.test": ["127.0.0.2", "::1"], "refusing.test": ["127.0.0.2", "2001:db8::1"]}
    expected = {"both.test": "ok", "every.test": "ok", "asked.test": "local", "six.test": "local"}
    expected |= {"loop.test": "ok", "refusing.test": "connect", "gone.test": "dns"}
    targets = {name: {} for name in expected}
    targets |= {"every.test": {"every_address": True}, "asked.test": {"ip_version": 6}}
    dns.records, questions = records, dns.questions
    assert {
        name: (await check(f"http://{name}", **given)).reason for name, given in targets.items()
    } == expected
    assert (("both.test", "AAAA") in questions, ("every.test", "AAAA") in questions) == (has_route, True)


async def test_an_empty_aaaa_reply_does_not_hide_a_failed_question_for_a(serve, dns, probe):
    site = await serve(reply())
    dns.records["shop.test"], dns.fates["A"], dns.aaaa_delay = ["127.0.0.1"], SERVFAIL, 0.2
    # With `every_address`, both are asked for even on a machine without IPv6.
    result = await probe.check(monitor(site.at("shop.test"), every_address=True))
    assert (result.verdict, result.reason) == ("unknown", "resolver")
