"""The JSON types of a monitor's options. Their values are judged by model/options.py."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from urlpulse.model.errors import BadInput
from urlpulse.model.options import MAX_TAGS

Duration = Annotated[float | str, Field(description="Seconds, or text such as `1h30m`", examples=["30s"])]
Rules = Annotated[list[str] | str, Field(description="All must hold")]


class MonitorOptions(BaseModel):
    """`null` stands for the default, and `***` for the stored secret."""

    model_config = ConfigDict(strict=True, defer_build=True)

    url: str = Field(default_factory=str, examples=["https://example.com/health"])
    name: str | None = Field(None, min_length=1, max_length=200)
    tags: list[str] | str | None = Field(None, description=f"Up to {MAX_TAGS}; a comma separates them too")
    interval: Duration | None = None
    timeout: Duration | None = None
    failures: int | None = Field(None, ge=1, le=100)
    recoveries: int | None = Field(None, ge=1, le=100)
    paused: bool | None = None
    method: str | None = Field(None, examples=["GET"])
    headers: dict[str, str] | list[str] | str | None = Field(None, description="As text: `Name: value`")
    body: str | None = None
    expect_status: str | int | list[str | int] | None = Field(None, examples=["200-299,401"])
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


def well_typed(given: Mapping[str, Any]) -> Mapping[str, Any]:
    """The reader of options takes any type that can stand for text, as files need. JSON can do better."""
    try:
        NewMonitor.model_validate({**given, "url": ""})
    except ValidationError as error:
        # A fault comes once for each type that the option may have, the usual type first.
        first = {each["loc"][0]: each for each in reversed(error.errors(include_input=False))}
        for name, fault in first.items():
            if fault["type"].endswith("_type") or fault["type"] == "literal_error":
                raise BadInput(f"{name}: {fault['msg'].replace('Input should', 'must')}") from None
    return given
