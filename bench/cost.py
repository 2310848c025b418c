"""What checks cost: URLPulse, Prometheus with blackbox_exporter, and a bare aiohttp session.

They run at the same time, since a machine's speed drifts, and each checks sites of its own on one web.
Exits 1 if one of URLPulse's states is wrong, or if it misses a slot after the warm-up.
"""

import argparse
import math
import sys
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from bench.rig import Rig, percentile, watch
from bench.sides import BareSession, Finding, Pair, URLPulse
from bench.stand_in_web import StandInWeb, enter_network_namespace, plan_sites
from bench.traffic import check_starts
from bench.trial import interpreter, positive, sleep_until

SIDES = {"urlpulse": partial(URLPulse, python=None), "pair": Pair, "bare": BareSession}
SIZES = {"stand-in": (2000, 30), "http": (10_000, 30), "https": (10_000, 60)}  # sites, and their interval


class Plan(NamedTuple):
    interval: int
    timeout: int
    roles: tuple  # one process for each
    prefix: tuple  # for the command that checks


class RealisticSites:
    roles = ("clock", "worker")

    def __init__(self, rig, count):
        self._web = web = rig.enter_context(StandInWeb(rig.folder / "web", plan_sites(count)))
        self.environment, self.prefix = {"SSL_CERT_FILE": str(web.ca_file)}, web.resolver_prefix
        self.expected = {site.url: Finding(web.expected_state(site), site.delay) for site in web.sites}

    def starts(self):
        """Of the sites that a check can reach."""
        logged = [site for site in self._web.sites if site.logged]
        return {site.url: times for site, times in check_starts(self._web, logged).items()}


class PlainSites:
    """One address, which answers at once with 2 KB."""

    roles, prefix = ("all",), ()

    def __init__(self, rig, count, scheme):
        rig.start_nginx()
        self._rig, self.environment = rig, rig.environment
        self._urls = {f"/{number}": rig.url(f"/{number}", scheme) for number in range(count)}
        self.expected = dict.fromkeys(self._urls.values(), Finding("up", 0))

    def starts(self):
        served = self._rig.served(0, time.time())
        return {url: served[path] for path, url in self._urls.items()}


class Outcome(NamedTuple):
    correct: bool
    cpu_per_check: float
    memory: float


def report(name, parts, findings, expected, usage, starts, interval):
    logged = [starts[url] for url in expected if url in starts]
    seen = sum(usage.began <= at < usage.ended for times in logged for at in times)
    if not seen:
        raise SystemExit(f"no check of {name} reached the sites")
    checks = seen * len(expected) / len(logged)  # with those that find no name or are refused
    cpu = {part: usage.cpu_seconds[name, part] / checks * 1e6 for part in parts}
    memory = {part: usage.peak_mebibytes[name, part] for part in parts}
    missed = sum(missed_slots(times, interval, usage.began, usage.ended) for times in logged)
    rate, cpu_per_check = checks / (usage.ended - usage.began), sum(cpu.values())
    print(f"\n{name}: {rate:,.0f} checks a second on {rate * cpu_per_check / 1e6:.2f} cores")
    print(f"  CPU per check: {total_and_parts(cpu, 'us')}; {1e6 / cpu_per_check:,.0f} a second for each core")
    print(f"  memory: {total_and_parts(memory, 'MiB')}")
    print(f"  slots missed: {missed:,}")
    is_right = findings is None or report_findings(findings, expected)
    return Outcome(is_right and not missed, cpu_per_check, sum(memory.values()))


def report_findings(findings, expected):
    """Whether each state is right."""
    found = {url: findings.get(url, Finding("absent", 0)) for url in expected}
    wrong = [f"{url} is {each.state}" for url, each in found.items() if each.state != expected[url].state]
    states = Counter(each.state for each in found.values())
    tally = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
    print(f"  states: {tally}; wrong: {len(wrong):,}", *wrong[:5], sep="\n    ")
    if added := [each.latency - expected[url].latency for url, each in found.items() if each.state == "up"]:
        median, most = (percentile(added, share) * 1000 for share in (0.5, 0.99))
        print(f"  latency beyond the site's own delay: {median:.0f} ms (median), {most:.0f} ms (99%)")
    return not wrong


def missed_slots(starts, interval, since, until):
    """Slots in that span with no check within half an interval. The last check tells where the slots lie."""
    anchor = max(starts, default=since)
    slots = range(math.ceil((since - anchor) / interval), math.ceil((until - anchor) / interval))
    return len(set(slots) - {round((at - anchor) / interval) for at in starts})


def total_and_parts(figures, unit):
    parts = ", ".join(f"{name} {figure:,.0f}" for name, figure in figures.items())
    return f"{sum(figures.values()):,.0f} {unit} ({parts})"


def measure(stack, starters, options):
    make_web = RealisticSites if options.web == "stand-in" else partial(PlainSites, scheme=options.web)
    web = make_web(stack.enter_context(Rig()), options.sites * len(starters))
    timeout = min(10, options.interval * 2 // 5)  # so that a hanging site can keep its slots
    plan, urls = Plan(options.interval, timeout, web.roles, web.prefix), list(web.expected)
    print(f"{options.sites:,} sites for each side, every {plan.interval} s, with a timeout of {timeout} s")
    sides, expected = {}, {}
    for place, (name, start) in enumerate(starters.items()):
        own = urls[place * options.sites :][: options.sites]
        rig = stack.enter_context(Rig())
        rig.environment |= web.environment
        sides[name], expected[name] = start(rig, own, plan), {url: web.expected[url] for url in own}
    time.sleep(plan.interval + 2 * timeout + 5)  # until each site has had its first check and any recheck
    parts = {(name, part): process for name, side in sides.items() for part, process in side.parts.items()}
    usage = watch(parts, options.seconds)
    sleep_until(usage.ended + timeout + 3)  # a check that hangs is logged only when it is given up
    findings = {name: side.findings() for name, side in sides.items()}
    for process in parts.values():
        process.kill()  # and only when its connection is closed, which a stock session does much later
    time.sleep(1)
    starts = web.starts()
    return {
        name: report(name, side.parts, findings[name], expected[name], usage, starts, plan.interval)
        for name, side in sides.items()
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.cost", description=__doc__)
    parser.add_argument("--web", choices=SIZES, default="stand-in", help="(stand-in)")
    parser.add_argument("--sides", choices=SIDES, nargs="+", default=list(SIDES), help="(all)")
    parser.add_argument(
        "--python", type=interpreter, nargs="+", default=[], help="also the URLPulse installed for these"
    )
    parser.add_argument("--sites", type=positive, help="for each side (2000; plain: 10000)")
    parser.add_argument("--interval", type=positive, help="in seconds, from 5 (30; https: 60)")
    parser.add_argument("--seconds", type=positive, default=60, help="to watch after the warm-up (60)")
    options = parser.parse_args()
    sites, interval = SIZES[options.web]
    options.sites, options.interval = options.sites or sites, options.interval or interval
    if options.interval < 5:
        parser.error("--interval must be 5 or more, or the slow sites would time out")
    starters = {name: SIDES[name] for name in options.sides}
    starters |= {python: partial(URLPulse, python=python) for python in options.python}
    enter_network_namespace()
    with ExitStack() as stack:
        outcomes = measure(stack, starters, options)
    if ours := outcomes.pop("urlpulse", None):
        print()
        for name, other in outcomes.items():
            cpu, memory = other.cpu_per_check / ours.cpu_per_check, other.memory / ours.memory
            print(f"beside {name}, URLPulse takes 1/{cpu:.2f} of the CPU and 1/{memory:.2f} of the memory")
    return 1 if ours and not ours.correct else 0


if __name__ == "__main__":
    sys.exit(main())
