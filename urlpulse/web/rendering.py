"""Turning a template into a page. Jinja is loaded with the first one."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from aiohttp import web

from urlpulse import __version__
from urlpulse.model.text import counted
from urlpulse.model.times import format_duration, format_moment, iso
from urlpulse.web import assets, charts, wording
from urlpulse.web.access import Right
from urlpulse.web.context import ACCESS, RIGHT, root_of

if TYPE_CHECKING:
    from jinja2 import Environment


def render(request: web.Request, template: str, *, status: int = 200, **values: Any) -> web.Response:
    root, right = root_of(request), request[RIGHT]

    def link(path: str = "", **query: Any) -> str:
        wanted = {name: value for name, value in query.items() if value}
        return root + path + (f"?{urlencode(wanted, doseq=True)}" if wanted else "")

    page = (
        _environment()
        .get_template(template)
        .render(
            link=link,
            may_read=right >= Right.READ,
            may_write=right >= Right.WRITE,
            has_login=bool(request.app[ACCESS].tokens),
            done=wording.DONE.get(request.query.get("done", "")),
            **values,
        )
    )
    return web.Response(
        body=page.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8"
    )


def redirect(request: web.Request, path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": root_of(request) + path})


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(asset=assets.address, charts=charts, version=__version__)
    environment.filters.update(
        counted=counted,
        duration=format_duration,
        moment=format_moment,
        iso=iso,
        number="{:,}".format,
        percent=wording.percent,
        latency=wording.latency,
        option=wording.option,
        sentence=wording.sentence,
    )
    return environment
