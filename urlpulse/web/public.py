"""The status page and badges. They need no token, so they tell nothing but a name, a state and uptime."""

import asyncio
import time
from typing import Any, NamedTuple

from aiohttp import web

from urlpulse.model.errors import BadInput, NotFound, URLPulseError
from urlpulse.model.view import UPTIME_SPANS
from urlpulse.operations import public
from urlpulse.operations.pacing import paced
from urlpulse.store.store import Store
from urlpulse.web import charts
from urlpulse.web.context import store_of
from urlpulse.web.rendering import render
from urlpulse.web.wording import percent

KEPT_FOR = 2.0  # a crowd that comes in an outage costs one reading in this time

_GREEN, _AMBER, _RED, _BLUE, _GREY = "#15803d", "#b45309", "#c81e1e", "#1d4ed8", "#5b6472"


class Row(NamedTuple):
    """All that the template gets of a monitor."""

    name: str
    state: str
    uptime: float | None
    days: list[charts.Bar]
    overdue: bool


class RecentPages:
    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.pages: dict[int, tuple[float, bytes | URLPulseError]] = {}


RECENT_PAGES = web.AppKey("recent_pages", RecentPages)


async def status_page(request: web.Request) -> web.Response:
    # Pages go by number because a cursor holds a monitor's URL.
    number = {str(each): each for each in range(1, public.MOST_PAGES + 1)}.get(request.query.get("page", "1"))
    if number is None:
        raise web.HTTPNotFound
    recent = request.app[RECENT_PAGES]
    async with recent.lock:
        recent.pages = {n: kept for n, kept in recent.pages.items() if time.monotonic() - kept[0] < KEPT_FOR}
        if number not in recent.pages:
            page: bytes | URLPulseError
            try:
                values = await _read_page(store_of(request), number)
                body = (await render(request, "public.html", **values)).body
                assert isinstance(body, bytes)
                page = body
            except URLPulseError as error:
                page = error
            recent.pages[number] = time.monotonic(), page
        _, page = recent.pages[number]
    if isinstance(page, URLPulseError):
        raise page.with_traceback(None)
    return web.Response(body=page, content_type="text/html", charset="utf-8")


async def badge(request: web.Request) -> web.Response:
    span = request.query.get("uptime")
    if span is not None and span not in UPTIME_SPANS:
        raise BadInput.in_field("uptime", f"choose from {', '.join(UPTIME_SPANS)}")
    try:
        service = await public.read_service(store_of(request), request.match_info["id"], history=bool(span))
    except URLPulseError:
        return await _badge(request, "status", "unknown", _GREY, status=503)
    if not service:
        raise NotFound("there is no such badge")
    if span and service.history:
        uptime = service.history.last(UPTIME_SPANS[span])["uptime"]
        colour = (
            _GREY if uptime is None else _GREEN if uptime >= 0.999 else _AMBER if uptime >= 0.99 else _RED
        )
        return await _badge(
            request, f"{service.name} {span}", "no data" if uptime is None else percent(uptime), colour
        )
    colour = {"up": _GREEN, "down": _RED, "maintenance": _BLUE}.get(service.state, _GREY)
    if service.overdue:
        colour = _GREY if service.state == "up" else colour
        return await _badge(request, service.name, f"{service.state}, check overdue", colour)
    return await _badge(request, service.name, service.state, colour)


async def _read_page(store: Store, number: int) -> dict[str, Any]:
    page = await public.read_page(store, number)
    rows = [
        Row(name, state, history.last(UPTIME_SPANS["90d"])["uptime"], charts.day_bars(history), overdue)
        async for name, state, history, overdue in paced(page.services)
        if history
    ]
    return {"services": rows, "counts": page.counts, "number": number, "more": page.more, "now": page.now}


async def _badge(
    request: web.Request, label: str, value: str, colour: str, status: int = 200
) -> web.Response:
    label = label if len(label) <= 40 else f"{label[:39]}…"
    label = label.replace("\ufffe", "").replace("\uffff", "")  # XML has no way to write these
    response = await render(
        request,
        "badge.svg",
        status=status,
        label=label,
        value=value,
        colour=colour,
        left=_width(label),
        right=_width(value),
    )
    response.content_type = "image/svg+xml"
    return response


def _width(text: str) -> int:
    """Of 11-pixel Verdana, near enough: the badge fits the text to it."""

    def of(letter: str) -> float:
        if letter in "iljtfrI.,:;!|' ()-/":
            return 4
        return 11 if letter in "mwMW%@" or letter >= "\u2e80" else 7.6 if letter.isupper() else 6.8

    return round(sum(map(of, text))) + 12


ROUTES = [web.get("/status", status_page), web.get("/badge/{id}.svg", badge)]
