"""The routes, and what happens to every request on its way in and out."""

from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from urlpulse.joining.admission import Admission
from urlpulse.model.access import STRANGER
from urlpulse.model.errors import URLPulseError
from urlpulse.model.url import split_url
from urlpulse.operations.drafts import Trials
from urlpulse.operations.oidc import Provider
from urlpulse.runtime.health import health_routes
from urlpulse.runtime.process import Process
from urlpulse.web import api, assets, joining, metrics, pages, public, push
from urlpulse.web.access import READING_METHODS, Access
from urlpulse.web.actors import actor_of, watching
from urlpulse.web.bodies import UPLOADS
from urlpulse.web.context import ACCESS, ACTOR, PATH, PROCESS, page_of
from urlpulse.web.kept_forms import KeptForm
from urlpulse.web.pages import login, monitor_form, sign_on
from urlpulse.web.permission import require_for_route
from urlpulse.web.problems import Problem
from urlpulse.web.push_receiver import Receiver
from urlpulse.web.rendering import redirect, render

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "URLPulse",
}
_FOR_PROGRAMS = ("/api/", "/openapi.json", "/metrics")
_GUARDED = web.RequestKey("guarded", bool)  # it needs a login, and no other site sent it


def build_application(process: Process) -> web.Application:
    health = health_routes(process)
    for_anyone = [*assets.ROUTES, *public.ROUTES, *joining.ROUTES]  # the last checks a token of its own
    for_anyone += push.ROUTES  # the token is in the path
    logging_in = [*login.ROUTES, *sign_on.ROUTES]
    routes = [*health, *for_anyone, *logging_in, *pages.ROUTES, *api.ROUTES, *metrics.ROUTES]
    url = process.settings.public_url
    prefix = split_url(url).target.partition("?")[0].rstrip("/") if url else ""
    gate = _Gate(prefix, _handlers(health), _handlers(for_anyone), _handlers(logging_in))

    application = web.Application(middlewares=[gate.admit])
    application[PROCESS], application[ACCESS] = process, Access(process.settings)
    application[UPLOADS], application[public.RECENT_PAGES] = set(), public.RecentPages()
    application[joining.ADMISSION] = Admission(process)
    application[push.RECEIVER] = Receiver(process)
    application[monitor_form.TRIALS] = Trials()
    application[sign_on.PROVIDER] = Provider(process.settings)
    application.on_response_prepare.append(_add_headers)
    # With the sub-path /status, `/status/` is the dashboard.
    application.add_routes(each for each in routes if not prefix or each.path != f"{prefix}/")
    if prefix:  # some proxies pass the sub-path on, and some strip it
        again = [web.RouteDef(each.method, prefix + each.path, each.handler, each.kwargs) for each in routes]
        gate.prefixed = {route.resource for route in application.add_routes(again)}
    return application


class _Gate:
    def __init__(
        self, prefix: str, health: set[object], for_anyone: set[object], logging_in: set[object]
    ) -> None:
        self._prefix, self._health, self._for_anyone = prefix, health, for_anyone
        self._logging_in = logging_in
        self.prefixed: set[object] = set()

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.match_info.handler in self._health:
            return await handler(request)
        path, prefix = request.rel_url.raw_path, self._prefix
        resource = request.match_info.route.resource
        if prefix and not resource and path == prefix:
            return web.Response(status=308, headers={"Location": f"./{prefix.rpartition('/')[2]}/"})
        if resource in self.prefixed or (not resource and path.startswith(f"{prefix}/")):
            path = path.removeprefix(prefix)
        request[PATH], request[ACTOR] = path, STRANGER
        try:
            await self._check(request)
            with watching(request):
                return await handler(request)
        except Exception as error:
            return await _explain(request, Problem.of(error))

    async def _check(self, request: web.Request) -> None:
        access, handler = request.app[ACCESS], request.match_info.handler
        if handler in self._for_anyone:
            return
        access.check_host(request)
        access.check_origin(request)
        if handler in self._logging_in or request.match_info.http_exception:
            with suppress(Problem, URLPulseError):  # these pages are for strangers too
                request[ACTOR] = await actor_of(request)
            return
        request[_GUARDED] = True
        request[ACTOR] = await actor_of(request)
        if not request[ACTOR].level:
            raise Problem(401, _how_to_get_in(access), {"WWW-Authenticate": "Bearer"})
        require_for_route(request, request[ACTOR])


def _how_to_get_in(access: Access) -> str:
    if access.tokens:
        return "send a valid key or token as Authorization: Bearer"
    return (
        "--no-auth does not hold behind a proxy or over HTTP/1.0; "
        * access.is_open
        + "send a valid key from 'urlpulse key add', or the --token that URLPulse was started with, as"
        " Authorization: Bearer."
        " For a browser, 'urlpulse login' prints a link"
    )


def _handlers(routes: Iterable[web.RouteDef]) -> set[object]:
    return {route.handler for route in routes}


async def _explain(request: web.Request, problem: Problem) -> web.StreamResponse:
    if problem.status >= 500 and request[ACTOR].scope:  # the cause names our own machines
        problem = Problem(problem.status, "this cannot be done at the moment", problem.headers)
    elif problem.status >= 500 and not request[ACTOR].level:
        why = login.WITHOUT_REDIS if request.get(_GUARDED) else "the status cannot be read at the moment"
        problem = Problem(problem.status, why, problem.headers)
    if request[PATH].startswith(_FOR_PROGRAMS) or "text/html" not in request.headers.get("Accept", ""):
        return problem.to_response()
    reading, page = request.method in READING_METHODS, page_of(request)
    if reading and problem.status == 405:  # the address of a form that was refused, asked for again
        return redirect(request, await _page_above(request))
    needs_login = request.get(_GUARDED) and problem.status == 401
    may_pass = needs_login or problem.status >= 500
    kept = await KeptForm.of(request) if may_pass and request.get(_GUARDED) else None
    if needs_login and reading:
        return redirect(request, f"login?{urlencode({'next': page})}" if page else "login")
    if needs_login:
        ended = Problem(problem.status, "your login has ended, so nothing was changed", problem.headers)
        return await login.ask(request, ended, kept=kept)
    response = await render(request, "problem.html", problem=problem, reading=reading, kept=kept, page=page)
    response.headers.update(problem.headers)
    return response


async def _page_above(request: web.Request) -> str:
    path: str = request[PATH]
    while path := path.rpartition("/")[0]:
        above = request.clone(rel_url=request.rel_url.with_path(path, encoded=True))
        if not (await request.app.router.resolve(above)).http_exception:
            break
    return path[1:]


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in HEADERS.items():
        if name == "Server" or name not in response.headers:
            response.headers[name] = value
