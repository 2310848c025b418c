"""Trading a token for a cookie."""

from aiohttp import web

from urlpulse.web.access import Right
from urlpulse.web.bodies import read_form
from urlpulse.web.context import ACCESS, LOGIN, LOGOUTS, RIGHT, is_own_page
from urlpulse.web.kept_forms import MAX_PACKED, KeptForm
from urlpulse.web.problems import Problem
from urlpulse.web.rendering import redirect, render


async def show(request: web.Request) -> web.Response:
    wanted = _own_page(request.query.get("next", ""))
    if request[RIGHT]:
        return redirect(request, wanted)
    return await ask(request, wanted=wanted)


async def ask(
    request: web.Request, problem: Problem | None = None, *, wanted: str = "", kept: KeptForm | None = None
) -> web.Response:
    response = await render(
        request,
        "login.html",
        status=problem.status if problem else 200,
        wanted=wanted,
        kept=kept,
        error=problem and problem.detail,
        logout_waits="logout_waits" in request.query,
    )
    response.headers.update(problem.headers if problem else {})
    return response


async def log_in(request: web.Request) -> web.Response:
    access, form = request.app[ACCESS], await read_form(request, MAX_PACKED)
    wanted, kept = _own_page(form.get("next", "")), KeptForm.unpack(form.get("kept", ""))
    try:
        right = access.right_of_token(request, form.get("token", ""))
        if not right:
            raise Problem(403, "that is not the token")
        if kept and right < Right.WRITE:
            raise Problem(403, "that token can only read")
    except Problem as problem:
        return await ask(request, problem, wanted=wanted, kept=kept)
    request[RIGHT] = right
    response = await render(request, "logged_in.html", kept=kept) if kept else redirect(request, wanted)
    response.headers["Set-Cookie"] = access.login_cookie(request, right)
    return response


async def log_out(request: web.Request) -> web.Response:
    login = request.get(LOGIN)
    is_done = not login or await request.app[LOGOUTS].end(login)
    response = redirect(request, "login" if is_done else "login?logout_waits")
    response.headers["Set-Cookie"] = request.app[ACCESS].logout_cookie(request)
    return response


def _own_page(path: str) -> str:
    return path if is_own_page(path) else ""


ROUTES = [web.get("/login", show), web.post("/login", log_in), web.post("/logout", log_out)]
