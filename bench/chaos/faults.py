"""The kinds of fault, and the plan of when each strikes."""

import resource
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import psutil

from bench.chaos.lasting import HalfRequests, Starvation
from testbed.waiting import wait_until

KINDS_OF_FAULT = 26
FLOOD = 4200  # more connections than the worker with the web role may have files
BRIEF = (0.5, 3)
STARTING = 4  # seconds that the plan leaves for a process to load


class Fault(NamedTuple):
    targets: tuple  # names. No other fault has any of them meanwhile
    seconds: tuple  # the least and the most that it lasts
    harm: Callable
    heal: Callable = lambda: None
    rest: float = 0  # before the next fault on its targets
    wait: Callable | None = None  # after `heal`, until the fault is really over


class Step(NamedTuple):
    second: float
    kind: str
    fault: Fault | None = None  # None for an edit of the list
    heals: bool = False


def catalogue(chaos):
    """Each kind of fault, with the ways in which it can strike."""
    cast, web, options, redis = chaos.cast, chaos.web, chaos.options, chaos.cast.redis
    workers, clocks, notifiers = cast.workers, cast.clocks, cast.notifiers
    long, frozen = (options.timeout, options.interval), (0.5, options.lease + 2)
    chaos.flood = flood = HalfRequests(cast.ports[workers[0].name], FLOOD)

    log_sizes = {}  # at each service's last start

    def restarts(services, how, seconds=BRIEF, also=()):
        """The harm does not wait for the process to end, which would hold up the other faults."""

        def start_again(service):
            cast.judge_end(chaos.rules, service, service.process.wait(60))
            log_sizes[service] = service.log_path.stat().st_size
            service.start()

        def wait(service):
            process, offset = service.process, log_sizes[service]
            wait_until(
                lambda: b" runs " in service.log_path.read_bytes()[offset:] or process.poll() is not None,
                120,
                0.3,
            )

        def end(service):
            getattr(service.process, how)()

        return [
            Fault(
                (s.name, *also), seconds, partial(end, s), partial(start_again, s), STARTING, partial(wait, s)
            )
            for s in services
        ]

    def freezes(services, also=()):
        return [Fault((s.name, *also), frozen, s.freeze, s.wake) for s in services]

    def on_workers(method):
        return lambda: [getattr(worker, method)() for worker in workers]

    def throttling(address):
        return Fault((address,), long, partial(web.throttle, address), partial(web.stop_throttling, address))

    def receivers(how):
        return [
            Fault((each.name,), (3, 20), partial(each.behave, how), partial(each.behave, "accept"))
            for each in chaos.alerts.receivers
        ]

    def end_flood():
        process = psutil.Process(workers[0].pid)
        is_short = process.num_fds() > 0.95 * process.rlimit(resource.RLIMIT_NOFILE)[0]
        chaos.rules.judge("processes that a flood left without descriptors", [("east", None, "")] * is_short)
        flood.end()

    starving = {worker.name: Starvation(worker) for worker in workers}
    one_notifier = ("(one notifier)",)  # at a time, so that the other has to take over
    return {
        "hang sites": [Fault((), (0, 0), chaos.hangs.begin)],
        "pause all workers": [Fault(tuple(starving), long, on_workers("freeze"), on_workers("wake"))],
        "freeze notifier": freezes(notifiers, one_notifier),
        "kill worker": restarts(workers[1:], "kill"),
        "refuse alerts": receivers("refuse"),
        "stop worker": restarts(workers[1:], "terminate", (6, 8)),
        "lose location": restarts(workers[1:2], "kill", (8, 8 + options.interval)),
        "kill joined worker": restarts(cast.joined[1:], "kill"),
        "freeze worker": freezes([*workers, cast.joined[0]]),
        "hang alerts": receivers("hang"),
        "starve worker": [Fault((name,), long, each.begin, each.end) for name, each in starving.items()],
        "kill clock": restarts(clocks[1:], "kill"),
        "back up": [Fault((), (0, 0), chaos.backups.begin)],
        "freeze clock": freezes(clocks),
        "kill notifier": restarts(notifiers[1:], "kill", (0.5, 12), one_notifier),
        "kill Redis": [Fault(("Redis",), (0.5, 8), redis.kill, redis.start)],
        "kill web role": restarts(cast.webs[1:], "kill", (0.5, 8)),
        "stop Redis": [Fault(("Redis",), BRIEF, redis.stop, redis.start)],
        "flush scripts": [Fault(("Redis",), (0, 0), partial(redis.cli, "SCRIPT", "FLUSH"))],
        "drop connections": [
            Fault(("Redis",), (0, 0), partial(redis.cli, "CLIENT", "KILL", "TYPE", "normal"))
        ],
        "silence resolver": [Fault(("DNS",), long, web.resolver.suspend, web.resolver.resume)],
        "silence upstream": [Fault(("DNS",), long, web.upstream.suspend, web.upstream.resume)],
        "answer 429": [throttling(sites[0].address) for sites in chaos.list.shared],
        "stop web role": restarts(cast.webs[1:], "terminate", (1, 3)),
        "flood web role": [Fault((workers[0].name,), long, flood.begin, end_flood)],
        "burst of monitors": [Fault((), (0, 0), chaos.list.burst)],
    }


def plan_moments(options, chance):
    """For each spell. About three to an interval, or more if a short round needs them to have every fault."""
    spells = max(round(options.duration / options.spell), 1)
    mean = min(0.3 * options.interval, options.duration / (1.5 * KINDS_OF_FAULT))
    for _ in range(spells):
        moments, now = [], 0.0
        while (now := now + mean * chance.uniform(1 / 3, 5 / 3)) < options.duration / spells:
            moments.append(now)
        yield moments


def plan(faults, spells, options, chance):
    """The steps of each spell. Each fault comes once before any comes again.

    Faults overlap, but not on one target. The first time round they come in order, as far as they can.
    """
    assert len(faults) == KINDS_OF_FAULT
    if unknown := {*options.without, *options.only} - set(faults):
        raise SystemExit(f"there is no fault '{min(unknown)}'; there are: {', '.join(faults)}")
    deck = list(faults)
    for moments in spells:
        steps, busy_until = [], {}
        for now in moments:
            steps.append(Step(now, "edit"))
            deck = deck or chance.sample(list(faults), len(faults))
            for kind in deck:
                if free := [f for f in faults[kind] if all(busy_until.get(t, 0) < now for t in f.targets)]:
                    fault = chance.choice(free)
                    deck.remove(kind)
                    end = now + chance.uniform(*fault.seconds)
                    if kind in (options.only or faults) and kind not in options.without:
                        steps += [Step(now, kind, fault), Step(end, kind, fault, heals=True)]
                    busy_until |= dict.fromkeys(fault.targets, end + fault.rest)
                    break
        yield sorted(steps, key=lambda step: step.second)
