"""Reading a reply's status and headers, as tolerantly as browsers and curl do."""

import asyncio
import re

from aiohttp.base_protocol import BaseProtocol
from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.http_parser import HttpResponseParser, RawResponseMessage

from urlpulse.probe.failure import Failure
from urlpulse.probe.tcp import Stream

MAX_HEAD = 300 * 1024  # as in curl; browsers allow 256 KiB
MAX_HEADERS = 5000

_BLANK_LINE = re.compile(rb"\n\r?\r?\n")
_START = re.compile(
    rb"[\r\n]*.{0,4}?(?=HTTP|ICY )", re.IGNORECASE | re.DOTALL
)  # browsers skip four stray bytes
_STATUS_LINE = re.compile(rb"(?:HTTP(?:/[0-9.]*)?|ICY)[ \t]+([1-9][0-9]{2})(?![0-9])", re.IGNORECASE)
_NAME = re.compile(rb"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


async def read_head(stream: Stream, *, may_be_cut: bool = False) -> tuple[RawResponseMessage, bytes]:
    """The final reply's head, past any such as 103, and the bytes that came after it.

    With `may_be_cut` a close ends the head, as it does for a browser on plain HTTP.
    """
    data, searched, allowance = b"", 0, MAX_HEAD
    while True:
        if not searched and not data.startswith(b"HTTP/"):
            data = _from_status_line(data)
        blank = _BLANK_LINE.search(data, max(searched - 3, 0))
        if (blank.end() if blank else len(data)) > allowance:
            raise Failure("protocol", f"the reply's headers are larger than {MAX_HEAD // 1024} KiB")
        if blank:
            message = parse_head(data[: blank.end()])
            data, searched, allowance = data[blank.end() :], 0, allowance - blank.end()
            if message.code >= 200 or message.code == 101:
                return message, data
            continue
        searched = len(data) if data[:4].upper() in (b"HTTP", b"ICY ") else 0
        try:
            more = await stream.receive()
        except OSError:
            when = "in the middle of the reply's headers" if data else "without a reply"
            raise Failure("protocol", f"the server reset the connection {when}") from None
        if more:
            data += more
        elif may_be_cut and searched and b"\n" in data:
            data, searched = data[: data.rindex(b"\n")] + b"\n\r\n", 0  # half a line could mislead
        elif searched:
            raise Failure("protocol", "the server closed the connection in the middle of the reply's headers")
        else:
            raise (
                _not_http()
                if data
                else Failure("protocol", "the server closed the connection without a reply")
            )


def parse_head(head: bytes) -> RawResponseMessage:
    """Ordinary heads pass aiohttp's strict C parser as they are; a sloppy one is tidied for it first."""
    try:
        if b" :" not in head:  # the parser would keep the space in the name, and hide the header
            return _parse(head)
    except (HttpProcessingError, ValueError):
        pass
    try:
        return _parse(_tidied(head))
    except (HttpProcessingError, ValueError):
        raise Failure("protocol", "the reply's headers cannot be read") from None


def _parse(head: bytes) -> RawResponseMessage:
    loop = asyncio.get_running_loop()
    parser = HttpResponseParser(
        BaseProtocol(loop),
        loop,
        MAX_HEAD,
        max_line_size=MAX_HEAD,
        max_field_size=MAX_HEAD,
        max_headers=MAX_HEADERS,
        response_with_body=False,
        auto_decompress=False,
    )
    messages, _, _ = parser.feed_data(head)
    if not messages or messages[0][0].code < 100:
        raise HttpProcessingError
    return messages[0][0]


def _from_status_line(data: bytes) -> bytes:
    if start := _START.match(data):
        return data[start.end() :]
    data = data.lstrip(b"\r\n")
    if len(data) >= 8:
        raise _not_http()
    return data


def _not_http() -> Failure:
    return Failure("protocol", "the server's reply is not HTTP; the port or the scheme may be wrong")


def _tidied(head: bytes) -> bytes:
    """The same head, well formed. Lines that mean nothing are dropped."""
    if b"\0" in head:
        raise Failure("protocol", "the reply's headers hold a NUL byte, which browsers refuse")
    first, *lines = re.sub(rb"\r?\n[ \t]+", b" ", head).split(b"\n")
    status = _STATUS_LINE.match(first)
    if not status:
        raise Failure("protocol", "the reply has no valid status line")
    kept = [b"HTTP/1.1 %b -" % status[1]]
    lengths: set[int] = set()
    codings: list[bytes] = []
    for line in lines:
        name, colon, value = line.replace(b"\r", b" ").partition(b":")
        name, value = name.strip().lower(), value.strip()
        if name == b"content-length":
            numbers = (re.fullmatch(rb"\s*\+?0*([0-9]{1,18})\s*", part) for part in value.split(b","))
            lengths.update(int(number[1]) for number in numbers if number)
        elif name == b"transfer-encoding":
            codings.append(value.lower())
        elif colon and _NAME.fullmatch(name) and name != b"sec-websocket-key1":
            kept.append(b"%b: %b" % (name, value))
    if any(b"chunked" in coding for coding in codings):
        kept.append(b"transfer-encoding: chunked")
    elif len(lengths) > 1:
        raise Failure("protocol", "the reply gives two different values for Content-Length")
    elif lengths:
        kept.append(b"content-length: %d" % lengths.pop())
    return b"\r\n".join(kept) + b"\r\n\r\n"
