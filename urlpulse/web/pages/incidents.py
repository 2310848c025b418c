"""The incidents of all monitors."""

from aiohttp import web

from urlpulse.operations.incidents import list_incidents
from urlpulse.web.context import store_of
from urlpulse.web.rendering import render

MOST_INCIDENTS = 100


async def show_incidents(request: web.Request) -> web.Response:
    # Each row links to its monitor's page, which a removed one lacks.
    found = await list_incidents(store_of(request), limit=MOST_INCIDENTS + 1, removed_too=False)
    incidents = [incident async for incident in found.items]
    more = len(incidents) > MOST_INCIDENTS
    return await render(
        request, "incidents.html", incidents=incidents[:MOST_INCIDENTS], more=more, now=found.now
    )


ROUTES = [web.get("/incidents", show_incidents)]
