"""The web role: serve on `--listen` until the process stops."""

import logging

from urlpulse.runtime.health import CannotListen, listening
from urlpulse.runtime.process import Process
from urlpulse.settings import Settings
from urlpulse.web.access import SHORTEST_GOOD_TOKEN, Access
from urlpulse.web.application import build_application
from urlpulse.web.push import RECEIVER

log = logging.getLogger(__name__)


def validate(settings: Settings) -> None:
    access = Access(settings)
    if any(len(token) < SHORTEST_GOOD_TOKEN for token in access.tokens.values()):
        why = "can be guessed, and is refused while wrong ones come from the same address"
        log.warning("A token of under %d characters %s", SHORTEST_GOOD_TOKEN, why)
    if access.public_host and not access.tokens:
        log.warning("There is no --token: whoever reaches --public-url can change the monitors")


async def run(process: Process) -> None:
    settings = process.settings
    try:
        application = build_application(process)
        async with listening(application, *settings.listen) as address:
            address = address.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
            log.info("The dashboard is at %s", address)
            await application[RECEIVER].run()
    except CannotListen as error:
        # A second plain `urlpulse` on one machine is there to share the checks.
        if settings.model_fields_set & {"role", "listen"}:
            raise
        process.status.roles.remove("web")
        log.warning("This process runs without a dashboard: %s", error)
