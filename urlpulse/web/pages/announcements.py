"""Posting, updating, editing and removing a status page's announcements."""

from dataclasses import replace

from aiohttp import web

from urlpulse.model.cron import time_zone
from urlpulse.model.errors import BadInput, NotFound, Refused
from urlpulse.model.status_page import MAX_ANNOUNCEMENTS, Announcement, Update
from urlpulse.operations import past, status_pages
from urlpulse.web import forms
from urlpulse.web.bodies import read_form
from urlpulse.web.context import store_of
from urlpulse.web.moments import for_field, moment_in, viewer_zone
from urlpulse.web.permission import needs
from urlpulse.web.problems import Problem
from urlpulse.web.rendering import redirect, render

LABELS = {"title": "Title", "at": "Date", "text": "Text", "notice": "Only a notice", "updates": "Updates"}
DONE = {
    "updated": "Update posted.",
    "posted": "Announcement posted.",
    "changed": "Announcement changed.",
    "removed": "Announcement removed.",
}


@needs(status_pages.read)
async def show(request: web.Request) -> web.Response:
    if incident_id := request.query.get("incident"):
        return await _page(request, await _about_incident(request, incident_id))
    return await _page(request)


@needs(status_pages.announce)
async def save(request: web.Request) -> web.Response:
    store, form = store_of(request), await read_form(request)
    address, edited = request.match_info["address"], request.match_info.get("id")
    try:
        updates = None
        if edited:
            old = (await status_pages.read(store, address)).announcement(edited)
            fields = _fields_of(old)
            form = forms.opened_on({n: t for n, t in fields.items() if n.startswith("update-")}) | form
            forms.catch_up(form, fields, dict.fromkeys(fields, "an update") | LABELS)
            updates = [replace(u, text=text) for u in old.updates if (text := form[_field(u)].strip())]
        title, text, is_open = form.get("title", ""), form.get("text", ""), not form.get("notice")
        draft = status_pages.Draft(title, text, moment_in(form, "at"), edited, is_open, updates)
        await status_pages.announce(store, address, draft)
    except (BadInput, NotFound, Refused) as error:
        return await _page(request, form, Problem.of(error))
    return redirect(request, f"pages/{address}/announcements?done={'changed' if edited else 'posted'}")


@needs(status_pages.add_update)
async def add_update(request: web.Request) -> web.Response:
    form, address = await read_form(request), request.match_info["address"]
    text, resolved = form.get("text", ""), {"yes": True, "no": False}.get(form.get("resolved", ""))
    try:
        await status_pages.add_update(
            store_of(request), address, request.match_info["updated"], text, resolved
        )
    except (BadInput, NotFound, Refused) as error:
        return await _page(request, form, Problem.of(error))
    return redirect(request, f"pages/{address}/announcements?done=updated")


@needs(status_pages.remove_announcement)
async def remove(request: web.Request) -> web.Response:
    address = request.match_info["address"]
    await status_pages.remove_announcement(store_of(request), address, request.match_info["id"])
    return redirect(request, f"pages/{address}/announcements?done=removed")


async def _about_incident(request: web.Request, incident_id: str) -> dict[str, str]:
    """Only a name that the page shows already, and nothing of the cause."""
    store, zone = store_of(request), viewer_zone(request)
    incident = (await past.show_incident(store, incident_id)).incident
    page = await status_pages.read(store, request.match_info["address"])
    shown = (await status_pages.preview(store, page.groups, private=page.private)).services
    name = next((each.name for each in shown if each.id == incident.monitor.id != each.name), "A service")
    title = f"{name} {'was' if incident.ended_at else 'is'} down"
    return {"title": title, "at": for_field(incident.started_at, time_zone(zone)), "zone": zone}


def _field(update: Update) -> str:
    return f"update-{round(update.at * 1000)}"


def _fields_of(posted: Announcement) -> dict[str, str]:
    fields = {"title": posted.title, "text": posted.text, "notice": "on" * posted.is_notice}
    return fields | {_field(each): each.text for each in posted.updates}


async def _page(
    request: web.Request, form: dict[str, str] | None = None, problem: Problem | None = None
) -> web.Response:
    store, wanted = store_of(request), request.match_info.get("id")
    page = await status_pages.read(store, request.match_info["address"])
    if form is None:
        form = forms.opened_on(_fields_of(page.announcement(wanted))) if wanted else {}
    # If another has removed it meanwhile, what was typed can be posted anew.
    by_id = {each.id: each for each in page.announcements}
    edited, updated = by_id.get(wanted or ""), by_id.get(request.match_info.get("updated", ""))
    return await render(
        request,
        "announcements.html",
        outcomes=DONE,
        problem=problem,
        page=page,
        edited=edited,
        updated=updated,
        update_field=_field,
        now=await store.now(),
        most=MAX_ANNOUNCEMENTS,
        form=form,
        error=problem and forms.explain(problem, LABELS | ({"text": "What is new"} if updated else {})),
        faulty=problem and problem.field,
    )


_BASE = "/pages/{address}/announcements"
ROUTES = [
    web.get(_BASE, show),
    web.post(_BASE, save),
    web.get(_BASE + "/{id}", show),
    web.post(_BASE + "/{id}", save),
    web.post(_BASE + "/{updated}/updates", add_update),
    web.post(_BASE + "/{id}/remove", remove),
]
