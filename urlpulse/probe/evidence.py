"""A visit written out as JSON values, masked and bounded in size."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from urlpulse.model.monitor import Monitor
from urlpulse.model.result import MAX_DETAIL, MAX_EVIDENCE_BYTES
from urlpulse.probe import certificate
from urlpulse.probe.decoding import inflate, is_cheap_to_open, to_text
from urlpulse.probe.failure import Failure
from urlpulse.probe.masking import Mask
from urlpulse.probe.reply import Reply
from urlpulse.probe.trace import Hop
from urlpulse.probe.visit import Visit

_MAX_TEXT = 200
_MAX_URL = 300
# Those that tell which server or cache answered, and that hold no credentials.
_SHOWN_HEADERS = (
    "server",
    "content-type",
    "content-length",
    "content-encoding",
    "retry-after",
    "via",
    "age",
    "x-cache",
    "cf-ray",
    "cf-mitigated",
    "x-request-id",
)
_MARKUP = re.compile(r"<(script|style)\b.*?(?:</\1>|$)|<[^<>]*(?:>|$)", re.IGNORECASE | re.DOTALL)


def gather_evidence(monitor: Monitor, visit: Visit, siblings: Sequence[Visit], mask: Mask) -> dict[str, Any]:
    """`siblings` are the visits to each address of an `every_address` monitor."""
    hops = [_hop(hop, mask) for hop in visit.hops]
    hops[0]["url"] = mask(monitor.shown_url, _MAX_URL)
    if visit.failed_step:
        hops[-1]["failed_step"] = visit.failed_step
    evidence: dict[str, Any] = {"hops": hops}
    if visit.failure and visit.failure.rule:
        evidence["rule"] = {key: mask(text, _MAX_TEXT) for key, text in visit.failure.rule._asdict().items()}
    last = visit.hops[-1]
    outcomes = [(str(other.address), other.failure) for other in siblings] or [
        (address, failure) for address, failure in last.failures if failure is not visit.failure
    ]
    if outcomes:
        evidence["addresses"] = [_outcome(address, failure, mask) for address, failure in outcomes]
    if reply := last.reply:
        shown = (name for name in _SHOWN_HEADERS if name in reply.headers)
        evidence["headers"] = {name: mask(reply.header(name), 100) for name in shown}
        evidence["body_bytes"] = reply.received
        # A page can echo a secret in more forms than can be masked, so such a monitor gets no excerpt.
        if visit.failure and not mask.has_secrets and (excerpt := _excerpt(reply)):
            evidence["excerpt"] = mask(excerpt, _MAX_TEXT)
    return _bounded(evidence)


def _hop(hop: Hop, mask: Mask) -> dict[str, Any]:
    shown: dict[str, Any] = {
        "url": mask(hop.url.normal, _MAX_URL),
        "method": hop.method,
        "address": hop.address,
        "status": hop.status,
        "proxy": hop.proxy and hop.proxy.authority,
        "timings_ms": {step: round(seconds * 1000, 1) for step, seconds in hop.timings.items()},
        "tls_version": hop.tls_version,
    }
    if hop.certificate:
        facts = certificate.describe(hop.certificate)
        facts["names"] = [mask(name, 80) for name in facts["names"]]
        shown["certificate"] = facts | {role: mask(facts[role], 100) for role in ("subject", "issuer")}
    return {key: value for key, value in shown.items() if value is not None}


def _outcome(address: str, failure: Failure | None, mask: Mask) -> dict[str, str]:
    if failure is None:
        return {"address": address, "reason": "ok", "detail": ""}
    return {"address": address, "reason": failure.reason, "detail": mask(failure.detail, MAX_DETAIL)}


def _excerpt(reply: Reply) -> str:
    coding = reply.header("Content-Encoding")
    if not is_cheap_to_open(reply.opening, coding):
        return ""
    with suppress(Failure):
        content, _ = inflate(reply.opening, coding, 8192)
        text = to_text(content, reply.header("Content-Type"))
        if "\0" not in text:
            return " ".join((_MARKUP.sub(" ", text) if text.lstrip().startswith("<") else text).split())
    return ""


def _bounded(evidence: dict[str, Any]) -> dict[str, Any]:
    """Gives up the least useful parts first. Measured with ASCII escapes, the longest way to write it."""
    hops = evidence["hops"]
    while len(json.dumps(evidence)) > MAX_EVIDENCE_BYTES:
        if earlier := [hop for hop in hops[:-1] if "certificate" in hop]:
            for hop in earlier:
                del hop["certificate"]
        elif len(hops) > 2:
            del hops[len(hops) // 2]
            evidence["hops_omitted"] = evidence.get("hops_omitted", 0) + 1
        elif addresses := evidence.get("addresses"):
            addresses.remove(max(reversed(addresses), key=lambda outcome: outcome["reason"] == "ok"))
        elif spare := [key for key in ("headers", "excerpt", "rule") if key in evidence]:
            del evidence[spare[0]]
        elif not hops[-1].pop("certificate", None):
            del hops[0]
    return evidence
