"""The first screen: what is down, since when and why, and is the fleet keeping up?"""

from urllib.parse import urlencode

from aiohttp import web

from urlpulse.model.errors import BadInput
from urlpulse.model.result import VERDICTS
from urlpulse.model.sheet import Sheet
from urlpulse.model.times import DAY
from urlpulse.operations import browsing, listing, monitors
from urlpulse.operations.causes import find_causes
from urlpulse.operations.overview import read_overview
from urlpulse.operations.pacing import paced
from urlpulse.operations.selection import Selection
from urlpulse.web.bodies import read_form
from urlpulse.web.context import store_of
from urlpulse.web.pages import bulk
from urlpulse.web.pages.filters import filters_in, place_in, to_filter, turn_in
from urlpulse.web.rendering import redirect, render

MOST_TAGS = 1000  # to choose from a list; with more, a tag is typed
FEWEST_FOR_CAUSES = 3


async def show(request: web.Request) -> web.Response:
    store, filters = await store_of(request).reachable(), filters_in(request.query.items())
    error = None
    try:
        listed = await browsing.by_state(
            store, to_filter(filters), turn_in(request.query), recent=True, history=True
        )
    except BadInput as refusal:  # shown beside the filters, one of which may be half typed
        listed, error = browsing.Listed([], Sheet([])), refusal
    overview, tag = await read_overview(store), filters["tag"]
    counts = await listing.count(store, tag) if tag else overview.fleet.states
    is_narrowed = any(value for name, value in filters.items() if name not in ("state", "tag")) or "," in tag
    shows_causes = not (is_narrowed or listed.sheet.skipped or error) and filters["state"] in ("", "down")
    return await render(
        request,
        "overview.html",
        status=400 if error else 200,
        outcomes=bulk.outcomes(request.query),
        overview=overview,
        counts=counts,
        causes=await find_causes(store, tag, counts["down"])
        if shows_causes and counts["down"] >= FEWEST_FOR_CAUSES
        else None,
        tags=await listing.tags(store, MOST_TAGS + 1),
        most_tags=MOST_TAGS,
        reasons=VERDICTS,
        rows=[
            (view, view.history and view.history.last(DAY)["uptime"], window)
            async for view, window in paced(listed.monitors)
        ],
        acknowledged=await browsing.acknowledged(store, listed),
        sheet=listed.sheet,
        filters=filters,
        place=place_in(request.query),
        error=error and str(error),
    )


async def change_tagged(request: web.Request) -> web.Response:
    """The form of release 1.0's page."""
    store, action = store_of(request), request.match_info["action"]
    tag = (await read_form(request)).get("tag", "")
    await monitors.ACTIONS[action](store, Selection(tags=[tag]))
    return redirect(request, f"?{urlencode({'tag': tag, 'done': action})}")


ROUTES = [web.get("/", show), web.post("/tagged/{action:pause|resume}", change_tagged)]
