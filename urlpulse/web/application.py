"""The routes, and what happens to every request on its way in and out."""

from collections.abc import Iterable
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from urlpulse.joining.admission import Admission
from urlpulse.model.errors import URLPulseError
from urlpulse.model.url import split_url
from urlpulse.operations.drafts import Trials
from urlpulse.operations.logins import Logouts
from urlpulse.runtime.health import health_routes
from urlpulse.runtime.process import Process
from urlpulse.web import api, assets, joining, metrics, pages, public, push
from urlpulse.web.access import READING_METHODS, Access, Right
from urlpulse.web.bodies import UPLOADS
from urlpulse.web.context import ACCESS, LOGIN, LOGOUTS, PATH, PROCESS, RIGHT, page_of, require_writing
from urlpulse.web.kept_forms import KeptForm
from urlpulse.web.pages import login, monitor_form
from urlpulse.web.problems import Problem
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
    routes = [*health, *for_anyone, *login.ROUTES, *pages.ROUTES, *api.ROUTES, *metrics.ROUTES]
    url = process.settings.public_url
    prefix = split_url(url).target.partition("?")[0].rstrip("/") if url else ""
    gate = _Gate(prefix, _handlers(health), _handlers(for_anyone), _handlers(login.ROUTES))

    application = web.Application(middlewares=[gate.admit])
    application[PROCESS], application[ACCESS] = process, Access(process.settings)
    application[UPLOADS], application[public.RECENT_PAGES] = set(), public.RecentPages()
    application[joining.ADMISSION] = Admission(process)
    application[push.RECEIVER] = push.Receiver(process)
    application[LOGOUTS], application[monitor_form.TRIALS] = Logouts(process), Trials()
    application.on_cleanup.append(_close)
    application.on_response_prepare.append(_add_headers)
    application.add_routes(routes)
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
        request[PATH], request[RIGHT] = path, Right.NONE
        try:
            await self._check(request)
            return await handler(request)
        except Exception as error:
            return await _explain(request, Problem.of(error))

    async def _check(self, request: web.Request) -> None:
        access, handler = request.app[ACCESS], request.match_info.handler
        if handler in self._for_anyone:
            if not access.tokens:  # with one, a proxy may publish these under a name of their own
                access.check_host(request)
            return
        access.check_host(request)
        access.check_origin(request)
        if handler in self._logging_in or request.match_info.http_exception:
            try:
                await _identify(request)
            except (Problem, URLPulseError):  # logging in and out must work without Redis
                request[RIGHT] = Right.NONE
                if handler is login.log_out and LOGIN not in request:
                    raise  # its cookie was not looked at, and would go on working
            return
        request[_GUARDED] = True
        await _identify(request)
        if request[RIGHT] == Right.NONE:
            raise Problem(401, "send a valid token as Authorization: Bearer", {"WWW-Authenticate": "Bearer"})
        if request.method not in READING_METHODS:
            require_writing(request)


async def _identify(request: web.Request) -> None:
    """If Redis cannot say whether the login has ended, the right serves only to show why."""
    request[RIGHT], found = request.app[ACCESS].identify(request)
    if found:
        request[LOGIN] = found
        if await request.app[LOGOUTS].has_ended(found, reading=request.method in READING_METHODS):
            request[RIGHT] = Right.NONE


def _handlers(routes: Iterable[web.RouteDef]) -> set[object]:
    return {route.handler for route in routes}


async def _explain(request: web.Request, problem: Problem) -> web.StreamResponse:
    if problem.status >= 500 and request[RIGHT] == Right.NONE:  # the cause names our own machines
        problem = Problem(problem.status, "the status cannot be read at the moment", problem.headers)
    if request[PATH].startswith(_FOR_PROGRAMS) or "text/html" not in request.headers.get("Accept", ""):
        return problem.to_response()
    reading, page = request.method in READING_METHODS, page_of(request)
    # Those whose cookie cannot be judged yet need the login form too: most have one of an old token.
    needs_login = request.get(_GUARDED) and problem.status in (401, 429) and not request[RIGHT]
    may_pass = needs_login or problem.status >= 500
    kept = await KeptForm.of(request) if may_pass and request.get(_GUARDED) else None
    if needs_login and reading:
        return redirect(request, f"login?{urlencode({'next': page})}" if page else "login")
    if needs_login:
        ended = Problem(problem.status, "your login has ended, so nothing was changed", problem.headers)
        return await login.ask(request, ended, kept=kept)
    response = await render(
        request, "problem.html", status=problem.status, problem=problem, reading=reading, kept=kept
    )
    response.headers.update(problem.headers)
    return response


async def _close(application: web.Application) -> None:
    application[LOGOUTS].close()


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in HEADERS.items():
        if name == "Server" or name not in response.headers:
            response.headers[name] = value
