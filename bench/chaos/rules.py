"""The rules that were judged, and who broke them."""

import threading
import time
from collections import Counter

SHOWN = 3


class Rules:
    """Times are printed as seconds since the first fault."""

    def __init__(self):
        self.began = time.time()
        self.broken = {}  # rule: {(who, when): None}, in the order of finding
        self.tally = Counter()  # what there was to judge: a rule that met nothing proves nothing
        self.unexplained = []  # (rule, who, when) of each rule's first breaches
        self._lock = threading.Lock()

    def judge(self, rule, breaches):
        """Each breach is who, when (None for now) and how. One that is new is printed at once."""
        breaches = list(breaches)
        with self._lock:
            known, new = self.broken.setdefault(rule, {}), []
            for who, at, how in breaches:
                if (who, at) not in known:
                    known[who, at] = None
                    at = at or time.time()
                    new.append(f"{who} at {at - self.began:.1f} s" + (f" ({how})" if how else ""))
                    self.unexplained += [(rule, who, at)] * (len(known) <= SHOWN)
        if new:
            more = f"; and {len(new) - SHOWN} more" if len(new) > SHOWN else ""
            self.say(f"BROKEN {rule}: {'; '.join(new[:SHOWN])}{more}")

    def say(self, text):
        print(f"{time.time() - self.began:6.0f} s  {text}")

    @property
    def count(self):
        return sum(map(bool, self.broken.copy().values()))

    def report(self):
        print(f"judged: {', '.join(f'{count:,} {what}' for what, count in sorted(self.tally.items()))}\n")
        for rule, breaches in sorted(self.broken.copy().items()):
            print(f"{rule}: {len(breaches)} {', '.join(who for who, _ in list(breaches)[:5])}".rstrip())
