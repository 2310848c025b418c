"""Where a monitor's checks go, for pacing them, and the rules of `--max-rate`."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple

from urlpulse.model.errors import BadInput
from urlpulse.model.monitor import Monitor
from urlpulse.model.text import printable
from urlpulse.model.url import is_address, split_url

Network = IPv4Network | IPv6Network

MAX_RULES = 1000

# For the store's scripts and for `check --list`. Late checks and rechecks get some room above the
# steady rate, so that over any 5 s an address gets at most twice that rate, or 10 checks a second.
CATCHING_UP = 1.3  # times an address's steady rate
LEAST_RATE, LEAST_BURST = 6.4, 5  # about as at an address whose bound is just 10
THROTTLED_CHECKS, LONGEST_EASE = 10, 30  # what a 429 costs its address: in checks, and at most in seconds

# Stands for every name that our resolver could not look up.
# Any of them may share a server, so they are paced together.
UNRESOLVED = "0.0.0.0"

_RULE = re.compile(r"(?:([^=\s]+)=)?([0-9]{1,6}(?:\.[0-9]{1,3})?)")


class Address(NamedTuple):
    name: str  # an IP address; or the host, if a rule names it or its address is not known
    max_rate: float = 0  # 0 for none

    @property
    def key(self) -> int:
        """It fits a Lua number. It covers the cap, so a monitor moves to a new record when that changes."""
        digest = hashlib.blake2b(f"{self.name} {float(self.max_rate)}".encode(), digest_size=6).digest()
        return int.from_bytes(digest) + 1


def parse_max_rate(text: str) -> tuple[str | Network | None, float]:
    """The host or range that a rule is for, or None for every address, and its checks a second."""
    found = _RULE.fullmatch(text)
    if found and float(found[2]) > 0:
        place, rate = found[1], float(found[2])
        if place is None:
            return None, rate
        with suppress(ValueError):
            return ip_network(place.strip("[]"), strict=False), rate
        if not re.search(r"[/:@?#]", place):
            with suppress(BadInput):
                return split_url(f"http://{place}").host.rstrip("."), rate
    raise BadInput(f"'{printable(text, 60)}' is not N, HOST=N or CIDR=N, where N is checks a second, above 0")


class MaxRates:
    """A host's rule wins, then the narrowest range's, then the one for all. Of two alike, the lower."""

    def __init__(self, rules: Iterable[str] = ()) -> None:
        self._rates: dict[str | Network | None, float] = {}
        for rule in rules:
            place, rate = parse_max_rate(rule)
            self._rates[place] = min(rate, self._rates.get(place, rate))
        networks = (place for place in self._rates if isinstance(place, Network))
        self._networks = sorted(networks, key=lambda network: -network.prefixlen)

    def address(self, monitor: Monitor, ip: str | None, host: str | None = None) -> Address:
        """`host` is the one that has this IP address, if that is not the monitor's own."""
        if ip and not self._rates:
            return Address(ip)
        try:
            host = (host or split_url(monitor.url).host).rstrip(".")
        except BadInput:  # a damaged record must not stop its worker
            host = monitor.id
        if host in self._rates or not ip:
            return Address(monitor.redact(host), self._rates.get(host) or self._rates.get(None, 0))
        if ip == UNRESOLVED:
            return Address(ip)
        parsed = ip_address(ip) if self._networks else None
        network = next((each for each in self._networks if parsed in each), None)
        return Address(ip, self._rates.get(network, 0))

    def still_give(self, monitor: Monitor, address: Address) -> bool:
        """Whether an address that earlier rules gave is the one that these give."""
        if not self._rates:
            return not address.max_rate
        return self.address(monitor, address.name if is_address(address.name) else None) == address
