"""Trading a password, a token or a one-time link for a cookie."""

from contextlib import suppress

from aiohttp import web

from urlpulse.model.account import Account
from urlpulse.model.errors import BadInput, Refused, StoreUnavailable
from urlpulse.operations import accounts, audit, logins, passwords
from urlpulse.web import actors
from urlpulse.web.bodies import read_form
from urlpulse.web.context import ACCESS, ACTOR, PROCESS, is_own_page, store_of
from urlpulse.web.kept_forms import MAX_PACKED, KeptForm
from urlpulse.web.problems import Problem
from urlpulse.web.rendering import redirect, render

WITHOUT_REDIS = "Redis is away, so no login can be checked; 'urlpulse doctor' says why"


async def show(request: web.Request) -> web.Response:
    """Fetching a link does not use it up, since chat programs and browsers fetch what nobody has opened."""
    wanted, secret = own_page(request.query.get("next", "")), request.query.get("link", "")
    if request[ACTOR].level and not secret:
        return redirect(request, wanted)
    return await ask(request, wanted=wanted, secret=secret)


async def ask(
    request: web.Request,
    problem: Problem | None = None,
    *,
    wanted: str = "",
    kept: KeptForm | None = None,
    secret: str = "",
    name: str = "",
) -> web.Response:
    tokens, takes_password = request.app[ACCESS].tokens, True
    with suppress(StoreUnavailable):
        if not problem or problem.status != 503:  # or Redis would be waited for twice
            takes_password = await accounts.has_users(store_of(request))
    fetch = [request.headers.get(name) for name in ("Sec-Fetch-Site", "Sec-Fetch-User", "Sec-Purpose")]
    response = await render(
        request,
        "login.html",
        problem=problem,
        wanted=wanted,
        kept=kept,
        error=problem and problem.detail,
        takes_token="write" in tokens if kept else bool(tokens),
        takes_password=takes_password,
        signs_on=bool(request.app[PROCESS].settings.oidc_issuer),
        name=name,
        secret=secret,
        by_hand=fetch == ["none", "?1", None] and not problem,
    )
    response.headers.update(problem.headers if problem else {})
    return response


async def log_in(request: web.Request) -> web.Response:
    form = await read_form(request, MAX_PACKED)
    wanted, kept = own_page(form.get("next", "")), KeptForm.unpack(form.get("kept", ""))
    secret, name = form.get("link", ""), form.get("name", "").strip()[:100]
    who: Account | str
    try:
        if "password" in form:
            who = await _by_password(request, name, form["password"])
        elif not secret:
            who = request.app[ACCESS].kind_of_token(request, form.get("token", "")) or ""
        elif await logins.use_link(store_of(request), secret):
            who = "owner"
        elif request[ACTOR].level:  # whoever used it has opened it again
            return redirect(request, wanted)
        else:
            raise Problem(403, "that link has been used, or has run out")
        if not who:
            raise Problem(403, "that is not the token")
        if kept and who == "read":
            raise Problem(403, "that token can only read")
        cookie = await actors.log_in(request, who)
    except StoreUnavailable:
        return await ask(request, Problem(503, WITHOUT_REDIS), wanted=wanted, kept=kept, secret=secret)
    except (Problem, Refused) as error:
        if (problem := Problem.of(error)).status == 403:  # not those who are only told to wait
            await audit.note_failed_login(store_of(request), name, problem.detail, request.remote)
        return await ask(request, problem, wanted=wanted, kept=kept, name=name)
    response = await render(request, "logged_in.html", kept=kept) if kept else redirect(request, wanted)
    response.headers["Set-Cookie"] = cookie
    return response


async def _by_password(request: web.Request, name: str, password: str) -> Account:
    take_back = request.app[ACCESS].count_guess(request, name)
    user = await accounts.find_by_password(store_of(request), name, password)
    if not user:
        raise Problem(403, "that name or password is wrong")
    take_back()
    return user


async def show_invitation(request: web.Request) -> web.Response:
    secret = request.query.get("link", "")
    return await ask_for_password(
        request, (await accounts.find_invited(store_of(request), secret)).name, secret
    )


async def accept_invitation(request: web.Request) -> web.Response:
    store, form = store_of(request), await read_form(request)
    secret = form.get("link", "")
    try:
        user = await accounts.set_password(store, secret, form.get("password", ""))
    except (BadInput, Refused) as error:
        name = (await accounts.find_invited(store, secret)).name
        return await ask_for_password(request, name, secret, Problem.of(error))
    return await enter(request, user)


async def ask_for_password(
    request: web.Request, name: str, invitation: str | None, problem: Problem | None = None
) -> web.Response:
    """With no invitation, it is the first admin's, who also chooses a name."""
    return await render(
        request,
        "password.html",
        problem=problem,
        name=name,
        invitation=invitation,
        shortest=passwords.SHORTEST,
    )


async def enter(request: web.Request, account: Account, page: str = "", origin: str = "") -> web.Response:
    response = redirect(request, page)
    response.headers["Set-Cookie"] = await actors.log_in(request, account, origin)
    return response


async def log_out(request: web.Request) -> web.Response:
    response = redirect(request, "login")
    try:
        response.headers["Set-Cookie"] = await actors.log_out(request)
    except StoreUnavailable:
        problem = Problem(503, "Redis is away, so you are not logged out; try again when it is back")
        return await render(request, "problem.html", problem=problem, reading=False, kept=None)
    return response


def full_link(request: web.Request, path: str) -> str:
    here = request.headers.get("Origin") or f"{request.scheme}://{request.host}"
    return logins.link_to(request.app[PROCESS].settings.public_url or here, path)


def own_page(path: str) -> str:
    return path if is_own_page(path) else ""


ROUTES = [
    web.get("/login", show),
    web.post("/login", log_in),
    web.post("/logout", log_out),
    web.get("/invite", show_invitation),
    web.post("/invite", accept_invitation),
]
