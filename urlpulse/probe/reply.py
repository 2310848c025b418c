"""A reply whose head has been read, and whose body comes piece by piece."""

from typing import Any, cast

from aiohttp.http_exceptions import HttpProcessingError
from aiohttp.http_parser import HeadersParser, HttpPayloadParser, PayloadState, RawResponseMessage

from urlpulse.probe.failure import Failure
from urlpulse.probe.head import MAX_HEAD, MAX_HEADERS
from urlpulse.probe.tcp import Stream

_OPENING_SIZE = 2048
_MAX_CHUNK_LINE = 16 * 1024


class Reply:
    judged_since: float | None = None  # from then on the check waited for us, not for the site

    def __init__(self, stream: Stream, method: str, head: RawResponseMessage, rest: bytes) -> None:
        self.status = head.code
        self.headers = head.headers
        self.length: int | None = None  # as promised
        self.received = 0
        self.opening = b""  # of the body, for the evidence
        self._stream = stream
        self._unread = rest
        self._chunks: _Chunks | None = None
        if method == "HEAD" or self.status in (101, 204, 205, 304):
            self.length = 0
        elif "chunked" in self.header("Transfer-Encoding").lower():
            self._chunks = _Chunks()
        elif (length := self.headers.get("Content-Length", "")).isdecimal():
            self.length = int(length[-20:])  # the parser has made sure that only zeros come before
        self.complete = self.length == 0

    def header(self, name: str) -> str:
        return ", ".join(self.headers.getall(name, ()))

    async def read(self) -> bytes:
        """More of the body, perhaps none, still compressed. Call it until `complete`."""
        if self._unread:
            return self.read_arrived()
        try:
            self._unread = await self._stream.receive()
        except OSError:
            raise self._cut_short("reset") from None
        if self._unread:
            return self.read_arrived()
        if self.length is not None or self._chunks:
            raise self._cut_short("closed")
        self.complete = True
        return b""

    def read_arrived(self) -> bytes:
        """What `read` can give without waiting."""
        data, self._unread = self._unread, b""
        if self._chunks:
            data = self._chunks.decode(data)
            self.complete = self._chunks.complete
        elif self.length is not None:
            data = data[: self.length - self.received]
            self.complete = self.received + len(data) == self.length
        if self.received < _OPENING_SIZE:
            self.opening += data[: _OPENING_SIZE - self.received]
        self.received += len(data)
        return data

    def _cut_short(self, how: str) -> Failure:
        return Failure("protocol", f"the server {how} the connection before the end of the body")


class _Chunks(HeadersParser):
    """aiohttp's lax reader of chunks. This object also takes its output, and ignores its trailers."""

    def __init__(self) -> None:
        self.complete = False
        self._pieces: list[bytes] = []
        self._since_content = 0
        self._parser = HttpPayloadParser(
            cast(Any, self),
            chunked=True,
            lax=True,
            headers_parser=self,
            max_line_size=_MAX_CHUNK_LINE,
            max_field_size=_MAX_CHUNK_LINE,
            max_trailers=MAX_HEADERS,
        )

    def decode(self, data: bytes) -> bytes:
        try:
            state, _ = self._parser.feed_data(data, b"\n")
        except HttpProcessingError:
            raise Failure("protocol", "the body's chunked encoding is broken") from None
        self.complete = state == PayloadState.PAYLOAD_COMPLETE
        pieces, self._pieces = self._pieces, []
        self._since_content = 0 if pieces else self._since_content + len(data)
        if self._since_content > MAX_HEAD:
            raise Failure("protocol", f"the body's trailers are larger than {MAX_HEAD // 1024} KiB")
        return b"".join(pieces)

    def feed_data(self, data: bytes, _size: int) -> None:
        self._pieces.append(data)

    def parse_headers(self, lines: list[bytes]) -> Any:
        return None, None

    def _ignore(self, *_: object) -> None:
        pass

    begin_http_chunk_receiving = end_http_chunk_receiving = feed_eof = set_exception = _ignore
