"""Planning and ending maintenance."""

import asyncio
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any
from urllib.parse import urlencode
from zoneinfo import available_timezones

from aiohttp import web

from urlpulse.model import repeats
from urlpulse.model.errors import BadInput, NotFound, Refused
from urlpulse.model.maintenance import MAX_MONITORS, Window
from urlpulse.operations import listing, maintenance
from urlpulse.web import forms
from urlpulse.web.bodies import read_fields
from urlpulse.web.context import store_of
from urlpulse.web.permission import needs
from urlpulse.web.problems import Problem
from urlpulse.web.rendering import redirect, render

MOST_NAMED = 3  # of one window's monitors
MOST_POINTED_OUT = 5  # of the windows that still cover the monitors of one that was ended
PAGE = 50
WHEN = {
    "now": "Now",
    "later": "Once, at a set time",
    "daily": "Every day",
    "weekly": "Every week",
    "monthly": "Every month, on a date",
    "monthly_by_weekday": "Every month, on a weekday",
    "cron": "On a cron schedule",
}
DONE = {
    "planned": "Maintenance planned.",
    "already": "Maintenance planned already, so no second window was added.",
    "unused": "Maintenance planned, but it names a tag that no monitor has yet.",
    "ended": "Maintenance ended.",
    "occurrence": "This occurrence has ended. The schedule stays.",
    "removed": "Maintenance removed.",
    "over": "That maintenance had ended already.",
}
LABELS = {"monitors": "Monitors", "tags": "Tags", "duration": "For how long", "timezone": "Time zone"}
LABELS |= {"at": "Starts at", "time": "Time of day", "day": "Day of the month", "cron": "Cron schedule"}
_AREAS = {
    *("Africa", "America", "Antarctica", "Arctic", "Asia"),
    *("Atlantic", "Australia", "Europe", "Indian", "Pacific"),
}

Form = dict[str, str]


@needs(maintenance.schedule)
async def show(request: web.Request) -> web.Response:
    linked = request.query.get("monitors", "").split()[:MAX_MONITORS]
    titles = await _titles(request, linked)
    named = "\n".join(titles.get(each, each) for each in linked)
    form = {"monitors": named, "linked": " ".join(titles), "tags": request.query.get("tags", "")}
    return await _page(request, form)


@needs(maintenance.add)
async def add(request: web.Request) -> web.Response:
    form = _form_of(await read_fields(request))
    try:
        if form.get("step") == "preview":
            return await _page(
                request, form, planned=await maintenance.preview(store_of(request), **_times(form))
            )
        planned = await maintenance.add(
            store_of(request),
            monitors=await _monitors(request, form),
            tags=[form.get("tags", "")],
            note=form.get("note"),
            **_times(form),
        )
    except (BadInput, NotFound, Refused) as error:
        return await _page(request, form, problem=Problem.of(error))
    done = "unused" if planned.unused_tags else "planned" if planned.is_new else "already"
    return redirect(request, f"maintenance?done={done}")


@needs(maintenance.preview)
async def starts(request: web.Request) -> web.Response:
    """For the script that shows them as the form is filled in."""
    try:
        planned = await maintenance.preview(store_of(request), **_times(_form_of(request.query.items())))
    except BadInput as error:
        return await render(
            request,
            "maintenance_starts.html",
            planned=None,
            why=forms.explain(error, {"duration": LABELS["duration"]}),
        )
    return await render(request, "maintenance_starts.html", planned=planned, why="")


@needs(maintenance.end)
async def end(request: web.Request) -> web.Response:
    try:
        ended = await maintenance.end(store_of(request), request.match_info["id"])
    except (NotFound, Refused):
        return await _ended_already(request)
    return _back(request, "occurrence" if ended.next_start else "ended", ended.still_covered_by)


@needs(maintenance.remove)
async def remove(request: web.Request) -> web.Response:
    try:
        ended = await maintenance.remove(store_of(request), request.match_info["id"])
    except NotFound:
        return await _ended_already(request)
    return _back(request, "removed", ended.still_covered_by)


async def _ended_already(request: web.Request) -> web.Response:
    """After two taps, this is the answer that the browser shows."""
    others = await maintenance.still_covering(store_of(request), request.match_info["id"])
    return _back(request, "over", others)


def _back(request: web.Request, done: str, others: Sequence[Window]) -> web.Response:
    query = {"done": done, "still": [window.id for window in others[:MOST_POINTED_OUT]]}
    return redirect(request, f"maintenance?{urlencode(query, doseq=True)}")


def _form_of(given: Iterable[tuple[str, str]]) -> Form:
    fields = list(given)
    weekdays = " ".join(value for name, value in fields if name == "weekdays")
    return {"when": "now", **dict(fields), "weekdays": weekdays}


def _times(form: Form) -> dict[str, Any]:
    """Fields that the choice of `when` hides count for nothing."""
    time, at, cron = form.get("time", ""), "", ""
    match form["when"]:
        case "now":
            pass
        case "later":
            at = _filled(form, "at", "give the date and time at which it starts")
        case "daily":
            cron = repeats.daily(time)
        case "weekly":
            cron = repeats.weekly(time, form["weekdays"].split())
        case "monthly":
            cron = repeats.monthly(time, form.get("day", ""))
        case "monthly_by_weekday":
            cron = repeats.monthly_by_weekday(time, form.get("week", ""), form.get("weekday", ""))
        case "cron":
            at, cron = form.get("at", ""), _filled(form, "cron", "give a cron schedule, such as 0 3 * * sun")
        case _:
            raise BadInput("choose when it starts", field="when")
    return {
        "duration": forms.duration_in(form, "duration"),
        "at": at,
        "cron": cron,
        "timezone": form.get("timezone", ""),
    }


def _filled(form: Form, name: str, why: str) -> str:
    if not form.get(name, "").strip():
        raise BadInput(why, field=name)
    return form[name]


async def _monitors(request: web.Request, form: Form) -> list[str]:
    """A name that a link filled in means that link's monitor, even if others share the name."""
    linked: dict[str, list[str]] = {}
    for monitor_id, title in (await _titles(request, form.get("linked", "").split()[:MAX_MONITORS])).items():
        linked.setdefault(title, []).append(monitor_id)
    return [
        each for line in form.get("monitors", "").split("\n") for each in linked.get(line.strip(), [line])
    ]


async def _titles(request: web.Request, ids: Iterable[str]) -> dict[str, str]:
    views = listing.read(store_of(request), [each for each in dict.fromkeys(ids) if each.isascii()])
    return {view.monitor.id: view.monitor.title async for view in views}


@cache
def _zones() -> list[str]:
    places = (name for name in available_timezones() if name.partition("/")[0] in _AREAS)
    return ["UTC", *sorted(places)]


async def _page(
    request: web.Request,
    form: Form,
    *,
    problem: Problem | None = None,
    planned: maintenance.Planned | None = None,
) -> web.Response:
    windows, now = await maintenance.schedule(store_of(request))
    asked, pages = request.query.get("page", ""), max(1, -(-len(windows) // PAGE))
    page = next((number for number in range(1, pages + 1) if str(number) == asked), 1)
    shown = windows[(page - 1) * PAGE : page * PAGE]
    pointed_out = request.query.getall("still", [])[:MOST_POINTED_OUT]
    still = [window for window in windows if window.id in pointed_out and window.is_on(now)]
    faulty = problem and problem.field
    labels = LABELS if form.get("when") == "cron" else LABELS | {"cron": LABELS["duration"]}
    return await render(
        request,
        "maintenance.html",
        outcomes=DONE,
        problem=problem,
        live=request.method != "POST",  # a refresh would bring an empty form
        now=now,
        windows=shown,
        total=len(windows),
        page=page,
        pages=pages,
        still=still,
        titles=await _titles(request, (each for w in (*shown, *still) for each in w.monitors[:MOST_NAMED])),
        most_named=MOST_NAMED,
        form=form,
        when=WHEN,
        repeats=repeats,
        zones=await asyncio.to_thread(_zones),
        planned=planned,
        why="",
        error=problem and forms.explain(problem, labels),
        faulty="duration" if faulty == "cron" and form["when"] != "cron" else faulty,
    )


ROUTES = [
    web.get("/maintenance", show),
    web.post("/maintenance", add),
    web.get("/maintenance/starts", starts),
    web.post("/maintenance/{id}/end", end),
    web.post("/maintenance/{id}/remove", remove),
]
