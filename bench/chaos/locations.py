"""The monitors for which it matters who checks them."""

from collections import defaultdict

from bench.chaos.cast import JOINED, SHARED
from bench.chaos.checks import ON_TIME
from bench.stand_in_web import HEALTHY, plan_sites
from bench.traffic import longest_gap

REFUSED = "south"


class PlacedSites:
    """Joined workers check a third. Every location checks the others, and half of those refuse one.

    Each worker's User-Agent is its location.
    """

    def __init__(self, count, after):
        self.all = plan_sites(after + 3 * count, kinds=HEALTHY)[after:]
        inside, self._open, self._refusing = (self.all[start::3] for start in range(3))
        self._inside = {name: inside[start::2] for start, name in enumerate(JOINED)}
        self._wanted = {(site.name, name) for name, sites in self._inside.items() for site in sites}
        self._wanted |= {(site.name, name) for site in (*self._open, *self._refusing) for name in SHARED}
        self._names, self._starts = {site.name for site in self.all}, defaultdict(list)

    def add_to(self, fleet, **timing):
        for name, sites in self._inside.items():
            fleet.add({site.name: site.url for site in sites}, locations=[name], **timing)
        urls = {site.name: site.url for site in self._open}
        urls |= {site.name: f"{site.url}?refuse={REFUSED}" for site in self._refusing}
        fleet.add(urls, every_location=True, **timing)

    def note(self, request):
        if request.name in self._names or request.agent in JOINED:
            self._starts[request.name, request.agent].append(request.began)

    def judge(self, chaos, audit):
        chaos.rules.judge(
            "checks from a location that may not make them",
            ((site, self._starts[site, name][0], name) for site, name in self._starts.keys() - self._wanted),
        )
        chaos.rules.judge(
            "sites that were down without a quorum",
            ((name, i.started_at, i.detail) for name in self._names for i in audit.views[name].incidents),
        )

    def judge_calm(self, chaos, audit, since, until):
        failing = {site.name: [REFUSED] if site in self._refusing else [] for site in self.all}
        found = {name: (audit.views[name].state, audit.views[name].failing_from) for name in failing}
        chaos.rules.judge(
            "wrong states by location in a calm",
            ((name, None, state) for name, state in found.items() if state != ("up", failing[name])),
        )
        chaos.rules.judge(
            "locations not on time four intervals after the last fault",
            (
                (site, until - chaos.options.interval, name)
                for site, name in self._wanted
                if longest_gap(sorted(self._starts[site, name]), since, until)
                > chaos.options.interval + ON_TIME
            ),
        )
