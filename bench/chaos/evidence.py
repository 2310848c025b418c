"""What happened around a broken promise. A long round cannot be repeated exactly, so one must tell it all."""

import shutil
import tempfile
import time
from collections import defaultdict

from bench.chaos.lasting import Lasting
from bench.traffic import LOG_ERROR, RATE_WINDOW, slots

LOG_TAIL = 8_000_000  # bytes


class MachineStalls(Lasting):
    """When a thread that has nothing to do was kept waiting. The fleet will have been, too."""

    def __init__(self):
        self.found = []

    def _keep_up(self):
        before = time.time()
        while not self._ending.wait(0.02):
            if (now := time.time()) - before > 0.3:
                self.found.append((before, f"the machine stalled for {now - before:.2f} s"))
            before = now


class Evidence:
    def __init__(self, chaos):
        self._chaos, self._rules, self._interval = chaos, chaos.rules, chaos.options.interval
        self._sites = {site.name: site for site in chaos.web.sites}

    def explain(self):
        """The first breaches of each rule, while the store still has their results."""
        while self._rules.unexplained:
            rule, who, at = self._rules.unexplained.pop(0)
            since, until, name = at - 3 * self._interval, at + 2 * self._interval, who.partition(" ")[0]
            shared = [sites for sites in self._chaos.list.shared if sites[0].address == name]
            lines = [*self._faults(since), *(self._traffic(*shared, at) if shared else self._monitor(name))]
            site = self._sites.get(name)
            print(
                f"\n{rule}: {who}" + (f" at {site.address}, which answers in {site.delay} s" if site else "")
            )
            for moment, line in sorted(line for line in lines if since <= line[0] <= until):
                print(f"{moment - self._rules.began:8.2f} {line}")
            print()

    def keep_logs(self):
        chaos, folder = self._chaos, tempfile.mkdtemp(prefix="chaos-")
        for path in (chaos.web.access_log, *(service.log_path for service in chaos.fleet.services)):
            shutil.copy(path, folder)
        with open(f"{folder}/faults.log", "w") as faults:
            faults.writelines(f"{at:.3f} {line}\n" for at, line in sorted(self._faults(0)))
        for channel in chaos.alerts.channels:
            with open(f"{folder}/{channel.name}.log", "w") as heard:
                heard.writelines(f"{event}\n" for event in channel.events.values())
        print(f"\nThe logs are in {folder}. Second 0 is {self._rules.began:.3f}")

    def _faults(self, since):
        yield from self._chaos.stalls.found
        for strike in self._chaos.timeline.strikes:
            yield max(strike.began, since if strike.ended > since else 0), str(strike)
            if strike.ended - strike.began > 0.1:
                yield strike.ended, f"end of {strike}"

    def _monitor(self, name):
        """Its requests as nginx saw them, its results, and its alerts."""
        for r in self._requests({name} & self._sites.keys()):
            told = f"{r.method} {r.scheme} from {r.agent}, {self._delay(r):.2f} s after its slot"
            yield r.began, f"  {told}: {r.status} in {r.ended - r.began:.2f} s"
        for view in self._chaos.fleet.monitors([name]):
            yield from (
                (r.at, f"  result: {r.reason} in {r.latency_ms or 0:.0f} ms {r.detail}") for r in view.recent
            )
        for channel in self._chaos.alerts.channels:
            for event in channel.events.values():
                if event.name == name:
                    told = f"{event.type} {event.alert} {event.cause or ''}"
                    yield (
                        event.arrived,
                        f"  {channel.name} hears {told}, {event.arrived - event.at:.1f} s old",
                    )

    def _traffic(self, sites, began):
        """Each second's checks by worker, with the least, median and most seconds after their slots."""
        seconds = defaultdict(lambda: defaultdict(list))
        for r in self._requests({site.name for site in sites}):
            if r.scheme == self._sites[r.name].scheme and abs(r.began - began) < 2 * RATE_WINDOW:
                seconds[(r.began - began) // 1][r.agent].append(self._delay(r))
        for second, agents in seconds.items():
            yield began + second, "  " + "; ".join(_summary(*each) for each in sorted(agents.items()))

    def _requests(self, names):
        """From the end of the log, which in two hours is too long to read again and again."""
        web = self._chaos.web
        offset = max(web.access_log.stat().st_size - LOG_TAIL, 0)
        return [request for request, _ in web.requests_from(offset) if request.name in names] if names else []

    def _delay(self, request):
        until = request.began + LOG_ERROR
        return (
            request.began
            - slots(self._sites[request.name], self._interval, until - 2 * self._interval, until)[-1]
        )


def _summary(agent, delays):
    delays = sorted(delays)
    return f"{agent} {len(delays)} ({delays[0]:.2f}, {delays[len(delays) // 2]:.2f}, {delays[-1]:.2f})"
