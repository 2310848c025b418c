"""The fleet's page."""

from aiohttp import web

from urlpulse.operations import lists
from urlpulse.operations.overview import read_overview
from urlpulse.web.bodies import read_form
from urlpulse.web.context import store_of
from urlpulse.web.rendering import redirect, render

DONE = {"source": "Source removed."}


async def show_fleet(request: web.Request) -> web.Response:
    return await render(request, "fleet.html", outcomes=DONE, overview=await read_overview(store_of(request)))


async def remove_source(request: web.Request) -> web.Response:
    await lists.remove_source(store_of(request), (await read_form(request)).get("name", ""))
    return redirect(request, "fleet?done=source")


ROUTES = [
    web.get("/fleet", show_fleet),
    web.post("/fleet/remove-source", remove_source),
]
