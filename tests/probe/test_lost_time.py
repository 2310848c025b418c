"""Time that the event loop or the resolver loses is not held against a site, whose own slowness still is."""

import asyncio
import threading
import time
from contextlib import contextmanager

import pytest

from testbed.dns_server import NXDOMAIN, SERVFAIL
from testbed.site import ScriptedSite, monitor, reply, server_context
from urlpulse.probe import stalls


async def after_its_path(request):
    """`/40` answers after 40 ms."""
    await asyncio.sleep(int(request.target[1:]) / 1000)
    return reply()


@pytest.fixture
async def site(ca, dns):
    """On a loop of its own, which stays punctual."""
    dns.records["*.test"] = ["127.0.0.1"]
    loop = asyncio.SelectorEventLoop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    site = ScriptedSite(after_its_path, server_context(ca.issue_cert("site.test")))
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(site.start("127.0.0.1", 0), loop))
    yield site.at("site.test")
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(site.close(), loop))
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@contextmanager
def every_turn_takes(seconds):
    async def occupy():
        while True:
            time.sleep(seconds)
            await asyncio.sleep(0)

    task = asyncio.create_task(occupy())
    try:
        yield
    finally:
        task.cancel()


async def test_a_loop_that_is_late_at_every_step_makes_no_site_slow(site, check, ca_file):
    limits = [{"max_latency": "200ms"}, {"max_latency": "500ms"}, {"timeout": "500ms"}]
    limits.append({"max_latency": "300ms", "every_address": True})
    with every_turn_takes(0.05):
        results = await asyncio.gather(*(check(site + "/40", ca_file=ca_file, **limit) for limit in limits))
    assert {result.reason for result in results} <= {"local", "ok"}
    assert results[0].reason == "local"


async def test_a_site_gets_back_the_time_that_the_loop_lost(site, check, ca_file):
    with every_turn_takes(0.03):
        result = await check(site + "/1000", ca_file=ca_file, timeout=1.2)
    assert (result.reason, result.latency_ms > 1200) == ("ok", True)


async def test_slow_and_hanging_sites_are_down_on_a_loop_that_is_never_idle(site, check, ca_file):
    with every_turn_takes(0.005):
        slow, hanging = await asyncio.gather(
            check(site + "/2500", ca_file=ca_file, max_latency="500ms"),
            check(site + "/60000", ca_file=ca_file, timeout=2.5),
        )
    assert (slow.reason, hanging.reason) == ("slow", "timeout")


async def test_a_stall_while_a_site_hangs_does_not_excuse_it(serve, check):
    async def stall_and_hang(request):
        await asyncio.sleep(0.3)
        time.sleep(0.7)
        await request.hang()

    assert (await check((await serve(stall_and_hang)).url, timeout=2)).reason == "timeout"


@pytest.mark.parametrize(("answers", "reasons"), [(False, {"timeout"}), (True, {"ok", "local"})])
async def test_a_stall_past_the_deadline_matters_only_if_an_answer_came(
    answers, reasons, site, check, ca_file
):
    asyncio.get_running_loop().call_later(0.6, time.sleep, 1)
    result = await check(site + ("/650" if answers else "/60000"), ca_file=ca_file, timeout="900ms")
    assert result.reason in reasons


async def test_many_checks_that_time_out_together_are_all_down(probe):
    server = await asyncio.get_running_loop().create_server(asyncio.Protocol, "127.0.0.1", backlog=500)
    target = monitor(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", timeout=4)
    results = await asyncio.gather(*(probe.check(target) for _ in range(300)))
    server.close()
    assert {result.reason for result in results} == {"timeout"}


async def test_the_meter_sleeps_without_checks_and_its_record_is_bounded(monkeypatch):
    monkeypatch.setattr(stalls, "MAX_TICKS", 10)
    meter = stalls.StallMeter()
    meter.begin(0.1)
    with every_turn_takes(0.002):
        for _ in range(30):
            await asyncio.sleep(0)
    meter.end(0.1)
    assert (5 <= len(meter._times) <= 10, meter._timer) == (True, None)


async def test_the_meter_tells_the_worker_how_late_the_loop_is():
    meter = stalls.StallMeter()
    assert meter.lateness() == 0
    meter.begin(0.1)
    with every_turn_takes(0.04):
        for _ in range(4):
            await asyncio.sleep(0)
        assert meter.lateness() > 0.015
    meter.end(0.1)


async def test_a_slow_lookup_counts_only_if_other_names_are_quick(serve, side_by_side):
    async def case(probe, dns, all_names, this_name, path, limit, reason):
        dns.records["site.test"], dns.delay, dns.delays["site.test"] = ["127.0.0.1"], all_names, this_name
        result = await probe.check(monitor(site.at("site.test") + path, **limit))
        found = result.slowed_by_us if "warn_latency" in limit else result.reason
        assert found == reason, (all_names, this_name, path)

    site = await serve(after_its_path)
    cases = [
        (0.8, 0.8, "/600", {"max_latency": "900ms"}, "resolver"),
        (0.2, 0.2, "/2500", {"max_latency": "300ms"}, "slow"),
        (0, 2, "/700", {"max_latency": "900ms"}, "slow"),
        (0.4, 0.4, "/0", {"warn_latency": "300ms"}, True),
        (0.8, 0.8, "/2300", {"timeout": "3s"}, "ok"),
        (0.4, 0.4, "/60000", {"timeout": "3s"}, "timeout"),
        (0, 2, "/2800", {"timeout": "3s"}, "timeout"),
        (4, 4, "/0", {"timeout": "2s"}, "resolver"),
        (0, 60, "/0", {"timeout": "2s"}, "dns"),
    ]
    await side_by_side(case, cases)


async def test_a_resolver_that_has_begun_to_fail_promptly_is_not_quick(serve, check, dns):
    site, dns.records["broken.test"] = await serve(after_its_path), SERVFAIL
    assert (await check(site.at("broken.test"))).reason == "dns"
    dns.otherwise, dns.records["site.test"], dns.delays["site.test"] = SERVFAIL, ["127.0.0.1"], 1.2
    assert (await check(site.at("site.test") + "/0", max_latency="900ms")).reason == "resolver"


@pytest.mark.parametrize("turns", range(4))
async def test_a_lookup_that_ends_as_the_time_runs_out_is_no_timeout_of_the_site(turns, serve, check, dns):
    site, dns.records["site.test"], dns.held = await serve(after_its_path), ["127.0.0.1"], []
    checking = asyncio.create_task(check(site.at("site.test") + "/100", timeout="500ms"))
    await asyncio.sleep(0.498)
    time.sleep(0.003)  # so that the deadline's own turns begin now
    for _ in range(turns):
        await asyncio.sleep(0)
    dns.release()
    time.sleep(0.002)  # for c-ares, which has a thread
    assert (await checking).reason in ("ok", "resolver", "local")


async def test_a_slow_lookup_does_not_count_just_after_the_resolver_has_failed(serve, side_by_side):
    """It may have lost the question, however quickly it answers the next."""

    async def case(probe, dns, path, limit, reason):
        dns.otherwise = SERVFAIL
        assert (await probe.check(monitor(site.at("other.test")))).reason == "resolver"
        dns.otherwise, dns.records["site.test"], dns.delays["site.test"] = NXDOMAIN, ["127.0.0.1"], 2
        result = await probe.check(monitor(site.at("site.test") + path, **limit))
        assert (result.slowed_by_us if "warn_latency" in limit else result.reason) == reason, limit

    site = await serve(after_its_path)
    cases = [
        ("/2000", {"timeout": "3s"}, "ok"),
        ("/0", {"max_latency": "900ms"}, "resolver"),
        ("/0", {"warn_latency": "900ms"}, True),
    ]
    await side_by_side(case, cases)
