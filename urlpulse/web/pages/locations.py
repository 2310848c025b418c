"""Listing, adding, testing and removing locations."""

import hashlib
import secrets
import shlex
from collections.abc import Mapping
from urllib.parse import urlencode, urlsplit

from aiohttp import web

from urlpulse.model.errors import BadInput, Refused
from urlpulse.operations import location_trial, locations
from urlpulse.settings import is_loopback
from urlpulse.web.access import cookie_header
from urlpulse.web.bodies import read_form
from urlpulse.web.context import PROCESS, store_of
from urlpulse.web.permission import needs
from urlpulse.web.problems import Problem
from urlpulse.web.rendering import redirect, render

DONE = {"removed": "The location's token is removed."}
TOKEN_SHOWN_FOR = 600


@needs(locations.survey)
async def show(request: web.Request) -> web.Response:
    found = await locations.survey(store_of(request))
    return await render(request, "locations.html", outcomes=DONE, locations=found)


@needs(locations.add)
async def show_form(request: web.Request) -> web.Response:
    return await _form(request, {"name": request.query.get("name", "")})


@needs(locations.add)
async def add(request: web.Request) -> web.Response:
    """The store keeps no token, so a short-lived cookie carries it to a page that can be reloaded."""
    form = await read_form(request)
    try:
        location, token = await locations.add(
            store_of(request), form.get("name", ""), shared="shared" in form, seed=form.get("secret.seed", "")
        )
    except (BadInput, Refused) as error:
        return await _form(request, form, Problem.of(error))
    response = redirect(request, f"locations/token?{urlencode({'name': location.name})}")
    return _with_token(request, response, location.name, token)


@needs(locations.is_token_of)
async def show_token(request: web.Request) -> web.Response:
    name = request.query.get("name", "")
    token = request.cookies.get(_cookie_for(name), "")
    if not await locations.is_token_of(store_of(request), name, token):
        return await render(request, "location_token.html", status=404, token=None)
    public_url = request.app[PROCESS].settings.public_url
    address = (public_url or f"{request.scheme}://{request.host}").rstrip("/")
    parts = urlsplit(address)
    return await render(
        request,
        "location_token.html",
        name=name,
        token=token,
        address=shlex.quote(address),
        is_guessed=not public_url,
        is_plain=parts.scheme == "http" and not is_loopback(parts.hostname or ""),
        shown_for=TOKEN_SHOWN_FOR,
    )


@needs(locations.is_token_of)
async def hide_token(request: web.Request) -> web.Response:
    name = (await read_form(request)).get("name", "")
    return _with_token(request, redirect(request, "locations"), name, "")


@needs(location_trial.start)
async def test(request: web.Request) -> web.Response:
    name = (await read_form(request)).get("name", "")
    monitor_id, since = await location_trial.start(store_of(request), name)
    check = {"monitor": monitor_id, "since": int(since * 1000)} if monitor_id else {}
    return redirect(request, f"locations/test?{urlencode({'name': name, **check})}")


@needs(location_trial.read)
async def show_test(request: web.Request) -> web.Response:
    name, monitor_id, since = (request.query.get(each, "") for each in ("name", "monitor", "since"))
    if not 0 < len(name) <= 64 or (monitor_id and not (since.isdecimal() and len(since) < 16)):
        raise BadInput("this is not the address of a test; start one from the list of locations")
    trial = await location_trial.read(
        store_of(request), name, monitor_id, int(since) / 1000 if monitor_id else 0
    )
    return await render(request, "location_test.html", trial=trial)


@needs(locations.remove)
async def remove(request: web.Request) -> web.Response:
    name = (await read_form(request)).get("name", "")
    await locations.remove(store_of(request), name)
    return _with_token(request, redirect(request, "locations?done=removed"), name, "")


async def _form(
    request: web.Request, form: Mapping[str, str], problem: Problem | None = None
) -> web.Response:
    return await render(
        request,
        "location_form.html",
        problem=problem,
        form=form,
        seed=secrets.token_hex(32),
    )


def _cookie_for(name: str) -> str:
    return f"urlpulse-join-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}"


def _with_token(request: web.Request, response: web.Response, name: str, token: str) -> web.Response:
    lasts = TOKEN_SHOWN_FOR if token else 0
    response.headers["Set-Cookie"] = cookie_header(
        request, _cookie_for(name), token, lasts, same_site="Strict"
    )
    return response


ROUTES = [
    web.get("/locations", show),
    web.get("/locations/add", show_form),
    web.post("/locations/add", add),
    web.get("/locations/token", show_token),
    web.post("/locations/token", hide_token),
    web.get("/locations/test", show_test),
    web.post("/locations/test", test),
    web.post("/locations/remove", remove),
]
