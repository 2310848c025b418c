"""One check of one URL. The probe knows nothing of Redis or schedules."""

from typing import TYPE_CHECKING, Any

from urlpulse.probe.config import ProbeConfig
from urlpulse.probe.files import check_files

if TYPE_CHECKING:
    from urlpulse.probe.probe import Probe

__all__ = ["Probe", "ProbeConfig", "check_files"]


def __getattr__(name: str) -> Any:
    # A command that only adds monitors should not wait for aiohttp to load.
    if name == "Probe":
        from urlpulse.probe.probe import Probe

        return Probe
    raise AttributeError(name)
