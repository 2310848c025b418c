"""Trading a token for a cookie."""

import re

from aiohttp import web

from urlpulse.web.bodies import read_form
from urlpulse.web.context import ACCESS, RIGHT
from urlpulse.web.rendering import redirect, render

_OWN_PAGE = re.compile(r"[a-z]*(?:/[A-Za-z0-9][\w.-]*)*(?:\?[!-~]*)?", re.ASCII)


async def show(request: web.Request) -> web.Response:
    wanted = _own_page(request.query.get("next", ""))
    if request[RIGHT]:
        return redirect(request, wanted)
    return await render(request, "login.html", wanted=wanted, error=None)


async def log_in(request: web.Request) -> web.Response:
    access, form = request.app[ACCESS], await read_form(request)
    wanted = _own_page(form.get("next", ""))
    right = access.right_of_token(form.get("token", ""))
    if not right:
        return await render(request, "login.html", status=403, wanted=wanted, error="that is not the token")
    response = redirect(request, wanted)
    response.headers["Set-Cookie"] = access.login_cookie(request, right)
    return response


async def log_out(request: web.Request) -> web.Response:
    response = redirect(request, "login")
    response.headers["Set-Cookie"] = request.app[ACCESS].logout_cookie(request)
    return response


def _own_page(path: str) -> str:
    return path if _OWN_PAGE.fullmatch(path) and not path.startswith("/") else ""


ROUTES = [web.get("/login", show), web.post("/login", log_in), web.post("/logout", log_out)]
