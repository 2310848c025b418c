"""Each setting, declared once: its flag, variable, help and line in the reference follow from `Settings`.

Values come from flags, variables and `.env`, in that order of strength.
"""

import ipaddress
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, TypeAdapter, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from urlpulse import __version__
from urlpulse.model.account import GroupAccess
from urlpulse.model.address import MAX_RULES, parse_max_rate
from urlpulse.model.encoding import guess_encoding
from urlpulse.model.errors import BadInput
from urlpulse.model.options import PARSERS
from urlpulse.model.sizes import parse_size
from urlpulse.model.text import is_printable, printable
from urlpulse.model.times import parse_duration
from urlpulse.model.url import complete_web_url, split_web_url

ROLES = ("clock", "worker", "notifier", "web")
MOST_SHARDS = 256
USER_AGENT = f"Mozilla/5.0 (compatible; URLPulse/{__version__})"


class Flag(NamedTuple):
    """A setting as users see it."""

    name: str
    group: str
    value: str | None  # what to call the value in help; None for a switch
    default: str | None
    help: str
    repeatable: bool

    @property
    def option(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return "URLPULSE_" + self.name.upper()


def _group(title: str) -> Callable[..., Any]:
    def declare(value: str | None, help: str, default: Any = None, **limits: Any) -> Any:
        """A default is written as a user would give it."""
        return Field(default, description=help, json_schema_extra={"group": title, "value": value}, **limits)

    return declare


def _words(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


def _roles(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    names = value.lower().replace(",", " ").split() or [""]
    for name in names:
        if name not in (*ROLES, "all"):
            raise BadInput(f"'{printable(name, 40)}' is not a role; choose from {', '.join(ROLES)} or all")
    return tuple(role for role in ROLES if role in names or "all" in names)


def _share(value: Any) -> float:
    found = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]+)?) ?%?", str(value).strip())
    if not found or float(found[1]) > 100:
        raise BadInput("must be a percentage such as 10%")
    return float(found[1]) / 100


def _number_or_auto(least: int, most: int) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        if str(value).strip().lower() == "auto":
            return "auto"
        try:
            return TypeAdapter(Annotated[int, Field(ge=least, le=most)]).validate_python(value)
        except ValidationError:
            lowest = f"greater than {least - 1}" if least else "at least 0"
            raise BadInput(f"must be {lowest} and at most {most}, or auto") from None

    return parse


def _off_is_0(value: Any) -> Any:
    return 0 if str(value).strip().lower() == "off" else value


def _max_rates(values: list[str]) -> list[str]:
    rules = [part for value in values for part in value.split(",") if part]
    if len(rules) > MAX_RULES:
        raise BadInput(f"there can be {MAX_RULES:,} rules")
    for rule in rules:
        parse_max_rate(rule)
    return rules


def _host_and_port(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    found = re.fullmatch(r"(?:(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9_.-]*)):)?([0-9]{1,5})", value.strip())
    if not found or int(found[3]) > 65535:
        raise BadInput("must be an address such as 127.0.0.1:8080")
    host = found[1] or found[2]
    return host or ("127.0.0.1" if host is None else "0.0.0.0"), int(found[3])


def _networks(values: list[str]) -> list[str]:
    networks = [part for value in values for part in value.split(",") if part]
    for network in networks:
        try:
            ipaddress.ip_network(network, strict=False)
        except ValueError:
            raise BadInput(f"'{printable(network, 60)}' is not a range such as 10.0.0.0/8") from None
    return networks


def _url(value: str) -> str:
    try:
        return complete_web_url(value)
    except BadInput:
        raise BadInput("must be an http or https URL") from None  # not quoted: its path may be a secret


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().rstrip(".") == "localhost"


def is_safe_for_secrets(url: str) -> bool:
    try:
        parts = split_web_url(url)
    except BadInput:
        return False
    return not parts.login and (parts.scheme == "https" or is_loopback(parts.host))


def _issuer(url: str) -> str:
    if not is_safe_for_secrets(url):
        raise BadInput("must be an https URL, with no password in it")
    return url


def _group_rules(rules: list[str]) -> list[str]:
    for rule in rules:
        GroupAccess.parse(rule)
    return rules


def _matching(pattern: str, meaning: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value) or not is_printable(value):
            raise BadInput(f"must be {meaning}")
        return value

    return check


AnyCase = BeforeValidator(str.lower)
Duration = Annotated[float, BeforeValidator(parse_duration)]
Period = Annotated[float, Field(ge=0.05), BeforeValidator(parse_duration)]
Url = Annotated[str, AfterValidator(_url)]
Words = Annotated[list[str], NoDecode, BeforeValidator(_words)]
Issuer = Annotated[Url, AfterValidator(_issuer)]
GroupRules = Annotated[Words, AfterValidator(_group_rules)]
Networks = Annotated[Words, AfterValidator(_networks)]
Namespace = Annotated[str, AfterValidator(_matching(r"[\w.:-]{1,64}", "up to 64 letters, digits or .:_-"))]
Location = Annotated[str, AfterValidator(_matching(r".{1,64}", "one line of up to 64 characters"))]
UserAgent = Annotated[str, AfterValidator(_matching(r".{1,1024}", "one line of text"))]
Roles = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_roles)]
LogFormat = Annotated[Literal["text", "json"], AnyCase]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], AnyCase]
Embedded = Literal["always", "all-roles", "never"]
Size = Annotated[int, BeforeValidator(parse_size)]
CountOrOff = Annotated[int, BeforeValidator(_off_is_0), Field(ge=0, le=10**9)]
Share = Annotated[float, BeforeValidator(_share)]  # from 0 to 1
Interval = Annotated[float, BeforeValidator(PARSERS["interval"])]
Timeout = Annotated[float, BeforeValidator(PARSERS["timeout"])]
Concurrency = Annotated[int | Literal["auto"], BeforeValidator(_number_or_auto(1, 100_000))]
Processes = Annotated[int | Literal["auto"], BeforeValidator(_number_or_auto(0, 256))]
MaxRates = Annotated[Words, AfterValidator(_max_rates)]
Address = Annotated[tuple[str, int], NoDecode, BeforeValidator(_host_and_port)]

_process = _group("Process")
_redis = _group("Redis")
_history = _group("History")
_joining = _group("Joining")
_sources = _group("Sources")
_checks = _group("Checks")
_alerts = _group("Alerts")
_web = _group("Web")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="URLPULSE_",
        env_file=".env",
        env_ignore_empty=True,
        extra="ignore",
        hide_input_in_errors=True,
        defer_build=True,  # --help needs only the declarations
    )

    role: Roles = _process("ROLES", "clock, worker, notifier or web; comma-separated", "all")
    processes: Processes = _process(
        "N|auto", "worker processes; auto adds them as needed, and 0 is one for every core", "auto"
    )
    grace: Duration = _process("DURATION", "time that running checks get to finish after SIGTERM", "5s")
    log_format: LogFormat = _process("FORMAT", "text or json", "text")
    log_level: LogLevel = _process("LEVEL", "debug, info, warning or error", "info")

    redis_url: SecretStr | None = _redis("URL", "the Redis to use; without it, an embedded one")
    data_dir: Path | None = _redis(
        "FOLDER", "where the embedded Redis lives; by default the user's data folder"
    )
    embedded: Embedded = _redis(
        "WHEN", "who may use the embedded Redis: always, all-roles or never", "always"
    )
    namespace: Namespace = _redis("NAME", "prefix of every key", "urlpulse")
    shards: int = _redis(
        "N", "parts to split the store into; read only when it is created", "1", ge=1, le=MOST_SHARDS
    )

    check_log: Size = _history("SIZE", "Redis memory for past checks; 0 keeps none", "256MiB")
    results_stream: CountOrOff = _history("N", "keep about the last N results in a Redis stream", 0)
    keep_removed: Duration = _history("DURATION", "how long removed monitors stay in the trash", "45d")

    join: Url | None = _joining(
        "URL", "a worker gets its work from this web role, and not from Redis", repr=False
    )
    join_token: SecretStr | None = _joining("TOKEN", "its location's token, from 'urlpulse location add'")
    join_plain_http: bool = _joining(None, "allow --join with http:// to another machine", False)

    source: Words = _sources("[NAME=]LIST", "a file or URL that the clock follows", [], repr=False)
    ring: str | None = _sources("KEY", "a Redis list of URLs that the clock follows")
    source_interval: Period | None = _sources(
        "DURATION", "rest between looks at a source: 0.25s for a file, 1s for a ring, 60s for a URL"
    )
    max_remove: Share = _sources(
        "PERCENT", "the most that one sync may remove; ten are always allowed", "10%"
    )
    interval: Interval = _sources("DURATION", "for monitors from a source or ring that name none", "60s")
    timeout: Timeout = _sources("DURATION", "for monitors from a source or ring that name none", "10s")

    concurrency: Concurrency = _checks("N|auto", "the most checks in flight in each worker process", "auto")
    max_rate: MaxRates = _checks("[HOST|CIDR=]N", "the most checks a second at one address", [])
    location: Location = _checks("NAME", "where this worker is", "default")
    private: bool = _checks(None, "this worker takes only monitors that name its location", False)
    canary: Url | None = _checks("URL", "a URL whose failure means that our own network is gone", repr=False)
    user_agent: UserAgent = _checks("TEXT", "sent with checks", USER_AGENT)
    dns_server: Words = _checks("ADDRESS[:PORT]", "used instead of the system's", [])
    deny: Networks = _checks(
        "CIDR", "addresses that checks and stored channels may not reach, besides link-local", []
    )
    allow: Networks = _checks("CIDR", "addresses that checks may reach although denied", [])
    proxy_from_env: bool = _checks(None, "obey http_proxy, https_proxy and no_proxy", False)

    notify: Words = _alerts("[NAME[:TAGS]=]URL", "a channel for alerts", [], repr=False)
    webhook_secret: SecretStr | None = _alerts("SECRET", "signs webhooks by the Standard Webhooks scheme")
    group_interval: Period = _alerts("DURATION", "time between digests in a storm", "30s")
    remind: Period | None = _alerts("DURATION", "repeat what is still down this often")
    heartbeat_url: Url | None = _alerts(
        "URL", "pinged while checks complete, for a dead man's switch", repr=False
    )
    rdap_url: Url = _alerts(
        "URL", "the RDAP bootstrap file, for domain_warning", "https://data.iana.org/rdap/dns.json"
    )
    public_url: Url | None = _alerts("URL", "where people reach the dashboard; alerts link to it")

    listen: Address = _web("HOST:PORT", "the web role's address; others serve health on it", "127.0.0.1:8080")
    token: SecretStr | None = _web("TOKEN", "for the API, and to log in to the dashboard")
    read_token: SecretStr | None = _web("TOKEN", "a second token, which can only read")
    no_auth: bool = _web(
        None, "ask for no login; only on loopback, and a token, user or key overrules it", False
    )
    oidc_issuer: Issuer | None = _web("URL", "the OpenID Connect provider for single sign-on")
    oidc_client: str | None = _web("ID", "URLPulse's client id there")
    oidc_secret: SecretStr | None = _web("SECRET", "its client secret")
    oidc_access: GroupRules = _web("GROUP=LEVEL[:TAG,TAG]", "what a group may do; others are refused", [])

    @property
    def group_access(self) -> list[GroupAccess]:
        return [GroupAccess.parse(rule) for rule in self.oidc_access]


FLAGS = {
    name: Flag(
        name,
        default=field.default or None,
        help=field.description or "",
        repeatable=field.default == [],
        **cast(dict[str, Any], field.json_schema_extra),
    )
    for name, field in Settings.model_fields.items()
}


def load_settings(**flags: Any) -> Settings:
    try:
        given: dict[str, Any] = {**flags, "_env_file_encoding": _env_file_encoding()}
        return Settings(**given)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        flag = FLAGS[str(first["loc"][0])]
        why = first["msg"].removeprefix("Value error, ").replace("Input should", "must")
        named = flag.option if flag.name in flags else flag.variable
        raise BadInput(f"{named}: {why}", field=flag.name) from None
    except (OSError, UnicodeError) as error:
        why = error.strerror or "" if isinstance(error, OSError) else "it is not UTF-8"
        raise BadInput(f".env cannot be read: {why}") from None


def _env_file_encoding() -> str:
    """PowerShell's `>` writes UTF-16, and Notepad may put a byte-order mark before UTF-8."""
    path = Path(".env")
    return (path.is_file() and guess_encoding(path.read_bytes())) or "utf-8"
