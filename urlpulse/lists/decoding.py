"""From bytes, however they were saved, to text."""

import codecs
import gzip
import io
import re
import tempfile
import unicodedata
import zlib
from collections.abc import Iterator
from typing import IO

from urlpulse.lists.limits import MAX_LINE, MIB
from urlpulse.model.errors import BadInput

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00\x1a\xad\u200b\u200e\u200f\u2060\ufeff]")
_ODD_SPACE = re.compile("[\xa0\u2007\u202f]")


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("urlpulse.windows-1252", _as_windows_1252)


class Text:
    """A file's text with LF for every line end. It can be read from the start any number of times."""

    def __init__(self, file: IO[bytes]) -> None:
        file.seek(0)
        encoding = _encoding(file.read(4096))
        errors = "urlpulse.windows-1252" if encoding == "utf-8-sig" else "strict"
        self._stream = io.TextIOWrapper(file, encoding, errors)
        self.open_end: str | None = None  # once `lines` has ended: the last one, if it has no line end

    def head(self, size: int = 256 * 1024) -> str:
        self._stream.seek(0)
        return self._stream.read(size)

    def lines(self) -> Iterator[str]:
        """A Markdown fence, left from copying out of a page, comes as an empty line."""
        self._stream.seek(0)
        line = "\n"
        for line in iter(lambda: self._stream.readline(MAX_LINE), ""):
            if len(line) == MAX_LINE:
                raise BadInput(f"has a line longer than {MAX_LINE // MIB} MiB")
            yield "\n" if line.startswith("```") else line
        self.open_end = None if line.endswith("\n") else line

    def chunks(self) -> Iterator[str]:
        """For formats in which a line may be of any length."""
        self._stream.seek(0)
        while chunk := self._stream.read(64 * 1024):
            chunk += self._stream.readline(1024)
            yield re.sub(r"(?m)^```\w*$", "", chunk) if "```" in chunk else chunk

    def release(self) -> None:
        """Leave the file open for its owner."""
        self._stream.detach()


def _encoding(start: bytes) -> str:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) > len(start) / 4 > start.count(0) - high_bytes.count(0):
            return encoding
    return "utf-8-sig"


def tidy(cell: str) -> str:
    """Without what people cannot see in it."""
    cell = cell.strip()
    if cell.isascii() and cell.isprintable():
        return cell
    return unicodedata.normalize("NFC", _ODD_SPACE.sub(" ", _INVISIBLE.sub("", cell))).strip()


def gunzip(file: IO[bytes], limit: int) -> IO[bytes]:
    file.seek(0)
    unpacked = tempfile.SpooledTemporaryFile(16 * MIB)  # noqa: SIM115
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as packed:
            while chunk := packed.read(MIB):
                if unpacked.tell() + len(chunk) > limit:
                    raise BadInput(f"unpacks to more than {limit // MIB:,} MiB, too much for its size")
                unpacked.write(chunk)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        unpacked.close()
        raise BadInput("is a damaged or half written gzip file") from None
    except BaseException:
        unpacked.close()
        raise
    return unpacked
