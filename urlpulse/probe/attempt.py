"""What checks of every kind have in common: the deadline, names, the deny list and TLS contexts."""

import asyncio
import math
import ssl
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from socket import socket

from urlpulse.model.kinds import WEB_SCHEMES
from urlpulse.model.monitor import Monitor
from urlpulse.model.times import exact_duration
from urlpulse.model.url import is_address, split_url
from urlpulse.probe.answer import Rules
from urlpulse.probe.bursts import HELD_UP, MOST_LOST, BurstGuard, HeldBack, Paced
from urlpulse.probe.config import ProbeConfig
from urlpulse.probe.connect_errors import endpoint
from urlpulse.probe.dial import dial
from urlpulse.probe.failure import BrokenRule, Failure, stalled
from urlpulse.probe.names.blame import PROMPT, slow_resolver
from urlpulse.probe.names.resolver import Resolved, Resolver, patience
from urlpulse.probe.policy import AddressPolicy, is_public
from urlpulse.probe.stalls import EDGE_TURNS, StallMeter
from urlpulse.probe.tls.contexts import Contexts
from urlpulse.probe.trace import Hop, Step

MAX_EXTENSION = 3.0  # of a timeout; within the margin of a lease

_SHORTEST_EXTENSION = 0.005
_LONGEST_PAUSE = 1.0


class BaseChecker:
    """Each module in `KINDS` has a subclass named `Checker`. A probe makes one of each."""

    def __init__(self, config: ProbeConfig) -> None:
        self.config = config

    async def check(self, attempt: "Attempt") -> None:
        """Returns if the monitor is up, and raises a `Failure` if not. It is cancelled at the timeout."""
        raise NotImplementedError

    async def close(self) -> None:
        pass


class Shared:
    def __init__(self, config: ProbeConfig) -> None:
        self.resolver = Resolver(config.dns_servers)
        self.policy = AddressPolicy(config.deny, config.allow)
        self.contexts, self.contexts_without_http = Contexts(), Contexts()
        self.stalls = StallMeter()
        self.bursts = BurstGuard()
        self.rules = Rules()


class Attempt:
    """One check; with `every_address`, the part of it that goes to one address."""

    failure: Failure | None = None
    failed_step: str | None = None
    latency = 0.0
    slowed_by_us: bool | None = None
    steps: Sequence[Step] = ()
    paced: Paced | None = None
    preface = ""  # says where the failure happened, when the URL does not
    _at_other = 0.0  # spent waiting for another server than the site's
    _waits_for_other = False
    _other_is_slow: Failure | None = None

    def __init__(self, shared: Shared, monitor: Monitor, began: float, address: str | None = None) -> None:
        """`address` stands in for the name of the monitor's own origin."""
        url = self.origin = split_url(monitor.url)
        self.monitor = monitor
        self.hops = [Hop(url, monitor.method if url.scheme in WEB_SCHEMES else None)]
        self.address = address or monitor.resolve
        self.addresses: Sequence[str] = ()  # of the monitor's own origin, once they are known
        self._shared, self.rules = shared, shared.rules
        self._began = began
        self._own_time = 0.0  # no part of the site's latency, such as the loading of certificates
        self._deadline = began + monitor.timeout
        self._lookups: list[Resolved] = []
        self._races = False  # the hop has further addresses to try
        self._timer: asyncio.Handle | None = None
        self._overdue: Failure | None = None  # why the time ran out

    async def run(self, checker: BaseChecker | None) -> None:
        """Leaves its outcome in `failure`. With no checker, it only finds `addresses`."""
        monitor, stalls = self.monitor, self._shared.stalls
        limit = min(monitor.warn_latency or monitor.max_latency or monitor.timeout, monitor.timeout)
        stalls.begin(limit)
        try:
            await self._run_until_deadline(checker)
            last = self.hops[-1]
            ended = (last.reply and last.reply.judged_since) or time.monotonic()
            last.end(ended)
            self.latency = ended - self._began - self._own_time
            if monitor.max_latency and self.latency > monitor.max_latency and not self.failure and checker:
                lost = stalls.lost(self.every_hop, self._began, ended)
                self.failure = await self._too_slow(monitor.max_latency, self.latency, lost)
            if monitor.warn_latency and self.latency > monitor.warn_latency and not self.failure and checker:
                lost = stalls.lost(self.every_hop, self._began, ended)
                blamed = await self._too_slow(monitor.warn_latency, self.latency, lost)
                self.slowed_by_us = blamed.reason != "slow"
        finally:
            stalls.end(limit)

    def begin_request(self, request: Monitor) -> None:
        """Of several: `hops` are those of the one under way."""
        self.hops = [Hop(split_url(request.url), request.method)]
        self._request_began = time.monotonic(), self._own_time

    async def end_step(self, max_latency: float | None) -> None:
        last, now, (began, own_time) = self.hops[-1], time.monotonic(), self._request_began
        last.end(now)
        self.discount(now - ((last.reply and last.reply.judged_since) or now))
        latency = now - began - (self._own_time - own_time)
        if max_latency and latency > max_latency:
            raise await self._too_slow(max_latency, latency, self._shared.stalls.lost(self.hops, began, now))

    @property
    def last_step(self) -> Step | None:
        """The step in which the check ended, if it did not get to the monitor's own request."""
        return self.steps[-1] if self.steps and self.steps[-1].hops is self.hops else None

    @property
    def every_hop(self) -> Sequence[Hop]:
        if not self.steps:
            return self.hops
        return [hop for step in self.steps if step.hops is not self.hops for hop in step.hops] + self.hops

    def at(self, address: str) -> "Attempt":
        """The part of an `every_address` check that goes to one of its `addresses`."""
        attempt = Attempt(self._shared, self.monitor, self._began, address)
        attempt._lookups = list(self._lookups)
        return attempt

    def aside(self, monitor: Monitor) -> "Attempt":
        """A request to another server that this check needs, under the same deny list."""
        return Attempt(self._shared, monitor, time.monotonic())

    @contextmanager
    def waiting_for_other(self, too_slow: Failure) -> Iterator[None]:
        """The site gets this time back. If that is too much, a check that runs out ends in `too_slow`."""
        began, self._other_is_slow, self._waits_for_other = time.monotonic(), too_slow, True
        try:
            yield
        finally:
            took, self._waits_for_other = time.monotonic() - began, False
            self._at_other += took
            self.discount(took)
            self._deadline += took

    @property
    def time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    @property
    def ends_within(self) -> float:
        """Surely, with all the time that it may be given back."""
        return self.time_left + 2 * MAX_EXTENSION

    @property
    def pause(self) -> float:
        """How long to wait for the answer to a packet before sending another."""
        return min(self.time_left / 4, _LONGEST_PAUSE)

    def timeout(self, what: str) -> Failure:
        return Failure("timeout", f"{what} within {exact_duration(self.monitor.timeout)}")

    def discount(self, seconds: float) -> None:
        """Leave this much out of the latency."""
        self._own_time += seconds

    def tls_context(self, host: str, *, identify: bool, http: bool = True) -> ssl.SSLContext:
        began = time.monotonic()
        contexts = self._shared.contexts if http else self._shared.contexts_without_http
        context = contexts.get(self.monitor, host, identify=identify)
        if not http:  # a server of another protocol may refuse a client that offers only HTTP
            context.set_alpn_protocols([])
        self.discount(time.monotonic() - began)
        return context

    async def ask_our_resolver(
        self, ask: Callable[[], Awaitable[list[str] | int]], name: str, wanted: str
    ) -> list[str]:
        """The records that `ask` gives. An error of c-ares is blamed as a lookup's would be."""
        hop, blame = self.hops[-1], self._shared.resolver.blame
        hop.begin("dns")
        timer = asyncio.get_running_loop().call_later(patience(self._deadline), blame.note_silence, name)
        try:
            records = await blame.answer_of(ask, name, wanted)
        finally:
            timer.cancel()
        self._lookups.append(Resolved(name, (), hop.step_began, time.monotonic() - hop.step_began))
        return records

    async def connect(self, *, own_origin: bool = True) -> socket:
        """To the last hop's host, or to its proxy."""
        hop, earlier = self.hops[-1], len(self._lookups)
        host, permitted = (
            (hop.proxy or hop.url).host,
            self.permitted if hop.proxy else self.permitted_for_site,
        )
        found = await self.look_up(host, own_origin=own_origin)
        try:
            return await dial(hop, permitted(found))
        except Failure as failure:
            may_have_more = len(self._lookups) > earlier and not self.monitor.ip_version
            if not (failure.reason in ("connect", "denied") and may_have_more):
                raise
            if not (more := await self._shared.resolver.left_out(host, self._deadline)):
                raise
        return await dial(hop, permitted([*more, *found]))

    async def look_up(self, host: str, *, own_origin: bool = True) -> Sequence[str]:
        """Pass the addresses through `permitted` before connecting to any."""
        version, pinned = self.monitor.ip_version, self.address if own_origin else None
        if not pinned and not is_address(host):
            self.hops[-1].begin("dns")
            every = self.monitor.every_address and own_origin
            lookup = await self._shared.resolver.look_up(host, version, self._deadline, every)
            self._lookups.append(lookup)
            self._keep_pace(lookup.addresses[0], lookup.took)
            return lookup.addresses
        address = pinned or host.rstrip(".")
        if version and version != (6 if ":" in address else 4):
            raise Failure("connect", f"{address} is not an IPv{version} address")
        self._keep_pace(address, 0)
        return (address,)

    def begin_sending(self) -> None:
        """This process may have been held up since the lookup."""
        if paced := self.paced:
            if self._is_held_up(paced) and (address := self.hops[-1].address):
                self._keep_pace(address, 0)
            paced.claimed_at = math.inf

    def _is_held_up(self, paced: Paced) -> bool:
        now, since = time.monotonic(), paced.claimed_at
        return now - since > MOST_LOST and self._shared.stalls.lost(self.every_hop, since, now) > MOST_LOST

    def _keep_pace(self, address: str, waited: float) -> None:
        if not (paced := self.paced):
            return
        hops = self.every_hop
        hop, has_sent = hops[-1], len(hops) > 1
        if landing_host := hop.url.host if hop.url.host != self.origin.host else None:
            was_known = paced.knew_landing or address == hops[0].address
        else:
            was_known = paced.knew_address or has_sent
        if was_known and waited < HELD_UP + paced.usual_latency and not self._is_held_up(paced):
            return
        may_start_again = paced.is_repeatable or not has_sent
        if may_start_again and not hop.proxy and not self._shared.bursts.excuses(paced, address, waited):
            raise HeldBack(address, landing_host)

    def permitted(self, addresses: Sequence[str]) -> Sequence[str]:
        denying_range = self._shared.policy.denying_range
        permitted = [address for address in addresses if not denying_range(address)]
        if not permitted:
            first = addresses[0]
            raise Failure("denied", f"{first} is in the denied range {denying_range(first)}; see --allow")
        self._races = len(permitted) > 1
        return permitted

    def permitted_for_site(self, addresses: Sequence[str]) -> Sequence[str]:
        """Also keeps a public site from redirecting the check into our own network."""
        addresses = self.permitted(addresses)
        if len(self.hops) == 1 or not _is_outside(self.hops[0]):
            return addresses
        if outside := [each for each in addresses if is_public(each) or self._shared.policy.allows(each)]:
            return self.permitted(outside)
        host = self.hops[-1].url.host
        if is_address(host) or host.rstrip(".").rpartition(".")[2] == "localhost":
            raise Failure("redirect", f"redirects to {host}, which its visitors cannot reach; see --allow")
        # Visitors' resolvers may give another address than ours.
        raise Failure(
            "denied", f"a public site may not lead to the inner address {addresses[0]}; see --allow"
        )

    async def _run_until_deadline(self, checker: BaseChecker | None) -> None:
        timeout = asyncio.timeout(None)
        try:
            async with timeout:
                left = self._deadline - time.monotonic()
                self._timer = asyncio.get_running_loop().call_later(left, self._on_deadline, timeout)
                if checker:
                    await checker.check(self)
                else:
                    self.addresses = await self.look_up(self.hops[0].url.host)
        except Failure as failure:
            self._fail(failure)
        except TimeoutError:
            if not (self._overdue and timeout.expired()):
                raise
            self._fail(self._overdue)
        finally:
            if self._timer:
                self._timer.cancel()
                self._timer = None

    def _on_deadline(self, timeout: asyncio.Timeout, turns: int = EDGE_TURNS) -> None:
        """The site gets back the time that we lost, so that a timeout is still its own."""
        loop, hop, now = asyncio.get_running_loop(), self.hops[-1], time.monotonic()
        if turns:  # for an answer that has come while the loop was busy
            self._timer = loop.call_soon(self._on_deadline, timeout, turns - 1)
            return
        only_waits = hop.step in ("first_byte", "answer") or (hop.step == "connect" and not self._races)
        in_loop = self._shared.stalls.lost(self.every_hop, self._began, now, only_waits=only_waits)
        in_resolver = self._lost_in_resolver()
        left = self._deadline + in_loop + in_resolver - now
        if in_loop + in_resolver + self._at_other > min(self.monitor.timeout, MAX_EXTENSION):
            ours = stalled() if in_loop >= in_resolver else slow_resolver()
            self._overdue = self._other_is_slow if self._at_other > in_loop + in_resolver else ours
        elif left > _SHORTEST_EXTENSION:
            self._timer = loop.call_later(left, self._on_deadline, timeout)
            return
        else:
            # Decided now: before the check is cancelled, it may get to a step that has had no time.
            self._overdue = self._other_is_slow if self._waits_for_other else self._timed_out(hop)
        timeout.reschedule(0)

    def _lost_in_resolver(self) -> float:
        return sum(map(self._resolvers_share, self._lookups_less_stalls()))

    def _resolvers_share(self, lookup: Resolved) -> float:
        """How much of a lookup's time may be our resolver's doing. All of it, until that is measured."""
        if lookup.took < PROMPT:
            return 0
        usual = self._shared.resolver.blame.usual_time(lookup.host, lookup.began)
        return lookup.took if lookup.search_failed or usual is None else min(usual, lookup.took)

    def _lookups_less_stalls(self) -> list[Resolved]:
        lost_in = self._shared.stalls.lost_in
        return [
            each._replace(took=each.took - lost_in(each.began, each.began + each.took))
            for each in self._lookups
        ]

    async def _too_slow(self, limit: float, latency: float, lost: float) -> Failure:
        excess = latency - limit - lost
        if excess <= 0:
            return stalled()
        if excess <= self._lost_in_resolver():
            with suppress(TimeoutError):
                async with asyncio.timeout(
                    self._deadline - self._at_other + MAX_EXTENSION - time.monotonic()
                ):
                    for lookup in self._lookups_less_stalls():
                        if self._resolvers_share(lookup) and not lookup.search_failed:
                            await self._shared.resolver.blame.control.run(lookup.host, lookup.began)
        return slow_resolver() if excess <= self._lost_in_resolver() else _slow(limit, latency)

    def _fail(self, failure: Failure) -> None:
        # Without its traceback, the failure does not keep this attempt and its body alive in a cycle.
        self.failure = failure.with_traceback(None)
        failure.__context__ = None
        hop = self.hops[-1]
        if hop.proxy and hop.reaching_proxy and failure.reason not in ("local", "denied", "resolver"):
            detail = f"the proxy {hop.proxy.authority} is not usable: {failure.detail}"
            self.failure = Failure("proxy", detail)
        judged = failure.reason in ("status", "redirect", "challenge", "limit", "throttled", "denied")
        if not (failure.rule or judged):
            self.failed_step = hop.step

    def _timed_out(self, hop: Hop) -> Failure:
        within = f"within {exact_duration(self.monitor.timeout)}"
        peer = hop.proxy or hop.url
        if hop.reply and hop.reply.judged_since:
            return Failure("limit", f"the body arrived, but the rules could not be applied to it {within}")
        if hop.overdue:
            return hop.overdue
        if hop.step == "dns":
            # After slow redirects, a lookup may have had no fair chance.
            if time.monotonic() - hop.step_began >= self.monitor.timeout / 2:
                return self._shared.resolver.blame.failure(peer.host, hop.step_began)
            return Failure("timeout", f"the {'steps' if self.steps else 'redirects'} did not end {within}")
        if hop.step == "connect":
            if hop.proxy and not hop.reaching_proxy:
                return Failure("timeout", f"the proxy did not reach the site {within}")
            return Failure("timeout", f"{endpoint(hop.address, peer.port)} accepted no connection {within}")
        if hop.step == "tls":
            return Failure("timeout", f"connected, but the TLS handshake did not finish {within}")
        if hop.step == "body":
            return Failure("timeout", f"answered {hop.status}, but the body did not finish {within}")
        return Failure("timeout", f"connected, but no reply came {within}")


def _is_outside(hop: Hop) -> bool:
    """Where a proxy found a name is not known, so that counts as outside."""
    address = (is_address(hop.url.host) and hop.url.host.rstrip(".")) if hop.proxy else hop.address
    return not address or is_public(address)


def _slow(limit: float, latency: float) -> Failure:
    rule = BrokenRule("max_latency", exact_duration(limit), f"{latency * 1000:,.0f}ms")
    return Failure("slow", f"answered correctly, but took longer than {rule.expected}", rule)
