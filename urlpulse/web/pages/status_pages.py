"""Adding, editing and removing status pages."""

from collections.abc import Iterable, Mapping

from aiohttp import web

from urlpulse.model.errors import BadInput, NotFound, Refused
from urlpulse.model.status_page import DEFAULT, MAX_GROUPS, Group, StatusPage
from urlpulse.model.text import printable
from urlpulse.operations import status_pages
from urlpulse.operations.public import MOST_SERVICES
from urlpulse.web import forms
from urlpulse.web.bodies import read_form
from urlpulse.web.context import store_of
from urlpulse.web.feed import some_names
from urlpulse.web.permission import needs
from urlpulse.web.problems import Problem
from urlpulse.web.rendering import redirect, render

SPARE_GROUPS = 3  # empty rows in the form
LABELS = {name: name.capitalize() for name in ("address", "title", "text", "groups", "private")}
LABELS["show_maintenance"] = "List planned maintenance"
DONE = {
    "added": "Status page published.",
    "changed": "Changes published.",
    "removed": "Status page removed.",
    "reset": "The page is as it was at first.",
}


@needs(status_pages.list_pages)
async def show(request: web.Request) -> web.Response:
    pages = await status_pages.list_pages(store_of(request))
    now, incident = await store_of(request).now(), request.query.get("incident")
    return await render(request, "status_pages.html", outcomes=DONE, pages=pages, now=now, incident=incident)


@needs(status_pages.save)
async def show_form(request: web.Request) -> web.Response:
    if "address" not in request.match_info:
        return await _form(request, {"show_maintenance": "on"})
    page = await status_pages.read(store_of(request), request.match_info["address"])
    return await _form(request, forms.opened_on(_fields_of(page)))


@needs(status_pages.save)
async def save(request: web.Request) -> web.Response:
    store, form, address = store_of(request), await read_form(request), request.match_info.get("address")
    rows = [(form.get(f"heading-{n}", ""), form.get(f"tag-{n}", "")) for n in range(1, MAX_GROUPS + 1)]
    form["groups"] = _as_text(rows)
    if "preview" in form:
        return await _form(request, form)
    try:
        if address:
            forms.catch_up(form, _fields_of(await status_pages.read(store, address)), LABELS)
        page = StatusPage.write(
            DEFAULT if address == DEFAULT else form.get("address", "").strip(),
            form.get("title", ""),
            form.get("text", ""),
            _groups_in(form),
            bool(form.get("show_maintenance")),
            bool(form.get("private")),
        )
        preview = await status_pages.preview(store, page.groups, private=page.private)
        if not forms.is_warned(form, _warnings(preview, address)):
            return await _form(request, form)
        if address:
            await status_pages.save(store, address, page)
        else:
            await status_pages.add(store, page)
    except (BadInput, NotFound, Refused) as error:
        return await _form(request, form, Problem.of(error))
    return redirect(request, f"pages?done={'changed' if address else 'added'}")


@needs(status_pages.remove)
async def remove(request: web.Request) -> web.Response:
    address = request.match_info["address"]
    await status_pages.remove(store_of(request), address)
    return redirect(request, f"pages?done={'reset' if address == DEFAULT else 'removed'}")


def _fields_of(page: StatusPage) -> dict[str, str]:
    texts = {"address": page.address, "title": page.title, "text": page.text, "groups": _as_text(page.groups)}
    return texts | {"private": "on" * page.private, "show_maintenance": "on" * page.show_maintenance}


def _as_text(groups: Iterable[tuple[str, str]]) -> str:
    """As one field, since rows move when a group is taken out."""
    return "\n".join("\t".join(map(printable, each)) for each in groups if any(map(printable, each)))


def _groups_in(form: Mapping[str, str]) -> list[Group]:
    return [Group(*line.split("\t")) for line in form.get("groups", "").split("\n") if line]


def _warnings(preview: status_pages.Preview, address: str | None) -> list[str]:
    if not preview.groups and address != DEFAULT:  # it is refused
        return []
    if unnamed := sorted(each.id for each in preview.services if each.name == each.id):
        return [f"visitors would see an id for each monitor that has no name: {some_names(unnamed)}"]
    return [] if preview.services else ["this page would show no services"]


async def _form(request: web.Request, form: dict[str, str], problem: Problem | None = None) -> web.Response:
    groups, address = _groups_in(form), request.match_info.get("address")
    preview = None
    try:
        preview = await status_pages.preview(store_of(request), groups, private=bool(form.get("private")))
    except BadInput as error:
        problem = problem or Problem.of(error)
    return await render(
        request,
        "status_page_form.html",
        problem=problem,
        address=address,
        is_default=address == DEFAULT,
        warnings=_warnings(preview, address) if preview else [],
        form=form,
        groups=groups,
        rows=[*groups, *[Group("", "")] * SPARE_GROUPS][:MAX_GROUPS],
        preview=preview,
        some_names=some_names,
        most_services=MOST_SERVICES,
        error=problem and forms.explain(problem, LABELS),
        faulty=problem and problem.field,
    )


ROUTES = [  # not under `/status`, all of which a proxy may publish
    web.get("/pages", show),
    web.get("/pages/add", show_form),
    web.post("/pages/add", save),
    web.get("/pages/{address}/edit", show_form),
    web.post("/pages/{address}/edit", save),
    web.post("/pages/{address}/remove", remove),
]
