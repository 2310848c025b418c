"""Turning a template into a page. Jinja is loaded with the first one."""

import asyncio
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from aiohttp import web

from urlpulse import __version__
from urlpulse.model.access import Level
from urlpulse.model.audit import as_text
from urlpulse.model.history import low_coverage
from urlpulse.model.report import budget_text, target_text
from urlpulse.model.text import counted
from urlpulse.model.times import exact_duration, format_duration, iso
from urlpulse.operations.time_slices import in_slices
from urlpulse.rules import spans
from urlpulse.rules.certificates import cert_stage, watched_expiry
from urlpulse.web import assets, charts, moments, wording
from urlpulse.web.context import ACCESS, ACTOR, root_of
from urlpulse.web.problems import Problem

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_FOLDER = Path(__file__).with_name("templates")
_templates: dict[str, "Template"] = {}


async def render(
    request: web.Request,
    template: str,
    *,
    status: int = 200,
    problem: Problem | None = None,
    outcomes: Mapping[str, str] = wording.DONE,
    **values: Any,
) -> web.Response:
    """`?done=` picks one of `outcomes` to say what was just done, so no link can put words on a page."""
    root, actor = root_of(request), request[ACTOR]

    def link(path: str = "", **query: Any) -> str:
        wanted = {name: value for name, value in query.items() if value}
        return root + path + (f"?{urlencode(wanted, doseq=True)}" if wanted else "")

    if template not in _templates:  # compiling takes too long for the event loop
        _templates[template] = await asyncio.to_thread(_compile, template)
    pieces = _templates[template].generate(
        link=link,
        may_read=actor.level >= Level.VIEWER,
        may_respond=actor.level >= Level.RESPONDER,
        may_write=actor.level >= Level.EDITOR,
        may_manage=actor.level >= Level.ADMIN,
        actor=actor,
        has_login=request.app[ACCESS].asks_for_login(request),
        done=outcomes.get(request.query.get("done", "")),
        undo=request.query.get("undo"),
        problem=problem,
        **values,
    )
    page = "".join([piece async for piece in in_slices(pieces)])
    return web.Response(
        body=page.encode(errors="replace"),
        status=problem.status if problem else status,
        content_type="text/html",
        charset="utf-8",
    )


def redirect(request: web.Request, path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": root_of(request) + path})


def _compile(template: str) -> "Template":
    """With those that it extends, imports or includes."""
    from jinja2.meta import find_referenced_templates

    environment = _environment()
    for name in find_referenced_templates(environment.parse((_FOLDER / template).read_text("utf-8"))):
        if name and name not in _templates:
            _templates[name] = _compile(name)
    return environment.get_template(template)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        asset=assets.address, as_text=as_text, charts=charts, spans=spans, version=__version__
    )
    environment.globals.update(cert_stage=cert_stage, watched_expiry=watched_expiry)
    environment.filters.update(
        counted=counted,
        duration=format_duration,
        exact_duration=exact_duration,
        in_utc=moments.in_utc,
        iso=iso,
        number="{:,}".format,
        percent=wording.percent,
        uptime=wording.uptime,
        low_coverage=low_coverage,
        target=target_text,
        budget=budget_text,
        in_zone=moments.in_zone,
        coverage=wording.coverage,
        latency=wording.latency,
        option=wording.option,
        sentence=wording.sentence,
    )
    return environment
