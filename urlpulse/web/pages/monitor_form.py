"""The form that adds or edits a monitor."""

from typing import Any, NamedTuple

from aiohttp import web

from urlpulse.model.errors import BadInput, StoreUnavailable
from urlpulse.model.monitor import Monitor
from urlpulse.model.view import MonitorView
from urlpulse.store import views
from urlpulse.web import changes, wording
from urlpulse.web.bodies import read_form
from urlpulse.web.context import store_of
from urlpulse.web.problems import Problem
from urlpulse.web.rendering import redirect, render


class Field(NamedTuple):
    name: str
    label: str
    hint: str = ""
    kind: str = "short"  # short, wide, lines (a value on each), text or switch


SECTIONS = {
    "": [
        Field("url", "URL", kind="wide"),
        Field("name", "Name", "Shown in place of the URL"),
        Field("tags", "Tags", "Comma-separated; “public” puts it on the status page"),
        Field("interval", "Check every", "Such as 30s, 5m or 1h"),
        Field("timeout", "Timeout", "For the whole check"),
    ],
    "What counts as up": [
        Field("expect_status", "Expected statuses", "Such as 200-299,401"),
        Field("max_latency", "Slowest allowed", "Slower than this is down"),
        Field("expect_text", "Text that must appear", "One on each line", "lines"),
        Field("reject_text", "Text that must not appear", "One on each line", "lines"),
        Field("expect_regex", "Patterns that must match", "RE2, one on each line", "lines"),
        Field("expect_json", "JSON rules", 'Such as $.db.status == "ok"', "lines"),
        Field("expect_header", "Headers that must appear", "Name: text", "lines"),
        Field("expect_url", "Redirects must end at", "The start of a URL"),
        Field("failures", "Failures before down", "In a row"),
        Field("recoveries", "Successes before up", "In a row"),
    ],
    "Request": [
        Field("method", "Method"),
        Field("max_redirects", "Redirects to follow", "0 judges the redirect itself"),
        Field("headers", "Headers", "Name: value; *** keeps a stored value", "lines"),
        Field("body", "Body", "*** keeps the stored one", "text"),
        Field("max_body", "Most of the reply to read"),
    ],
    "Network and certificates": [
        Field("resolve", "Connect to address", "Whatever DNS says"),
        Field("ip_version", "IP version", "4 or 6"),
        Field("proxy", "Proxy"),
        Field("cert_warning", "Warn before the certificate expires", "0 for never"),
        Field("every_address", "Check each of the host's addresses", kind="switch"),
        Field("insecure", "Accept any certificate", kind="switch"),
    ],
}
_FIELDS = [field for fields in SECTIONS.values() for field in fields]


def _texts(monitor: Monitor) -> dict[str, str]:
    shown = monitor.to_json()
    return {field.name: wording.option(shown[field.name], field.name) for field in _FIELDS}


_USUAL = _texts(Monitor("", ""))


async def show_new(request: web.Request) -> web.Response:
    return await _form(request, None, {"url": request.query.get("url", "")})


async def add(request: web.Request) -> web.Response:
    form = await read_form(request)
    try:
        outcome = await changes.add(store_of(request), _changed(form))
    except (BadInput, StoreUnavailable) as error:
        return await _form(request, None, form, Problem.of(error))
    done = "exists" if outcome.kind == "unchanged" else outcome.kind
    return redirect(request, f"monitors/{outcome.id}?done={done}")


async def show_existing(request: web.Request) -> web.Response:
    view = await views.read_whole(store_of(request), request.match_info["id"])
    texts = {name: "" if text == _USUAL[name] else text for name, text in _texts(view.monitor).items()}
    return await _form(request, view, texts | {f"was.{name}": text for name, text in texts.items()})


async def edit(request: web.Request) -> web.Response:
    form = await read_form(request)
    try:
        outcome = await changes.edit(store_of(request), request.match_info["id"], _changed(form))
    except (BadInput, StoreUnavailable) as error:
        return await _form(request, None, form, Problem.of(error))
    return redirect(request, f"monitors/{outcome.id}?done={outcome.kind}")


def _changed(form: dict[str, str]) -> dict[str, Any]:
    """Only what was typed, so that a change made elsewhere while the form was open is not undone."""
    given: dict[str, Any] = {}
    for name, _, _, kind in _FIELDS:
        text = form.get(name, "")
        if text == form.get(f"was.{name}", ""):
            continue
        if not text.strip():
            given[name] = None
        else:
            given[name] = [line for line in text.split("\n") if line.strip()] if kind == "lines" else text
    return given


async def _form(
    request: web.Request, view: MonitorView | None, form: dict[str, str], problem: Problem | None = None
) -> web.Response:
    error, faulty = problem and problem.detail, None
    for field in _FIELDS:
        if error and error.startswith(f"{field.name}: "):
            error, faulty = field.label + error.removeprefix(field.name), field.name
    return await render(
        request,
        "monitor_form.html",
        status=problem.status if problem else 200,
        monitor_id=request.match_info.get("id"),
        sources=view.definition.sources if view else [],
        sections=SECTIONS,
        usual={**_USUAL, "url": "https://example.com/health"},
        form=form,
        error=error,
        faulty=faulty,
    )


ROUTES = [
    web.get("/add", show_new),
    web.post("/add", add),
    web.get("/monitors/{id}/edit", show_existing),
    web.post("/monitors/{id}/edit", edit),
]
