"""An incident is a span of `down`."""

from dataclasses import dataclass
from typing import Any

from urlpulse.model.monitor import Monitor
from urlpulse.model.times import iso


def incident_id(monitor_id: str, started_ms: int) -> str:
    return f"{monitor_id}-{started_ms}"


@dataclass(frozen=True, slots=True)
class Incident:
    monitor: Monitor
    started_at: float  # the first of the failures that made it
    ended_at: float | None
    reason: str
    detail: str
    maintenance: bool  # it has lain within maintenance from start to end

    @property
    def id(self) -> str:
        return incident_id(self.monitor.id, round(self.started_at * 1000))

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "monitor": self.monitor.id,
            "url": self.monitor.shown_url,
            "name": self.monitor.name,
            "started_at": iso(self.started_at),
            "ended_at": iso(self.ended_at),
            "reason": self.reason,
            "detail": self.detail,
            "maintenance": self.maintenance,
        }
