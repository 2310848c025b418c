"""Users and keys. A link or a token is shown only in the answer to the form that made it."""

from collections.abc import Mapping
from contextlib import suppress

from aiohttp import web

from urlpulse.model.access import LEVELS
from urlpulse.model.account import Account
from urlpulse.model.errors import BadInput, NotFound, Refused, StoreUnavailable
from urlpulse.operations import accounts
from urlpulse.web import forms
from urlpulse.web.access import SHARED
from urlpulse.web.bodies import read_form
from urlpulse.web.context import ACTOR, PATH, PROCESS, store_of
from urlpulse.web.pages import login
from urlpulse.web.permission import needs
from urlpulse.web.problems import Problem
from urlpulse.web.rendering import redirect, render

LABELS = {"name": "Name", "access": "Level", "scope": "Scope", "expires": "Expires after"}
DONE = {"saved": "Saved. It holds from now on.", "removed": "Removed. It lets nobody in any more."}


@needs(accounts.list_users)
async def show(request: web.Request) -> web.Response:
    store = store_of(request)
    users, keys, now = await accounts.list_users(store), await accounts.list_keys(store), await store.now()
    return await render(request, "accounts.html", outcomes=DONE, users=users, keys=keys, now=now)


@needs(accounts.add_user)
async def show_form(request: web.Request) -> web.Response:
    return await _form(request, {})


@needs(accounts.edit_user)
async def show_user(request: web.Request) -> web.Response:
    name = request.query.get("name", "")
    if not (stored := await _fields_of(request, name)):
        raise NotFound("there is no such user")
    return await _form(request, forms.opened_on(stored) | {"name": name})


@needs(accounts.add_user)
async def save(request: web.Request) -> web.Response:
    store, form = store_of(request), await read_form(request)
    name = form.get("name", "").strip()
    try:
        if request[PATH] == "/users/edit":
            forms.catch_up(form, await _fields_of(request, name), LABELS)
        access, tags = form.get("access", "").strip(), form.get("scope", "").strip()
        scope = [tags] if tags else []
        if request[PATH] == "/keys/add":
            key, token = await accounts.add_key(
                store, name, access, scope, forms.duration_in(form, "expires") or None
            )
            return await render(request, "account_secret.html", account=key, token=token)
        if request[PATH] == "/users/add":
            return await _invitation(request, *await accounts.add_user(store, name, access, scope))
        await accounts.edit_user(store, name, access, scope)
    except (BadInput, Refused) as error:
        return await _form(request, form, Problem.of(error))
    return redirect(request, "users?done=saved")


@needs(accounts.reset_user)
async def reset(request: web.Request) -> web.Response:
    name = (await read_form(request)).get("name", "")
    return await _invitation(request, *await accounts.reset_user(store_of(request), name))


@needs(accounts.remove_user)
async def remove(request: web.Request) -> web.Response:
    operation = accounts.remove_key if request[PATH] == "/keys/remove" else accounts.remove_user
    await operation(store_of(request), (await read_form(request)).get("name", ""))
    return redirect(request, "users?done=removed")


async def offers_first_admin(request: web.Request) -> bool:
    if request[ACTOR] != SHARED["owner"] or request.app[PROCESS].settings.oidc_issuer:
        return False
    with suppress(StoreUnavailable):  # a Cluster may be without the accounts' shard
        return not await accounts.has_admin(store_of(request))
    return False


@needs(accounts.add_first_admin)
async def show_first_admin(request: web.Request) -> web.Response:
    return await login.ask_for_password(request, "", None)


@needs(accounts.add_first_admin)
async def add_first_admin(request: web.Request) -> web.Response:
    form = await read_form(request)
    name = form.get("name", "").strip()
    try:
        admin = await accounts.add_first_admin(store_of(request), name, form.get("secret.password", ""))
    except (BadInput, Refused) as error:
        return await login.ask_for_password(request, name, None, Problem.of(error))
    return await login.enter(request, admin)


async def _form(
    request: web.Request, form: Mapping[str, str], problem: Problem | None = None
) -> web.Response:
    return await render(
        request,
        "account_form.html",
        problem=problem,
        action=request[PATH][1:],
        form=form,
        error=problem and forms.explain(problem, LABELS),
        faulty=problem and problem.field,
        levels=LEVELS,
    )


async def _fields_of(request: web.Request, name: str) -> dict[str, str]:
    for user in await accounts.list_users(store_of(request)):
        if user.name == name:
            return {"access": user.access, "scope": ", ".join(user.scope)}
    return {}


async def _invitation(request: web.Request, user: Account, path: str) -> web.Response:
    return await render(request, "account_secret.html", account=user, url=login.full_link(request, path))


ROUTES = [
    web.get("/users", show),
    *(web.get(path, show_form) for path in ("/users/add", "/keys/add")),
    web.get("/users/edit", show_user),
    *(web.post(path, save) for path in ("/users/add", "/users/edit", "/keys/add")),
    web.post("/users/reset", reset),
    *(web.post(path, remove) for path in ("/users/remove", "/keys/remove")),
    web.get("/first-admin", show_first_admin),
    web.post("/first-admin", add_first_admin),
]
