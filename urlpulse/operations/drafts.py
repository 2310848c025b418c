"""A monitor that is being written in a form: trying it, and adding it without touching another."""

from collections.abc import Mapping
from contextlib import aclosing
from typing import Any

from urlpulse.model.definition import Definition
from urlpulse.model.errors import BadInput, Refused
from urlpulse.model.monitor import Monitor, Options, monitor_id
from urlpulse.model.options import check_together
from urlpulse.model.result import Result
from urlpulse.model.view import MonitorView
from urlpulse.operations import monitors
from urlpulse.operations.masks import differences, refuse_secrets_elsewhere, unmasked
from urlpulse.settings import Settings
from urlpulse.store import identity, views
from urlpulse.store.store import Store

MAX_TRIALS = 4  # at once, in one process


class AlreadyMonitored(Refused):
    def __init__(self, others: list[Monitor]) -> None:
        super().__init__("that URL is monitored already, with other options")
        self.others = others


async def add(store: Store, given: Mapping[str, Any], *, as_another: bool = False) -> tuple[str, bool]:
    """The id, and whether it is new: sending the same twice adds one monitor."""
    options = _new(given)
    others = await views.read(store, await views.ids_with_url(store, options["url"]))
    wanted = Definition().added(options).options
    for other in others:
        if other.definition.options == wanted and options.get("id") in (None, other.monitor.id):
            return other.monitor.id, False
    if others and not as_another:
        raise AlreadyMonitored([other.monitor for other in others])
    new_id = options.get("id") or await identity.unused_id(store, monitor_id(options))
    await monitors.add(store, [{**given, "id": new_id}], only_new=True)
    return new_id, True


def written(given: Mapping[str, Any], stored: MonitorView | None) -> Monitor:
    """The monitor that saving would give."""
    if stored is None:
        options = _new(given)
        return Definition().added(options).monitor(monitor_id(options))
    edited = stored.definition.edited(unmasked(differences(given, stored.monitor), stored.monitor))
    check_together(edited.options)
    monitor = edited.monitor(stored.monitor.id)
    refuse_secrets_elsewhere(given, stored.monitor, monitor)
    return monitor


class Trials:
    """Checks that this process makes at once, and that are stored nowhere."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._running = 0

    @property
    def are_possible(self) -> bool:
        """A web role alone may stand where checks are not meant to go, and lack the workers' --deny."""
        return "worker" in self._settings.role

    async def run(self, monitor: Monitor) -> Result:
        from urlpulse.operations.check import check

        self._require_suited(monitor)
        if self._running >= MAX_TRIALS:
            raise Refused(f"{MAX_TRIALS} monitors are being tried already; try again in a moment")
        self._running += 1
        try:
            async with aclosing(check(self._settings, [monitor])) as batches:
                ((_, result),) = await anext(batches)
            return result
        finally:
            self._running -= 1

    def _require_suited(self, monitor: Monitor) -> None:
        here = self._settings.location
        if not self.are_possible:
            raise Refused("it cannot be tried, since this process makes no checks", code="not_a_worker")
        if monitor.is_push:
            raise Refused("a push:// monitor waits for its job to call, so there is nothing to try")
        if monitor.locations and here not in monitor.locations:
            raise Refused(f"it cannot be tried from here: it does not name this process's location, {here}")
        if self._settings.private and not monitor.locations:
            raise Refused(f"it cannot be tried from here: {here} checks only the monitors that name it")


def _new(given: Mapping[str, Any]) -> Options:
    if given.get("url") is None:
        raise BadInput("a monitor needs a url", field="url")
    options = {name: value for name, value in unmasked(given, None).items() if value is not None}
    check_together(options)
    return options
