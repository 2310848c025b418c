"""The web role: serve on `--listen` until the process stops."""

import logging

from aiohttp import web

from urlpulse.health import CannotListen, health_routes, listening
from urlpulse.process import Process
from urlpulse.settings import Settings

log = logging.getLogger(__name__)


def validate(settings: Settings) -> None:
    pass


async def run(process: Process) -> None:
    settings = process.settings
    application = web.Application()
    application.add_routes(health_routes(process))
    try:
        async with listening(application, *settings.listen) as address:
            log.info("The dashboard is at %s", address)
            await process.stopping.wait()
    except CannotListen as error:
        # A second plain `urlpulse` on one machine is there to share the checks.
        if settings.model_fields_set & {"role", "listen"}:
            raise
        process.status.roles.remove("web")
        log.warning("This process runs without a dashboard: %s", error)
