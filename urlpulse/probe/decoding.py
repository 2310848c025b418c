"""From a body's bytes to its text.

A body is inflated in one go, never while it arrives: one decoder can hold 16 MiB, too much to keep for
every check in flight.
"""

import codecs
import encodings
import re
import sys
import zlib
from collections.abc import Callable
from encodings.aliases import aliases

from urlpulse.probe.failure import Failure

_MAX_CODINGS = 4
_MAX_PARTS = 256  # gzip members or Zstandard frames, one after the other
_ZSTD_FRAME = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_SNIFFED = 8192
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_IN_HEADER = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
_IN_MARKUP = re.compile(
    rb"""<(?:meta\s[^<>]{0,200}?charset|\?xml\s[^<>]{0,200}?encoding)\s*=\s*["']?([\w.:-]{1,40})""",
    re.IGNORECASE,
)
_KNOWN_CODECS = {*aliases.values(), "koi8_u", "cp874", "iso8859_1"}
# Python has other codecs, such as punycode, that no page is written in and that a site could stall us with.
_WEB_CODEC = re.compile(
    r"utf-(8|16.*|32.*)|cp\d+|iso8859-\d+|iso2022_jp|koi8-.|mac-.+|euc_jp|gb18030|big5hkscs"
)
# Browsers read these labels as the wider sets that servers really send under them.
_LABELS = {
    **dict.fromkeys(("ascii", "iso8859-1"), "cp1252"),
    **dict.fromkeys(("gb2312", "gbk"), "gb18030"),
    **dict.fromkeys(("shift_jis", "windows-31j", "sjis"), "cp932"),
    **dict.fromkeys(("tis-620", "iso8859-11", "windows-874"), "cp874"),
    **dict.fromkeys(("euc_kr", "windows-949"), "cp949"),
    "big5": "big5hkscs",
    "iso8859-9": "cp1254",
    "iso-8859-8-i": "iso8859-8",
}


def inflate(data: bytes, content_encoding: str, limit: int) -> tuple[bytes, bool]:
    """At most `limit` bytes of the content, and whether there were more. `data` may be cut short."""
    codings = [coding for coding in re.findall(r"[\w-]+", content_encoding.lower()) if coding in _INFLATERS]
    if len(codings) > _MAX_CODINGS:
        raise Failure("protocol", f"the body is compressed more than {_MAX_CODINGS} times over")
    overflowed = len(data) > limit
    for coding in reversed(codings):
        try:
            data = _INFLATERS[coding](data, limit + 1)
        except ValueError:
            raise Failure("protocol", f"the body is not the {coding} data that it claims to be") from None
        overflowed = overflowed or len(data) > limit
    return data[:limit], overflowed


def is_cheap_to_open(data: bytes, content_encoding: str) -> bool:
    """Brotli fills its window before it gives a first byte, and the two largest take tens of milliseconds."""
    coding = content_encoding.lower()
    return "br" not in coding or (coding == "br" and bool(data) and data[0] & 0x0F not in (0x0D, 0x0F))


def to_text(data: bytes, content_type: str) -> str:
    """Decoded by its byte order mark, its header or its markup; else as UTF-8, else as Windows-1252."""
    for mark, name in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return data.decode(name, "replace")
    if (named := _IN_HEADER.search(content_type)) and (codec := _codec(named[1])):
        return data.decode(codec, "replace")
    marked = None if "json" in content_type else _IN_MARKUP.search(data, 0, _SNIFFED)
    if marked and (codec := _codec(marked[1].decode())):
        return data.decode("utf-8" if codec.startswith("utf") else codec, "replace")
    try:
        return codecs.utf_8_decode(data, "strict", False)[0]  # forgives a character cut by the limit
    except UnicodeDecodeError:
        text = data.decode(errors="replace")
        damaged = text.count("\ufffd")
        sound = len(text) - len(text.encode("ascii", "ignore")) - damaged
        return text if sound > damaged else data.decode("cp1252", "replace")


def _codec(label: str) -> str | None:
    label = label.lower().removeprefix("x-")
    name = encodings.normalize_encoding(_LABELS.get(label, label))
    if (
        aliases.get(name, name) not in _KNOWN_CODECS
    ):  # Python would remember every name that it failed to find
        return None
    try:
        name = codecs.lookup(name).name
    except LookupError:
        return None
    name = _LABELS.get(name, name)
    return name if _WEB_CODEC.fullmatch(name) else None


def _zlib(data: bytes, limit: int, window: int) -> tuple[bytes, bytes]:
    decoder = zlib.decompressobj(window)
    try:
        return decoder.decompress(data, limit), decoder.unused_data
    except zlib.error:
        raise ValueError from None


def _gzip(data: bytes, limit: int) -> bytes:
    content, rest = _zlib(data, limit, 32 + zlib.MAX_WBITS)
    for _ in range(_MAX_PARTS):
        if not rest.startswith(b"\x1f\x8b") or len(content) >= limit:
            break
        more, rest = _zlib(rest, limit - len(content), 16 + zlib.MAX_WBITS)
        content += more
    return content


def _deflate(data: bytes, limit: int) -> bytes:
    try:
        return _gzip(data, limit)
    except ValueError:
        return _zlib(data, limit, -zlib.MAX_WBITS)[0]  # some servers leave out the zlib wrapper


def _brotli(data: bytes, limit: int) -> bytes:
    import brotli

    try:
        return bytes(brotli.Decompressor().process(data, output_buffer_limit=limit))
    except brotli.error:
        raise ValueError from None


def _zstd(data: bytes, limit: int) -> bytes:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    content = b""
    for _ in range(_MAX_PARTS):
        decoder = zstd.ZstdDecompressor()
        try:
            content += decoder.decompress(data, limit - len(content))
        except zstd.ZstdError:
            raise ValueError from None
        data = decoder.unused_data
        if not _ZSTD_FRAME.match(data) or len(content) >= limit:
            break
    return content


_INFLATERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
