"""A monitor in, a result out."""

import asyncio
import logging
import time
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Self

from urlpulse.model.address import UNRESOLVED
from urlpulse.model.kinds import KINDS, WEB_SCHEMES, scheme_of
from urlpulse.model.monitor import Monitor
from urlpulse.model.result import DOWN, MAX_DETAIL, VERDICTS, Result
from urlpulse.probe.attempt import Attempt, BaseChecker, Shared
from urlpulse.probe.bursts import HeldBack, Paced
from urlpulse.probe.config import ProbeConfig
from urlpulse.probe.connect_errors import NoRoute
from urlpulse.probe.evidence import gather_evidence
from urlpulse.probe.failure import Failure, Throttled
from urlpulse.probe.http.proxy import Proxies
from urlpulse.probe.http.urls import same_origin
from urlpulse.probe.masking import Mask
from urlpulse.probe.tls.clock import by_fleet_time
from urlpulse.rules.certificates import first_due

log = logging.getLogger(__name__)

_MAX_FINAL_URL = 1024
_MAX_TITLE = 100


class Probe:
    def __init__(self, config: ProbeConfig | None = None) -> None:
        config = config or ProbeConfig()
        self._shared = Shared(config)
        self.stalls = self._shared.stalls
        self._proxies = Proxies(config.proxy_from_env)
        self._config, self._checkers = config, dict[str, BaseChecker]()
        self._checker("https")
        self._logged_faults: set[str] = set()
        self.clock_offset = 0.0  # how far this machine's clock is ahead of the fleet's, if that matters

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.stalls.close()
        self._shared.rules.close()
        for checker in self._checkers.values():
            await checker.close()
        await self._shared.resolver.close()

    async def check(self, monitor: Monitor, *, evidence: bool = False, paced: Paced | None = None) -> Result:
        """Cancelling it closes its sockets. A result that is not up always has evidence.

        It raises nothing but `HeldBack`, and that only if it is `paced`.
        """
        at = time.time()
        try:
            checker = self._checker(scheme_of(monitor.url))
            attempt = Attempt(self._shared, monitor, time.monotonic())
            attempt.paced = paced
            await attempt.run(None if monitor.every_address else checker)
            siblings: Sequence[Attempt] = ()
            if attempt.addresses:
                siblings = [attempt.at(address) for address in attempt.addresses]
                attempt = await _worst_of(siblings, checker, lookup=attempt)
            if offset := self.clock_offset:
                hops = attempt.every_hop
                attempt.failure = by_fleet_time(attempt.failure, hops, offset, verified=not monitor.insecure)
            return _result(at, attempt, siblings, evidence)
        except HeldBack:
            raise
        except Exception as error:
            return Result(monitor.shown_url, at, "local", self._own_fault(error), evidence={"hops": []})

    async def address_of(self, monitor: Monitor) -> str | None:
        """The address that a check would try first, if known in time. Contacts no site; never raises."""
        try:
            attempt = Attempt(self._shared, monitor, time.monotonic())
            url = attempt.hops[0].url
            if url.asks_our_resolver or (url.scheme in WEB_SCHEMES and self._proxies.choose(monitor, url)):
                return None
            async with asyncio.timeout(monitor.timeout):
                return attempt.permitted(await attempt.look_up(url.host))[0]
        except TimeoutError:
            return UNRESOLVED
        except Failure as failure:
            return UNRESOLVED if failure.reason == "resolver" else None
        except Exception as error:
            self._own_fault(error)
            return None

    async def resolver_reaches_internet(self) -> bool:
        return await self._shared.resolver.blame.control.reach_internet()

    def _checker(self, scheme: str) -> BaseChecker:
        """Loaded at its first check, since most lists need only one."""
        module = KINDS[scheme].module
        if module not in self._checkers:
            self._checkers[module] = import_module(module).Checker(self._config)
        return self._checkers[module]

    def _own_fault(self, error: Exception) -> str:
        # The error's own text is left out: it may quote a secret.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__} in {frame.name}, line {frame.lineno}"
        if fault not in self._logged_faults:
            self._logged_faults.add(fault)
            log.error("a check failed inside URLPulse: %s of %s", fault, frame.filename)
        return f"the check failed inside URLPulse ({fault})"


async def _worst_of(attempts: Sequence[Attempt], checker: BaseChecker, lookup: Attempt) -> Attempt:
    async with asyncio.TaskGroup() as group:
        for attempt in attempts:
            group.create_task(attempt.run(checker))
    # A worker without IPv6 still has something to say about the IPv4 addresses.
    routed = [attempt for attempt in attempts if not isinstance(attempt.failure, NoRoute)] or attempts
    worst = max(routed, key=_severity)
    worst.hops[0].timings = lookup.hops[0].timings | worst.hops[0].timings
    if worst.failure and len(attempts) > 1:
        failed = sum(1 for attempt in routed if attempt.failure)
        worst.preface = f"{failed} of {len(attempts)} addresses failed; at {worst.address}: "
    return worst


def _severity(attempt: Attempt) -> tuple[int, float]:
    if attempt.failure is None:
        return 0, attempt.latency
    return (2 if VERDICTS[attempt.failure.reason] == DOWN else 1), 0


def _first_address(attempts: Sequence[Attempt]) -> str | None:
    """With `every_address`, not the worst one's, which would change from check to check."""
    for attempt in attempts:
        for hop in attempt.every_hop:  # a step may go to another server first
            if same_origin(hop.url, attempt.origin) and hop.address and not hop.proxy:
                return hop.address
    return None


def _result(at: float, attempt: Attempt, siblings: Sequence[Attempt], evidence: bool) -> Result:
    url, last = attempt.monitor.shown_url, attempt.hops[-1]
    validities = [
        dates for each in siblings or (attempt,) for hop in each.every_hop for dates in hop.validities
    ]
    result = Result(
        url=url,
        at=at,
        reason="ok",
        http_status=last.status,
        latency_ms=attempt.latency * 1000,
        final_url=url,
        address=last.address,
        cert_expires_at=min(dates.ends for dates in validities) if validities else None,
        cert_due=first_due(validities) if validities else None,
        retry_after=attempt.failure.retry_after if isinstance(attempt.failure, Throttled) else None,
        slowed_by_us=attempt.slowed_by_us,
        http_version=last.http_version,
        tls_version=None if last.url.scheme == "http" else last.tls_version,  # that would be a proxy's
        first_address=_first_address(siblings or (attempt,)),
    )
    result.timings_ms = timings = dict[str, float]()
    landing = None
    for hop in attempt.every_hop:
        if hop.url.host != attempt.origin.host and (hop.address or hop.proxy):
            landing = hop
        for step, seconds in hop.timings.items():
            timings[step] = timings.get(step, 0) + seconds * 1000
    redirected = len(attempt.hops) > 1
    if not (attempt.failure or evidence or redirected or landing):
        return result
    mask = Mask(attempt.monitor)
    if landing:
        result.landing_host = mask(landing.url.host, MAX_DETAIL)
        result.landing_address = None if landing.proxy else landing.address
    if failed := attempt.last_step:
        result.final_url = mask(failed.request.shown_url, _MAX_FINAL_URL)
        attempt.preface += f"{mask(failed.title, _MAX_TITLE)}: "
    if redirected:
        result.final_url = mask(last.url.normal, _MAX_FINAL_URL)
    if attempt.failure:
        result.reason = attempt.failure.reason
        if last.url.host != attempt.hops[0].url.host and result.reason not in ("redirect", "url"):
            attempt.preface += f"after a redirect to {last.url.host}: "
        result.detail = mask(attempt.preface + attempt.failure.detail, MAX_DETAIL)
    if attempt.failure or evidence:
        result.evidence = gather_evidence(attempt, siblings, mask)
    return result
