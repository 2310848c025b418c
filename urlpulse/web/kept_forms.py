"""Keeping any form that cannot be taken now, so that it can be sent again as it was.

It is kept in the page that answers, and nowhere else. Only a button on that page sends it, with the usual
checks of login and origin.
"""

import base64
from typing import NamedTuple

import orjson
from aiohttp import web

from urlpulse.model.errors import BadInput
from urlpulse.model.text import printable
from urlpulse.web.bodies import MAX_BODY, MAX_LIST, chunks, parts_of, read_fields, read_text, reading_parts
from urlpulse.web.context import is_own_page, page_of
from urlpulse.web.problems import Problem

MAX_PACKED = 4 * MAX_BODY


class KeptForm(NamedTuple):
    page: str  # where it goes, from the dashboard's root
    fields: list[tuple[str, str]]  # in their order, with the button that was pressed
    is_multipart: bool = False
    files: tuple[tuple[str, str], ...] = ()  # field and file name: a page cannot hold the file itself

    @classmethod
    async def of(cls, request: web.Request) -> "KeptForm | None":
        """None if it is no form, is too large, or was an upload that has been read."""
        page = page_of(request)
        if request.method != "POST" or not is_own_page(page):
            return None
        try:
            if request.content_type == "multipart/form-data":
                with reading_parts():
                    return await cls._of_upload(request, page)
            if request.content_type == "application/x-www-form-urlencoded":
                return cls(page, await read_fields(request))
        except (BadInput, Problem, ConnectionError, web.RequestPayloadError):
            pass
        return None

    @classmethod
    async def _of_upload(cls, request: web.Request, page: str) -> "KeptForm":
        fields, files, room = [], [], MAX_BODY
        async for part in parts_of(request):
            if part.filename is None:
                fields.append((printable(part.name or ""), await read_text(part, room)))
                room -= len(fields[-1][1])
            elif sum([len(chunk) async for chunk in chunks(part.read_chunk, MAX_LIST)]):
                files.append((printable(part.name or ""), printable(part.filename, 200)))
        return cls(page, fields, True, tuple(files))

    def pack(self) -> str:
        """As one value, so that none of its fields is taken for one of the login form's."""
        return base64.urlsafe_b64encode(orjson.dumps(tuple(self))).decode()

    @classmethod
    def unpack(cls, packed: str) -> "KeptForm | None":
        try:
            page, fields, is_multipart, files = orjson.loads(base64.urlsafe_b64decode(packed))
            kept = cls(page, [(n, v) for n, v in fields], is_multipart, tuple((n, v) for n, v in files))
            return kept if is_own_page(page) else None
        except (ValueError, TypeError):
            return None
