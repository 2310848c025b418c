"""Spells of faults, each followed by a calm. The rules are judged as it goes, and some only in a calm."""

import math
import random
import threading
import time
import traceback
from collections import Counter
from typing import NamedTuple

import psutil

from bench.chaos import faults
from bench.chaos.alerts import Alerts
from bench.chaos.backups import Backups
from bench.chaos.cast import Cast
from bench.chaos.changes import Changes
from bench.chaos.checks import Checks
from bench.chaos.customer import Customer
from bench.chaos.evidence import Evidence, MachineStalls
from bench.chaos.jobs import Jobs
from bench.chaos.locations import PlacedSites
from bench.chaos.memory import Memory
from bench.chaos.rules import Rules
from bench.chaos.sites import Hangs, SiteList
from bench.chaos.states import States
from bench.chaos.timeline import Timeline
from bench.stand_in_web import HEALTHY, StandInWeb, plan_sites
from bench.trial import sleep_until
from testbed.waiting import wait_until

# In intervals.
AUDIT_EVERY = 3  # well within the 32 results that a monitor keeps
CATCHING_UP = 4  # late checks at a shared address go at only 1.3 times its steady rate
ESCALATION = 2

RECOVERY = 40  # seconds. The end of a lag is announced when it has held for 30


class Audit(NamedTuple):
    began: float
    views: dict  # by id: all that should be in the store, and those that should have gone


class Round:
    """Its judges take what they need from it: the cast, the list, the timeline and the rules."""

    def __init__(self, rig, options):
        options.after = ESCALATION * options.interval
        self.rig, self.options, self.chance = rig, options, random.Random(options.seed)
        self.rules, self.timeline = Rules(), Timeline()
        threading.excepthook = self._note_own_failure
        self._spells = list(faults.plan_moments(options, self.chance))

        moments = sum(map(len, self._spells))
        edits, bursts = moments + len(self._spells), moments // faults.KINDS_OF_FAULT + 1
        self.list = SiteList(rig.folder / "sites.jsonl", options.monitors, edits, bursts, options.seed)
        self.placed = PlacedSites(max(2, options.monitors // 50), after=len(self.list.all))
        sites = [*self.list.all, *self.placed.all]
        edited = plan_sites(len(sites) + 4, kinds=HEALTHY[:1])[len(sites) :]
        # Names last for less than an interval, so that every check needs the resolver.
        web = StandInWeb(rig.folder / "web", sites + edited, ttl=options.interval // 2, caching=True)
        self.web = rig.enter_context(web)
        rig.start_redis()
        self.alerts = Alerts(self)
        self.cast = Cast(rig, web, options, *(each.url for each in self.alerts.receivers))
        self.fleet, self.stalls = self.cast.fleet, MachineStalls()
        self.hangs, self.checks, self.states = Hangs(self), Checks(self), States(self)
        self.jobs, self.customer, self.changes = Jobs(self), Customer(self), Changes(self, edited)
        self.backups, self.memory, self.evidence = Backups(self), Memory(self), Evidence(self)
        self._plan = list(faults.plan(faults.catalogue(self), self._spells, options, self.chance))
        self._audit_at = 0.0

    def run(self):
        options = self.options
        self.cast.wait()
        self.placed.add_to(self.fleet, interval=options.interval, timeout=options.timeout)
        healthy = [site.name for site in self.list.listed if site.kind in HEALTHY]
        wait_until(
            lambda: sum(view.state == "up" for view in self.fleet.monitors(healthy)) == len(healthy),
            seconds=60 + 4 * options.interval,
            every=options.interval / 10,
        )
        for each in (self.changes, self.customer, self.jobs):
            each.prepare()
        for each in (self.stalls, self.customer, self.jobs):
            each.begin()
            self.rig.callback(each.end)
        self.rules.began = time.time()
        for number, steps in enumerate(self._plan, 1):
            self.rules.say(f"spell {number} of {len(self._plan)}")
            self._strike(steps)
            self.rules.say("calm")
            self._calm()

    def _strike(self, steps):
        began, on = time.time(), {}
        for second, kind, fault, heals in steps:
            sleep_until(began + second)
            if heals:
                fault.heal()
                threading.Thread(target=self._end, args=(on.pop(fault), fault.wait), daemon=True).start()
            elif fault:
                on[fault] = self.timeline.begin(kind, fault.targets)
                fault.harm()
            else:
                if self.cast.redis.process.poll() is None:
                    self._look()
                self.list.edit()

    def _end(self, strike, wait):
        if wait:
            wait()
        strike.ended = time.time()

    def _calm(self):
        options = self.options
        wait_until(lambda: self.timeline.spans().end < math.inf, 150)
        while self.hangs.hanging:
            self._look()
            time.sleep(0.5)
        since = time.time() + CATCHING_UP * options.interval
        while time.time() < since - options.interval:
            self._look()
            time.sleep(1)
        self.backups.wait()
        sleep_until(since)
        self.changes.judge()
        # Until each alert has had its time, too. A check that hangs is logged when it is given up.
        until = max(time.time(), since + max(2 * options.interval + 1, RECOVERY), self.alerts.all_due_at())
        self.memory.watch(until)
        self.hangs.follow(final=True)
        self.audit()
        sleep_until(until + max(options.timeout + 1, self.alerts.PATIENCE + 1))
        audit = self.audit()
        for judge in (self.checks, self.states, self.alerts):
            judge.judge_calm(audit, since, until)
        self.placed.judge_calm(self, audit, since, until)
        self.memory.judge()
        self.evidence.explain()

    def _look(self):
        self.hangs.follow()
        if time.time() >= self._audit_at:
            self.audit()

    def ids(self):
        return [site.name for site in (*self.list.listed.copy(), *self.placed.all)] + self.jobs.ids

    def audit(self):
        began = time.time()
        self._audit_at = began + AUDIT_EVERY * self.options.interval
        found = self.fleet.monitors([*self.ids(), *(site.name for site in self.list.leaving)])
        audit = Audit(began, {view.monitor.id: view for view in found})
        for judge in (self.checks, self.states, self.alerts, self.jobs):
            judge.judge(audit)
        self.placed.judge(self, audit)
        self.cast.judge(self.rules, self.timeline)
        tally = self.rules.tally
        self.rules.say(
            f"{len(self.timeline.strikes):,} faults, {tally['checks']:,} checks, {tally['alerts']:,} alerts,"
            f" {self.rules.count} rules broken; {self.memory.now()}; audit {time.time() - began:.1f} s;"
            f" machine {psutil.cpu_percent():.0f}% busy"
        )
        self.evidence.explain()
        return audit

    def _note_own_failure(self, failure):
        traceback.print_exception(failure.exc_value)
        self.rules.judge("failures of this driver", [(failure.thread.name, None, repr(failure.exc_value))])

    def report(self):
        options, kinds = self.options, Counter(each.kind for each in self.timeline.strikes)
        kinds["hang sites"] = self.hangs.count
        print(f"\nseed {options.seed}: {options.monitors:,} sites every {options.interval} s")
        print(f"faults in {options.duration:g} s: {kinds.total()}")
        print(f"({', '.join(f'{n} {k}' for k, n in sorted(kinds.items()) if n)})")
        print(
            f"largest flood: {self.flood.most_opened:,}; the machine stalled {len(self.stalls.found)} times"
        )
        print(f"edits of the list: {self.list.edits}; monitors replaced: {len(self.list.removed):,}")
        for each in (
            self.states,
            self.checks,
            self.hangs,
            self.alerts,
            self.changes,
            self.memory,
            self.rules,
        ):
            each.report()
        if self.rules.count:
            self.evidence.keep_logs()
        return not self.rules.count
