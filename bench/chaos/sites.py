"""The sites of a round: which are listed when, and which have been made to hang."""

import json
import math
import random
import time
from collections import defaultdict
from itertools import islice

from bench.chaos.customer import OTHER, OWN, is_own
from bench.stand_in_web import HEALTHY, Kind, on_one_address, plan_sites

LONGEST_WAIT = 12  # intervals, for all sites of a hang to be down, or up again


def takes_post(site):
    return site.kind is Kind.SLOW and site.scheme == "https"


class SiteList:
    """The stand-in web's mix, in which two addresses have a tenth of the sites each.

    Edits replace only sites that are alone on their address and never made to hang.
    """

    def __init__(self, path, count, edits, bursts, seed):
        self._path, self._chance, self.edits = path, random.Random(seed), 0
        tenth, self._edit_size = max(1, count // 10), max(1, count // 400)
        first = plan_sites(count)
        later = iter(plan_sites(count + edits * self._edit_size + bursts * tenth, kinds=HEALTHY)[count:])
        self._bursts = [on_one_address(list(islice(later, tenth))) for _ in range(bursts)]
        self._spare = list(later)

        healthy = [site for site in first if site.kind in HEALTHY]
        self._chance.shuffle(healthy)
        self.shared = [on_one_address(healthy[:tenth]), on_one_address(healthy[tenth : 2 * tenth])]
        self.fragile = [site for site in healthy[2 * tenth : 6 * tenth] if not takes_post(site)]
        self.replaceable = [site for site in healthy[2 * tenth : 6 * tenth] if takes_post(site)]
        self.replaceable += healthy[6 * tenth :]
        self._burst = []

        broken = [site for site in first if site.kind not in HEALTHY]
        start = [*broken, *self.shared[0], *self.shared[1], *self.fragile, *self.replaceable]
        self.all = [*start, *self._spare, *(site for burst in self._bursts for site in burst)]
        self.listed = {}  # site: since when
        self.removed = {}  # site: when
        self.leaving = set()  # those of them that the store has not been seen without
        self._replace([], start)

    def edit(self):
        self._chance.shuffle(self.replaceable)
        old = [self.replaceable.pop() for _ in range(self._edit_size)]
        new = [self._spare.pop() for _ in old]
        self.replaceable += new
        self._replace(old, new)
        self.edits += 1
        return old, new

    def burst(self):
        """Many new monitors on a new address, in place of the last such."""
        old, self._burst = self._burst, self._bursts.pop()
        self.shared.append(self._burst)
        self._replace(old, self._burst)

    def _replace(self, old, new):
        for site in old:
            del self.listed[site]
            self.removed[site] = time.time()
            self.leaving.add(site)
        self.listed |= dict.fromkeys(new, time.time())
        draft = self._path.with_suffix(".new")
        draft.write_text("".join(json.dumps(_row(site)) + "\n" for site in self.listed))
        draft.replace(self._path)


def _row(site):
    method, tag = "POST" if takes_post(site) else "GET", OWN if is_own(site.name) else OTHER
    return {"id": site.name, "url": site.url, "method": method, "tags": [tag]}


class Hangs:
    """Many sites hang until all are down, and then recover. The next lot waits until all are up again.

    Each lot is half of the fragile sites, so that some of those flap and others do not.
    """

    def __init__(self, chaos):
        self._chaos, self._web, self._chance = chaos, chaos.web, random.Random(chaos.options.seed)
        self.sites, self._awaited, self._since = [], None, 0.0
        self._spans = defaultdict(list)  # name: [from, until]
        self.count, self._longest = 0, {"down": 0.0, "up": 0.0}

    @property
    def hanging(self):
        return self._awaited == "down"

    def begin(self):
        if not self._awaited:
            fragile = self._chaos.list.fragile
            self.sites = self._chance.sample(fragile, len(fragile) // 2)
            self._awaited, self._since, self.count = "down", time.time(), self.count + 1
            for site in self.sites:
                self._spans[site.name].append([self._since, math.inf])
            self._web.hang(self.sites)

    def follow(self, final=False):
        if not (awaited := self._awaited):
            return
        views, waited = (
            self._chaos.fleet.monitors(site.name for site in self.sites),
            time.time() - self._since,
        )
        others = [(view.monitor.id, None, view.state) for view in views if view.state != awaited]
        if others and not final and waited < LONGEST_WAIT * self._chaos.options.interval:
            return
        self._chaos.rules.judge(
            f"sites that {'hung' if self.hanging else 'recovered'} and were not {awaited}", others
        )
        self._longest[awaited] = max(self._longest[awaited], waited)
        if self.hanging:
            self._web.recover(self.sites)
            for site in self.sites:
                self._spans[site.name][-1][1] = time.time()
        self._awaited, self._since = "up" if self.hanging else None, time.time()

    def has_hung(self, name):
        return name in self._spans

    def explains(self, name, moment):
        """Whether a check that began then may have met a hang. It may have been held up on its way."""
        lead = self._chaos.options.lease
        return any(since - lead <= moment <= until for since, until in self._spans.get(name, ()))

    def report(self):
        longest = ", ".join(f"{state} within {seconds:.0f} s" for state, seconds in self._longest.items())
        print(f"all {len(self.sites):,} sites of a hang were {longest}")
