"""Judging the last reply of a check, reading no more of it than that takes."""

import time
from contextlib import closing, suppress
from http import HTTPStatus

from urlpulse.model.monitor import Monitor
from urlpulse.model.rules import parse_statuses
from urlpulse.model.url import UrlParts
from urlpulse.probe.content import judge_content, needs_body
from urlpulse.probe.decoding import inflate, to_text
from urlpulse.probe.failure import BrokenRule, Failure
from urlpulse.probe.location import wire_url
from urlpulse.probe.reply import Reply
from urlpulse.probe.spool import Budget, Spool

_STEADY_AFTER = 1.0  # a body of no stated length that still flows after this long may never end
_CHALLENGE_HEADERS = {
    "cf-mitigated": "Cloudflare",
    "x-vercel-mitigated": "Vercel",
    "x-amzn-waf-action": "AWS WAF",
}
_PRIVATE_HEADER_WORDS = ("cookie", "auth", "token", "key", "secret", "session")


async def judge(monitor: Monitor, url: UrlParts, reply: Reply, budget: Budget) -> None:
    """Raises the first rule that fails."""
    try:
        _judge_head(monitor, url, reply)
        if needs_body(monitor):
            with closing(Spool(budget)) as spool:
                await _judge_body(monitor, reply, spool)
        else:
            await _skim_body(monitor, reply)
    except Failure as failure:
        if failure.rule:
            with suppress(Failure):
                reply.read_arrived()  # for the evidence
            _notice_challenge(reply)
        raise


def is_expected(monitor: Monitor, status: int) -> bool:
    return any(low <= status <= high for low, high in parse_statuses(monitor.expect_status))


def status_name(status: int) -> str:
    try:
        return f"{status} {HTTPStatus(status).phrase}"
    except ValueError:
        return str(status)


def _judge_head(monitor: Monitor, url: UrlParts, reply: Reply) -> None:
    if not is_expected(monitor, reply.status):
        raise Failure(
            "status",
            f"answered {status_name(reply.status)}, expected {monitor.expect_status}",
            BrokenRule("expect_status", monitor.expect_status, str(reply.status)),
        )
    if monitor.expect_url and not url.normal.startswith(prefix := wire_url(monitor.expect_url).normal):
        raise Failure(
            "url",
            f"ended at {url.normal.partition('?')[0]}, expected an address that starts with {prefix}",
            BrokenRule("expect_url", prefix, url.normal),
        )
    for written in monitor.expect_header:
        name, _, text = (part.strip() for part in written.partition(":"))
        if name not in reply.headers:
            rule = BrokenRule("expect_header", written, "no such header")
            raise Failure("content", f"the reply has no {name} header", rule)
        if text not in reply.header(name):
            private = any(word in name.lower() for word in _PRIVATE_HEADER_WORDS)
            rule = BrokenRule("expect_header", written, "another value" if private else reply.header(name))
            raise Failure("content", f"the reply's {name} header lacks the expected text", rule)


def _notice_challenge(reply: Reply) -> None:
    for header, vendor in _CHALLENGE_HEADERS.items():
        if reply.header(header).lower() in ("challenge", "captcha"):
            raise Failure(
                "challenge", f"{vendor} answered with a bot challenge; let this monitor through there"
            )


def _steady_from(reply: Reply) -> float:
    """From when the body may be judged without waiting for its end."""
    if reply.length is not None:
        return float("inf")
    if reply.header("Content-Type").lower().startswith("text/event-stream"):
        return 0  # long silences are normal there
    return time.monotonic() + _STEADY_AFTER


async def _skim_body(monitor: Monitor, reply: Reply) -> None:
    """No rule needs the body, but one that stalls or is cut short is a failure."""
    steady_from = _steady_from(reply)
    while not reply.complete and reply.received < monitor.max_body and time.monotonic() < steady_from:
        await reply.read()


async def _judge_body(monitor: Monitor, reply: Reply, spool: Spool) -> None:
    next_look = _steady_from(reply)
    while not reply.complete and reply.received <= monitor.max_body:
        spool.write(await reply.read())
        began = time.monotonic()
        if began >= next_look and not reply.complete:
            if _is_decided(monitor, reply, spool):
                return
            # Each look reads the body from its start, so looks get a small share of the time.
            spent = time.monotonic() - began
            next_look = began + (spent * 200 if reply.received > 16 * 1024 else 0)
    _is_decided(monitor, reply, spool)


def _is_decided(monitor: Monitor, reply: Reply, spool: Spool) -> bool:
    content, overflowed = inflate(spool.read(), reply.header("Content-Encoding"), monitor.max_body)
    text = to_text(content, reply.header("Content-Type"))
    undecided = judge_content(monitor, text, whole=reply.complete and not overflowed)
    if undecided and overflowed:
        detail = (
            f"{undecided.option} is undecided after {monitor.max_body:,} bytes of the body; raise max_body"
        )
        raise Failure("limit", detail, undecided)
    return undecided is None
