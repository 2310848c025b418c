"""Looking for what will go wrong, on this machine and in Redis. Nothing here changes the store."""

import os
import secrets
import socket
import ssl
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, suppress
from pathlib import Path
from typing import NamedTuple

import aiodns

from urlpulse.joining.process import JoinedProcess
from urlpulse.model.errors import BadInput, URLPulseError
from urlpulse.model.fleet import MOST_SKEW, FleetStatus
from urlpulse.model.text import counted
from urlpulse.model.times import format_duration
from urlpulse.operations.overview import read_overview
from urlpulse.operations.redis_servers import Server, describe_masters
from urlpulse.probe import icmp
from urlpulse.probe.config import ProbeConfig
from urlpulse.runtime.limits import files_needed, raise_file_limit, slots
from urlpulse.settings import MOST_SHARDS, Settings
from urlpulse.store.keys import Keys
from urlpulse.store.layout import FORMAT
from urlpulse.store.redis.connection import connect
from urlpulse.store.redis.embedded_program import OLDEST_VERSION
from urlpulse.store.store import Store

OK, UNKNOWN, WARNING, PROBLEM = "ok", "unknown", "warning", "problem"

TIGHT_MEMORY, FULL_MEMORY = 0.8, 0.98
MOST_SHARE = 1.15  # times an equal share of the shards, for one master


class Finding(NamedTuple):
    level: str
    topic: str
    detail: str
    remedy: str | None = None
    server: str | None = None  # which master, when there are several


async def examine(settings: Settings) -> AsyncIterator[Finding]:
    dns_servers = ProbeConfig.from_settings(settings).dns_servers
    topic, examine_upstream = ("join", _examine_join) if settings.join else ("redis", _examine_redis)
    try:
        async for finding in examine_upstream(settings):
            yield finding
    except BadInput:
        raise
    except URLPulseError as error:
        yield Finding(PROBLEM, topic, str(error))
    yield _file_limit(slots(settings))
    yield await _dns(list(dns_servers))
    yield _ping()
    yield _ca_store()
    yield _openssl(ssl.OPENSSL_VERSION, ssl.OPENSSL_VERSION_INFO)


async def _examine_join(settings: Settings) -> AsyncIterator[Finding]:
    async with aclosing(JoinedProcess(settings)) as process:
        yield Finding(OK, "join", f"{process.address} admits it as {await process.hello()}")


async def _examine_redis(settings: Settings) -> AsyncIterator[Finding]:
    async with connect(settings) as connection:
        servers = await describe_masters(connection)
        yield Finding(OK, "redis", f"{connection.address} answers")
        for server in servers:
            for finding in _examine_server(server):
                yield finding._replace(server=server.name if len(servers) > 1 else None)

        with closing(Store(connection, settings.namespace, settings.shards)) as store:
            try:
                await store.open()
            except URLPulseError as error:
                yield Finding(PROBLEM, "store", str(error))
                return
            overview = await read_overview(store)
        status = overview.fleet
        held = f"{counted(status.monitors, 'monitor')} in {counted(status.shards, 'shard')}"
        yield Finding(OK, "store", f"format {FORMAT}, namespace {settings.namespace}, {held}")
        keys = [Keys(settings.namespace, shard).meta for shard in range(MOST_SHARDS if servers[1:] else 0)]
        for finding in _examine_shards(status.shards, [await connection.master_of(key) for key in keys]):
            yield finding
        for finding in _examine_fleet(status):
            yield finding
        if overview.unheard:
            yield Finding(WARNING, "channels", overview.unheard)
        for source in overview.sources:
            if source.trouble:
                yield Finding(WARNING, "source", f"{source.name}: {source.trouble}")


def _examine_shards(shards: int, masters: list[str]) -> Iterator[Finding]:
    """`masters` has that of each shard there could be. Redis places a shard by a hash, and so unevenly."""

    def most_on_one(count: int) -> int:
        return max(Counter(masters[:count]).values())

    def is_even(count: int) -> bool:
        return most_on_one(count) * len(set(masters)) <= MOST_SHARE * count

    if masters and not is_even(shards):
        better = next(filter(is_even, range(1, len(masters) + 1)), None)
        remedy = "Give each master as many of the slots of {0}, {1} and so on"
        if better:
            remedy += f"; or move with `backup`, and `restore --shards {better}` into a new --namespace"
        detail = f"one of {len(set(masters))} masters has {most_on_one(shards)} of {counted(shards, 'shard')}"
        yield Finding(WARNING, "shards", detail, remedy + ".")


def _examine_server(server: Server) -> Iterator[Finding]:
    if server.trouble:
        yield Finding(PROBLEM, "server", server.trouble, "Bring it back, or have a replica take over.")
        return
    if not server.info:
        yield Finding(
            UNKNOWN,
            "server",
            "INFO is forbidden, so its settings cannot be seen and changes do not wait for a replica",
            "Allow INFO, or see for yourself that maxmemory-policy is noeviction and that it saves to disk.",
        )
        return
    yield from (_version(server), _eviction(server), _persistence(server), _memory(server))
    if server.info.get("role") == "slave":
        yield Finding(PROBLEM, "replication", "this is a read-only replica", "Give the master's address.")
    if server.config.get("cluster-require-full-coverage") == "yes":
        detail = "cluster-require-full-coverage is yes, so one lost master stops every shard"
        yield Finding(WARNING, "coverage", detail, "Set it to no on every node.")


def _version(server: Server) -> Finding:
    if version := server.info.get("valkey_version"):
        return Finding(OK, "version", f"Valkey {version}")
    version = server.info.get("redis_version", "")
    numbers = tuple(int(part) for part in version.split(".") if part.isdecimal())
    if not numbers:
        return Finding(UNKNOWN, "version", "the server does not give it", "It must be Redis 7.0 or later.")
    if numbers < OLDEST_VERSION:
        return Finding(PROBLEM, "version", f"Redis {version}", "Upgrade to Redis 7.0 or later, or Valkey.")
    return Finding(OK, "version", f"Redis {version}")


def _eviction(server: Server) -> Finding:
    policy = server.info.get("maxmemory_policy")
    remedy = "Set maxmemory-policy to noeviction."
    if policy is None:
        return Finding(UNKNOWN, "eviction", "the server does not give its policy", remedy)
    if policy == "noeviction":
        return Finding(OK, "eviction", policy)
    if server.info.get("maxmemory") == "0":
        return Finding(WARNING, "eviction", f"{policy} can drop data once maxmemory is set", remedy)
    return Finding(PROBLEM, "eviction", f"{policy} can silently drop data when memory is full", remedy)


def _persistence(server: Server) -> Finding:
    remedy = "Set appendonly to yes."
    if "err" in (server.info.get("aof_last_write_status"), server.info.get("rdb_last_bgsave_status")):
        return Finding(PROBLEM, "persistence", "its last write to disk failed", "Look at its disk and log.")
    if server.number("aof_enabled"):
        return Finding(OK, "persistence", "append-only file")
    if "save" not in server.config:
        detail = "no append-only file is seen, and CONFIG, which would tell of snapshots, is forbidden"
        return Finding(UNKNOWN, "persistence", detail, "Ask its provider what a restart loses.")
    if server.config["save"]:
        return Finding(WARNING, "persistence", "snapshots only: a crash loses all since the last", remedy)
    return Finding(WARNING, "persistence", "none: a restart loses history and hand-added monitors", remedy)


def _memory(server: Server) -> Finding:
    used, cap = server.number("used_memory"), server.number("maxmemory")
    room = cap or server.number("total_system_memory")
    if not used or not room:
        return Finding(UNKNOWN, "memory", "the server does not give its limit")
    detail = f"{used / 2**20:,.0f} MB used of {room / 2**20:,.0f} MB {'allowed' if cap else 'installed'}"
    if used < TIGHT_MEMORY * room:
        return Finding(OK, "memory", detail)
    remedy = f"{'Raise maxmemory' if cap else 'Add memory'}: when it is full, checks stop."
    return Finding(PROBLEM if used >= FULL_MEMORY * room else WARNING, "memory", detail, remedy)


def _examine_fleet(status: FleetStatus) -> Iterator[Finding]:
    # With nothing to check yet, a fleet that has not been started is no fault.
    vital = PROBLEM if status.monitors else WARNING
    for role, level, loss in [
        ("clock", vital, "no check is scheduled"),
        ("worker", vital, "no check is run"),
        ("notifier", WARNING, "no alert is sent"),
    ]:
        if running := len(status.with_role(role)):
            yield Finding(OK, role, f"{running} running")
        elif not status.redis_trouble:
            yield Finding(level, role, f"none is running, so {loss}", f"Start one with --role {role}.")
    told = {"no_clock"} if status.with_role("worker") else {"no_clock", "no_worker"}
    yield from (Finding(PROBLEM, "fleet", p.detail) for p in status.problems if p.cause not in told)
    yield from (Finding(WARNING, "fleet", warning) for warning in status.warnings)
    if len(versions := sorted({process.version for process in status.processes})) > 1:
        yield Finding(WARNING, "fleet", f"versions {', '.join(versions)} are running", "Finish the upgrade.")
    if (skew := abs(time.time() - status.now)) > MOST_SKEW:
        detail = f"this machine's clock and Redis's differ by {format_duration(skew)}"
        yield Finding(WARNING, "time", detail, "Set both right: results and certificates are dated by them.")


def _file_limit(concurrency: int) -> Finding:
    limit, needed = raise_file_limit(), files_needed(concurrency)
    detail = f"the limit is {limit:,} open files, and --concurrency {concurrency} can need {needed:,}"
    if limit >= needed:
        return Finding(OK, "files", detail)
    return Finding(PROBLEM, "files", detail, "Raise the hard limit (LimitNOFILE=), or lower --concurrency.")


async def _dns(servers: list[str]) -> Finding:
    """Asks for a made-up name, which no cache can answer, and which is no site's."""
    resolver = ", ".join(servers) or "the system's resolver"
    remedy = "Mend it, or name another with --dns-server."
    try:
        async with aiodns.DNSResolver(servers, timeout=1, tries=2) as dns:
            await dns.query_dns(f"urlpulse-{secrets.token_hex(8)}.com.", "A")
    except aiodns.error.DNSError as error:
        code = error.args[0]
        if code in (aiodns.error.ARES_EREFUSED, aiodns.error.ARES_ESERVFAIL):
            return Finding(WARNING, "dns", f"{resolver} answers, but perhaps only for its own names", remedy)
        if code not in (aiodns.error.ARES_ENOTFOUND, aiodns.error.ARES_ENODATA):
            return Finding(PROBLEM, "dns", f"{resolver} does not answer, so checks will be unknown", remedy)
    return Finding(OK, "dns", f"{resolver} answers")


def _ping() -> Finding:
    """Opens a socket, and sends nothing."""
    try:
        with icmp.open_socket(socket.AF_INET) as opened:
            how = "through a raw socket" if opened.type == socket.SOCK_RAW else "without privileges"
    except OSError:
        setting = f"net.ipv4.ping_group_range to '{os.getegid()} {os.getegid()}'"
        remedy = f"If you need them, set the sysctl {setting}, or grant CAP_NET_RAW."
        return Finding(WARNING, "ping", "this user may not ping, so icmp:// checks will be unknown", remedy)
    return Finding(OK, "ping", f"allowed, {how}")


def _openssl(name: str, version: tuple[int, ...]) -> Finding:
    if not name.startswith("OpenSSL") or version[:2] > (3, 0):
        return Finding(OK, "openssl", name)
    detail = f"with {name}, an HTTPS check can cost three times as much CPU as with a current one"
    remedy = "For many HTTPS sites, run the workers from the image, or on a Python with OpenSSL 3.5 or later."
    return Finding(WARNING, "openssl", detail, remedy)


def _ca_store() -> Finding:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    count = context.cert_store_stats()["x509"]
    if not count and (folder := ssl.get_default_verify_paths().capath):
        # OpenSSL reads a folder's certificates only when it needs them, by their hashed names.
        with suppress(OSError):
            count = sum(Path(folder, name).exists() for name in os.listdir(folder) if name.endswith(".0"))
    if count:
        return Finding(OK, "ca store", f"{counted(count, 'certificate')}, {ssl.OPENSSL_VERSION}")
    detail = "it is empty, so no HTTPS site can be trusted"
    return Finding(PROBLEM, "ca store", detail, "Install ca-certificates, or set SSL_CERT_FILE.")
