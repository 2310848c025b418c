"""A monitor in, a result out."""

import asyncio
import logging
import time
import traceback
from collections.abc import Sequence
from typing import Self

from urlpulse.model.monitor import Monitor
from urlpulse.model.result import DOWN, MAX_DETAIL, VERDICTS, Result
from urlpulse.probe.config import ProbeConfig
from urlpulse.probe.evidence import gather_evidence
from urlpulse.probe.masking import Mask
from urlpulse.probe.tcp import NoRoute
from urlpulse.probe.visit import Shared, Visit

log = logging.getLogger(__name__)

_MAX_FINAL_URL = 1024


class Probe:
    def __init__(self, config: ProbeConfig | None = None) -> None:
        self._shared = Shared(config or ProbeConfig())
        self._logged_faults: set[str] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._shared.close()

    async def check(self, monitor: Monitor, *, evidence: bool = False) -> Result:
        """Never raises; cancelling it closes its sockets. A result that is not up always has evidence."""
        at, began = time.time(), time.monotonic()
        try:
            visit = Visit(self._shared, monitor, began)
            await visit.run(only_resolve=monitor.every_address)
            siblings: Sequence[Visit] = ()
            if visit.addresses:
                siblings = [Visit(self._shared, monitor, began, address) for address in visit.addresses]
                visit = await _worst_of(siblings, lookup=visit)
            return _result(monitor, at, visit, siblings, evidence)
        except Exception as error:
            return Result(monitor.shown_url, at, "local", self._own_fault(error), evidence={"hops": []})

    def _own_fault(self, error: Exception) -> str:
        # The error's own text is left out: it may quote a secret.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__} in {frame.name}, line {frame.lineno}"
        if fault not in self._logged_faults:
            self._logged_faults.add(fault)
            log.error("a check failed inside URLPulse: %s of %s", fault, frame.filename)
        return f"the check failed inside URLPulse ({fault})"


async def _worst_of(visits: Sequence[Visit], lookup: Visit) -> Visit:
    async with asyncio.TaskGroup() as group:
        for visit in visits:
            group.create_task(visit.run())
    # A worker without IPv6 still has something to say about the IPv4 addresses.
    routed = [visit for visit in visits if not isinstance(visit.failure, NoRoute)] or visits
    worst = max(routed, key=_severity)
    worst.hops[0].timings = lookup.hops[0].timings | worst.hops[0].timings
    if worst.failure and len(visits) > 1:
        failed = sum(1 for visit in routed if visit.failure)
        worst.preface = f"{failed} of {len(visits)} addresses failed; at {worst.address}: "
    return worst


def _severity(visit: Visit) -> tuple[int, float]:
    if visit.failure is None:
        return 0, visit.latency
    return (2 if VERDICTS[visit.failure.reason] == DOWN else 1), 0


def _result(monitor: Monitor, at: float, visit: Visit, siblings: Sequence[Visit], evidence: bool) -> Result:
    url, last = monitor.shown_url, visit.hops[-1]
    expiries = [hop.expires_at for each in siblings or (visit,) for hop in each.hops if hop.expires_at]
    result = Result(
        url=url,
        at=at,
        reason="ok",
        http_status=last.status,
        latency_ms=visit.latency * 1000,
        final_url=url,
        address=last.address,
        cert_expires_at=min(expiries) if expiries else None,
    )
    redirected = len(visit.hops) > 1
    if not (visit.failure or evidence or redirected):
        return result
    mask = Mask(monitor)
    if redirected:
        result.final_url = mask(last.url.normal, _MAX_FINAL_URL)
    if visit.failure:
        result.reason = visit.failure.reason
        if (
            redirected
            and result.reason not in ("redirect", "url")
            and last.url.host != visit.hops[0].url.host
        ):
            visit.preface += f"after a redirect to {last.url.host}: "
        result.detail = mask(visit.preface + visit.failure.detail, MAX_DETAIL)
    if visit.failure or evidence:
        result.evidence = gather_evidence(monitor, visit, siblings, mask)
    return result
