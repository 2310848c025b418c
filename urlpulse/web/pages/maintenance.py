"""Planning and ending maintenance."""

from aiohttp import web

from urlpulse.model.errors import BadInput, NotFound, Refused
from urlpulse.operations import listing, maintenance
from urlpulse.web.bodies import read_form
from urlpulse.web.context import store_of
from urlpulse.web.problems import Problem
from urlpulse.web.rendering import redirect, render

MOST_NAMED = 3  # of one window's monitors
DONE = {
    "planned": "Maintenance planned.",
    "unused": "Maintenance planned, but it names a tag that no monitor has yet.",
    "ended": "Maintenance ended.",
}


async def show(request: web.Request) -> web.Response:
    return await _page(request, {name: request.query.get(name, "") for name in ("monitors", "tags")})


async def add(request: web.Request) -> web.Response:
    store, form = store_of(request), await read_form(request)
    try:
        planned = await maintenance.add(
            store,
            monitors=form.get("monitors", "").split(),
            tags=[form.get("tags", "")],
            **{name: form.get(name, "") for name in ("duration", "at", "cron", "timezone", "note")},
        )
    except (BadInput, NotFound, Refused) as error:
        return await _page(request, form, Problem.of(error))
    return redirect(request, f"maintenance?done={'unused' if planned.unused_tags else 'planned'}")


async def remove(request: web.Request) -> web.Response:
    await maintenance.remove(store_of(request), request.match_info["id"])
    return redirect(request, "maintenance?done=ended")


async def _page(request: web.Request, form: dict[str, str], problem: Problem | None = None) -> web.Response:
    store = store_of(request)
    windows, now = await maintenance.schedule(store)
    named = listing.read(store, list({each for window in windows for each in window.monitors[:MOST_NAMED]}))
    return await render(
        request,
        "maintenance.html",
        outcomes=DONE,
        status=problem.status if problem else 200,
        now=now,
        windows=windows,
        titles={view.monitor.id: view.monitor.title async for view in named},
        most_named=MOST_NAMED,
        form=form,
        error=problem and problem.detail,
        faulty=problem and problem.field,
    )


ROUTES = [
    web.get("/maintenance", show),
    web.post("/maintenance", add),
    web.post("/maintenance/{id}/remove", remove),
]
