"""Import, sources and export."""

from collections.abc import AsyncIterator
from typing import IO, TYPE_CHECKING

from aiohttp import web
from pydantic import ConfigDict, Field

from urlpulse.lists import FORMATS
from urlpulse.model.errors import NotFound
from urlpulse.model.options import check_together
from urlpulse.model.text import printable
from urlpulse.store import sources
from urlpulse.web import changes
from urlpulse.web.access import Right
from urlpulse.web.api.operation import Input, Operations
from urlpulse.web.bodies import json_response, receive, stream, upload
from urlpulse.web.context import ACCESS, PROCESS, RIGHT, store_of
from urlpulse.web.problems import Problem

if TYPE_CHECKING:
    from urlpulse.sources import ListRequest

operations = Operations()


class Reading(Input):
    model_config = ConfigDict(extra="allow")  # any monitor option, as a default for the rows

    format: str = Field("", description=f"One of {', '.join(FORMATS)}; by default told from the content")
    column: str = Field("", description="The column that holds the URLs")
    sheet: str = Field("", description="The sheet of a workbook")
    dry_run: bool = Field(False, description="Only say what would change")
    strict: bool = Field(False, description="Change nothing if a row is bad")
    tag: list[str] = Field([], description="For rows that name none. Any other option is given by its name")


class Syncing(Reading):
    force: bool = Field(False, description="Remove even more than `--max-remove` allows")


class Exporting(Input):
    history: bool = False
    tag: str = ""


@operations("POST", "/import", {200: "ListChange"}, query=Reading, takes="list")
async def import_list(request: web.Request, query: Reading) -> web.Response:
    """Add and update monitors from a list in any format

    It never removes.
    """
    from urlpulse.sources import import_list

    store, settings = store_of(request), request.app[PROCESS].settings
    with upload(request) as file:
        wanted = await _list_request(request, query, file)
        change = await import_list(store, settings, wanted, dry_run=query.dry_run, strict=query.strict)
    return json_response(change.to_json())


@operations("GET", "/sources", {200: "Sources"})
async def list_sources(request: web.Request, _: Input) -> web.Response:
    """List the sources"""
    return json_response(
        {"items": [each.to_json() for each in await sources.list_sources(store_of(request))]}
    )


@operations("GET", "/sources/{name}", {200: "Source"})
async def show_source(request: web.Request, _: Input) -> web.Response:
    """Show a source"""
    name = request.match_info["name"]
    if source := await sources.read_source(store_of(request), printable(name)):
        return json_response(source.to_json())
    raise NotFound(f"there is no source '{printable(name, 100)}'")


@operations("PUT", "/sources/{name}", {200: "ListChange"}, query=Syncing, takes="list")
async def sync_source(request: web.Request, query: Syncing) -> web.Response:
    """Make a source equal to a list in any format"""
    from urlpulse.sources import sync_list

    store, settings, name = store_of(request), request.app[PROCESS].settings, request.match_info["name"]
    with upload(request) as file:
        wanted = await _list_request(request, query, file)
        change = await sync_list(
            store, settings, name, wanted, dry_run=query.dry_run, force=query.force, strict=query.strict
        )
    return json_response(change.to_json())


@operations("DELETE", "/sources/{name}", {200: "ListChange"})
async def remove_source(request: web.Request, _: Input) -> web.Response:
    """Remove a source, and the monitors that nothing else asks for"""
    from urlpulse.sources import remove_source

    return json_response((await remove_source(store_of(request), request.match_info["name"])).to_json())


@operations("GET", "/export", {200: "application/jsonl"}, query=Exporting)
async def export_monitors(request: web.Request, query: Exporting) -> web.StreamResponse:
    """Export monitors as JSON Lines, secrets included

    It needs the writing token as `Authorization: Bearer`, even on loopback.
    """
    from urlpulse.sources import export

    is_bearer = request.headers.get("Authorization", "").lower().startswith("bearer ")
    if not (request.app[ACCESS].tokens and is_bearer and request[RIGHT] == Right.WRITE):
        raise Problem(403, "an export holds secrets, so it needs --token, sent as Authorization: Bearer")

    async def parts() -> AsyncIterator[bytes]:
        async for lines in export(store_of(request), history=query.history, tag=query.tag or None):
            yield b"".join(lines)

    return await stream(request, "application/jsonl", parts())


async def _list_request(request: web.Request, query: Reading, file: IO[bytes]) -> "ListRequest":
    from urlpulse.sources import ListRequest

    if request.content_type.startswith("multipart/"):
        raise Problem(415, "send the list itself as the body, as curl's --data-binary @FILE does")
    defaults = changes.unmasked(
        {**({"tags": query.tag} if query.tag else {}), **(query.model_extra or {})}, None
    )
    check_together(defaults)
    wanted = ListRequest(
        file, query.format.lower() or None, query.column or None, query.sheet or None, defaults
    )
    await receive(request.content.read, file)
    return wanted
