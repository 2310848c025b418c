"""What the sites' own log shows: that checks come, on time, and never too many."""

import statistics
import time
from bisect import bisect_left, insort
from collections import defaultdict
from itertools import chain, pairwise

from bench.chaos.cast import SHARED
from bench.chaos.changes import PROMISED
from bench.chaos.sites import takes_post
from bench.chaos.timeline import SETTLING
from bench.rig import percentile
from bench.traffic import LOG_ERROR, RATE_WINDOW, longest_gap, peak, polite_rate, repeats, slots

ON_TIME = 0.5  # seconds by which a check may be off in a calm
BETWEEN_FAULTS = 2  # and while other faults take CPU
LONGEST_SILENCE = 12  # intervals. Faults may overlap, but a monitor unchecked for this long was lost
REMOVAL = PROMISED + BETWEEN_FAULTS


class Checks:
    def __init__(self, chaos):
        self._chaos, self._list, self._rules, self._options = chaos, chaos.list, chaos.rules, chaos.options
        self._first_scheme = {site.name: site.scheme for site in chaos.web.sites}
        self.starts = defaultdict(list)  # by name. A redirect's second request is left out
        self._offset, self._judged_until = 0, 0.0
        self._errors, self._longest_silence, self._highest = [], 0.0, (0, 0, 1)

    def read_log(self):
        for request, offset in self._chaos.web.requests_from(self._offset):
            self._offset = offset
            if self._first_scheme.get(request.name) == request.scheme:
                insort(self.starts[request.name], request.began)
                self._rules.tally["checks"] += 1
                self._chaos.placed.note(request)

    def judge(self, audit):
        options, timeline, judge = self._options, self._chaos.timeline, self._rules.judge
        self.read_log()
        since = max(self._judged_until, self._rules.began)
        self._judged_until = until = max(since, audit.began - options.timeout - BETWEEN_FAULTS - 1)
        # Leases run out, and then the backlog is worked off.
        tail = options.lease + options.interval
        hindered = timeline.without_redis(tail) | timeline.spans(on=[*SHARED, "DNS"], tail=tail)
        judge("addresses that got too many checks in 5 s", self._bursts(since))
        judge("slots that were late with no fault in their way", self._late_slots(since, until, hindered))
        judge("monitors lost", self._silent(since, until))
        judge("removed but still checked", self._still_checked(since))
        # A frozen worker may send its request long after it claimed the check.
        allowance = max(options.lease + 2, options.interval)
        judge(
            "POSTs sent twice for one slot",
            (
                (site.name, None, "")
                for site in (*self._list.listed, *self._list.leaving)
                if takes_post(site)
                and repeats(site, self._from(site, since - 3 * allowance), options.interval, allowance)
            ),
        )

    def judge_calm(self, audit, since, until):
        interval, late = self._options.interval, []
        for site, listed_at in self._list.listed.items():
            if site.logged and listed_at < since:
                times = [at for at in self._from(site, since) if at <= until]
                errors = [abs(b - a - interval) for a, b in pairwise(times)]
                self._errors += errors
                if (worst := max([longest_gap(times, since, until) - interval, *errors])) > ON_TIME:
                    late.append((site.name, until - interval, f"by {worst:.2f} s"))
        self._rules.judge("not on time four intervals after the last fault", late)

    def _from(self, site, since):
        times = self.starts[site.name]
        return times[bisect_left(times, since) :]

    def _bursts(self, since):
        for sites in self._list.shared:
            rate, at = peak(sorted(chain(*(self._from(site, since - RATE_WINDOW) for site in sites))))
            most = polite_rate(len(sites), self._options.interval)
            self._highest = max(self._highest, (rate, at, most))
            if rate > most:
                yield f"{sites[0].address} ({rate:g}/s)", at, f"{most:g} allowed"

    def _late_slots(self, since, until, hindered):
        """Nothing else may delay a site that has its own address: no hang, clock, notifier or web role."""
        interval, (first, second) = self._options.interval, self._chaos.cast.clocks
        one, other = (self._chaos.timeline.spans(on=[each.name], tail=SETTLING) for each in (first, second))
        for site in self._list.replaceable:
            for slot in slots(site, interval, max(since, self._list.listed[site] + 3 * interval), until):
                span = slot - self._options.timeout, slot + BETWEEN_FAULTS
                if not (hindered.touch(slot, span[1]) or (one.touch(*span) and other.touch(*span))):
                    self._rules.tally["slots between faults"] += 1
                    if not any(at <= span[1] for at in self._from(site, slot - LOG_ERROR)):
                        yield site.name, slot, ""

    def _silent(self, since, until):
        longest = LONGEST_SILENCE * self._options.interval
        for site, listed_at in self._list.listed.items():
            start = max(listed_at, self._rules.began, since - longest - 1)
            if site.logged and start < until:
                gap = longest_gap(self._from(site, start), start, until)
                self._longest_silence = max(self._longest_silence, gap)
                if gap > longest:
                    yield site.name, None, f"no check for {gap:.0f} s"

    def _still_checked(self, since):
        """A check that was claimed before may still arrive, if its worker or its lookup was held up."""
        timeline, clocks = self._chaos.timeline, [each.name for each in self._chaos.cast.clocks]
        held_up = timeline.without_redis(SETTLING) | timeline.spans(on=SHARED, tail=1)
        held_up |= timeline.spans(on=["DNS"], tail=self._options.timeout)  # a lookup ends at its next try
        held_up |= timeline.spans(on=clocks, tail=SETTLING + 3)  # one may have held the list's lock
        for site, removed_at in self._list.removed.items():
            last = self.starts[site.name][-1:]
            if last and last[0] > max(since, removed_at) and held_up.clear_time(removed_at, *last) > REMOVAL:
                yield site.name, last[0], f"{last[0] - removed_at:.1f} s later"

    def wait_for_start(self, name, since, seconds):
        """When the first check since then began, or None."""
        deadline = time.time() + seconds
        while time.time() < deadline and max(self.starts[name], default=0) < since:
            time.sleep(0.2)
            self.read_log()
        return next((at for at in self.starts[name] if at >= since), None)

    def report(self):
        (rate, at, most), errors = self._highest, self._errors or [float("nan")]
        print(f"longest time without a check: {self._longest_silence:.1f} s")
        print(f"highest rate at a shared address: {rate:g}/s at {at - self._rules.began:.0f} s, of {most:g}")
        print(
            f"in the calms, gaps were off by {statistics.median(errors) * 1000:.0f} ms (median),"
            f" {percentile(errors, 0.99) * 1000:.0f} ms (99%), {max(errors) * 1000:.0f} ms (worst)"
        )
