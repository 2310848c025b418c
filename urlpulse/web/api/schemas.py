"""What the API gives, and the options that it takes. The values of options are judged by model/options.py."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from urlpulse.model.options import MAX_TAGS

State = Literal["down", "stale", "pending", "up", "paused"]
Duration = Annotated[float | str, Field(description="Seconds, or text such as `1h30m`", examples=["30s"])]
Rules = Annotated[list[str] | str, Field(description="All must hold")]
Share = Annotated[float, Field(ge=0, le=1)]


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str


class MonitorOptions(BaseModel):
    """`null` stands for the default, and `***` for the stored secret."""

    url: str = Field(default_factory=str, examples=["https://example.com/health"])
    name: str | None = Field(None, min_length=1, max_length=200)
    tags: list[str] | None = Field(None, max_length=MAX_TAGS)
    interval: Duration | None = None
    timeout: Duration | None = None
    failures: int | None = Field(None, ge=1, le=100)
    recoveries: int | None = Field(None, ge=1, le=100)
    paused: bool | None = None
    method: str | None = Field(None, examples=["GET"])
    headers: dict[str, str] | None = None
    body: str | None = None
    expect_status: str | int | None = Field(None, examples=["200-299,401"])
    max_redirects: int | None = Field(None, ge=0, le=30)
    expect_text: Rules | None = None
    reject_text: Rules | None = None
    expect_regex: Rules | None = None
    expect_json: Rules | None = None
    expect_header: Rules | None = None
    expect_url: str | None = None
    max_latency: Duration | None = None
    max_body: int | str | None = Field(None, description="Bytes, or text such as `2MiB`")
    insecure: bool | None = None
    cert_warning: Duration | None = None
    resolve: str | None = Field(None, description="The address to connect to, whatever DNS says")
    ip_version: Literal[4, 6] | None = None
    every_address: bool | None = None
    proxy: str | None = None


class NewMonitor(MonitorOptions):
    url: str = Field(examples=["https://example.com/health"])
    id: str | None = Field(None, pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")


class Result(BaseModel):
    url: str
    at: datetime
    verdict: Literal["up", "down", "unknown"]
    reason: str
    detail: str
    http_status: int | None
    latency_ms: float
    final_url: str | None
    address: str | None
    cert_expires_at: datetime | None
    location: str | None
    worker: str | None
    evidence: dict[str, Any] | None = None


class Monitor(BaseModel):
    """Durations are seconds. Passwords, header values and the body are shown as `***`."""

    id: str
    url: str
    name: str | None
    tags: list[str]
    interval: float
    timeout: float
    failures: int
    recoveries: int
    paused: bool
    method: str
    headers: dict[str, str]
    body: str | None
    expect_status: str
    max_redirects: int
    expect_text: list[str]
    reject_text: list[str]
    expect_regex: list[str]
    expect_json: list[str]
    expect_header: list[str]
    expect_url: str | None
    max_latency: float | None
    max_body: int
    insecure: bool
    ca_file: str | None
    client_cert: str | None
    client_key: str | None
    cert_warning: float
    resolve: str | None
    ip_version: Literal[4, 6] | None
    every_address: bool
    proxy: str | None
    sources: list[str]
    by_hand: bool
    edited: list[str] = Field(description="The options that outlive a sync")
    state: State
    since: datetime | None
    flapping: bool
    last: Result | None


class Uptime(BaseModel):
    uptime: Share | None = Field(description="Of the time with a verdict")
    coverage: Share = Field(description="The share of the span that has a verdict")
    downtime_s: float
    latency_ms: float | None


class Incident(BaseModel):
    id: str
    monitor: str
    url: str
    name: str | None
    started_at: datetime
    ended_at: datetime | None
    reason: str
    detail: str
    maintenance: bool


class WholeMonitor(Monitor):
    recent: list[Result]
    uptime: dict[str, Uptime] = Field(description="For `24h`, `7d`, `30d` and `90d`")
    incidents: list[Incident]
    last_failure: Result | None
    maintenance: bool
    change: Literal["added", "changed", "unchanged"] | None = Field(None, description="What the request did")


class MonitorPage(BaseModel):
    items: list[Monitor]
    next: str | None


class BulkChange(BaseModel):
    selected: int
    changed: int
    removed: int
    unchanged: int


class Tags(BaseModel):
    items: list[str]


class Note(BaseModel):
    where: str
    why: str


class Difference(BaseModel):
    change: Literal["added", "changed", "removed"]
    id: str
    url: str
    name: str | None
    options: dict[str, tuple[Any, Any]] = Field(description="Before and after")


class ListChange(BaseModel):
    added: int
    changed: int
    removed: int
    unchanged: int
    released: int = Field(description="Left to the other sources that name them")
    restored: int = Field(description="Given their exported history")
    repeated: int
    skipped: list[Note]
    skipped_count: int
    warnings: list[Note]
    dry_run: bool
    differences: list[Difference] = Field([], description="Of a dry run: the first of each kind")
    refusal: str | None = Field(None, description="Of a dry run: why the sync would be refused")


class Source(BaseModel):
    name: str
    monitors: int
    last_success: datetime | None
    trouble: str | None
    trouble_since: datetime | None


class Sources(BaseModel):
    items: list[Source]


class Window(BaseModel):
    id: str
    monitors: list[str]
    tags: list[str]
    duration: float
    cron: str | None
    timezone: str
    note: str | None
    starts_at: datetime | None
    ends_at: datetime | None
    active: bool


class Windows(BaseModel):
    items: list[Window]


class Incidents(BaseModel):
    items: list[Incident]


class Figures(Uptime):
    incidents: int
    since: datetime
    until: datetime


class MonitorFigures(Figures):
    id: str
    url: str
    name: str | None


class TagFigures(Figures):
    tag: str
    monitors: int


class Report(BaseModel):
    items: list[MonitorFigures | TagFigures]


class FleetProblem(BaseModel):
    cause: str
    detail: str


class Queue(BaseModel):
    depth: int
    lag_ms: int


class Status(BaseModel):
    keeping_up: bool
    problems: list[FleetProblem]
    warnings: list[str]
    monitors: int
    states: dict[State, int]
    queued: int
    queues: dict[str, Queue]
    lag_ms: int
    missed: int
    checks: int
    last_result_at: datetime | None
    clocks: int
    workers: int
    notifiers: int
    processes: list[dict[str, Any]]
    shards: int
    corrupt: int
    sources: list[Source]
    channels: list[dict[str, Any]]
