"""The notifier role."""

from urlpulse.model.errors import BadInput
from urlpulse.process import Process
from urlpulse.settings import Settings


def validate(settings: Settings) -> None:
    if settings.notify or settings.heartbeat_url:
        raise BadInput("this build cannot deliver to --notify or --heartbeat-url yet")


async def run(process: Process) -> None:
    await process.stopping.wait()
