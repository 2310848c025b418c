"""How a check ends when it is not up."""

from typing import NamedTuple


class BrokenRule(NamedTuple):
    option: str
    expected: str
    found: str


class Failure(Exception):
    """`reason` is a key of `VERDICTS`. The text is masked when the result is made."""

    def __init__(self, reason: str, detail: str, rule: BrokenRule | None = None) -> None:
        self.reason = reason
        self.detail = detail
        self.rule = rule


class MaybeOtherProtocol(Failure):
    """A TLS server gave no reply, and had not agreed to HTTP/1.1 in the handshake."""


class WrongDates(Failure):
    """A certificate has expired, or is not valid yet."""


def only_http2() -> Failure:
    return Failure("unsupported", "the server speaks only HTTP/2, and checks are made over HTTP/1.1")


class Throttled(Failure):
    def __init__(self, detail: str, retry_after: float | None) -> None:
        super().__init__("throttled", detail)
        self.retry_after = retry_after


def stalled() -> Failure:
    return Failure("local", "this process stalled during the check; it may be short of CPU")
