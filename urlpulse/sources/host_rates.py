"""Warning of a list that puts many checks a second on one host."""

import heapq
import math
import re
from operator import itemgetter

from urlpulse.lists.entries import Notes
from urlpulse.lists.limits import MAX_NOTES
from urlpulse.model.monitor import Monitor
from urlpulse.model.option_values import Options
from urlpulse.model.text import counted
from urlpulse.model.url import mask_url, split_url

HIGH_RATE = 20  # checks a second
MOST_COUNTED = 40_000  # hosts
MOST_NAMED = 5

_USUAL_INTERVAL = Monitor("", "").interval
# Most hosts are written in their normal form, and splitting a million URLs takes seconds.
_PLAIN_HOST = re.compile(r"https?://([a-z0-9.-]+)(?::[0-9]+)?(?:/|$)")


class HostRates:
    """When there are too many hosts the lighter half is forgotten, so a rate may be low but never high."""

    def __init__(self) -> None:
        self._rates: dict[str, float] = {}
        self._busy: dict[str, str] = {}  # and how each may be shown

    def count(self, options: Options) -> None:
        if options.get("paused"):
            return
        if len(self._rates) >= MOST_COUNTED:
            self._rates = dict(heapq.nlargest(MOST_COUNTED // 2, self._rates.items(), key=itemgetter(1)))
        plain = _PLAIN_HOST.match(options["url"])
        host = plain[1] if plain else split_url(options["url"]).host
        rate = self._rates[host] = self._rates.get(host, 0) + 1 / options.get("interval", _USUAL_INTERVAL)
        if rate > HIGH_RATE and host not in self._busy:
            self._busy[host] = _shown(host, options)

    def warn(self, notes: Notes) -> None:
        """Before the other warnings, of which only the first are shown."""
        rates = {host: round(rate, 6) for host, rate in self._rates.items()}
        busy = sorted((host for host in rates if rates[host] > HIGH_RATE), key=lambda host: -rates[host])
        first = Notes()
        for host in busy[:MOST_NAMED]:
            first.warn(
                "load",
                f"this list puts {math.ceil(rates[host]):,} checks a second on {self._busy[host]};"
                " if that is too many, lengthen the interval, or run the service with --max-rate",
            )
        if others := busy[MOST_NAMED:]:
            first.warn("load", f"and over {HIGH_RATE} a second on {counted(len(others), 'more host')}")
        notes.warnings = (first.warnings + notes.warnings)[:MAX_NOTES]
        notes.warnings_count += first.warnings_count


def _shown(host: str, options: Options) -> str:
    """A host that a variable filled in is a secret."""
    template = options.get("url_template")
    return f"the host of {mask_url(template)}" if template and host not in template.lower() else host
