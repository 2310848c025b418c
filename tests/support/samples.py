"""Stores as earlier releases wrote them."""

import base64
import json
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "promises"


def load(sample, redis_server, settings):
    """Without its processes: one that seemed to be alive would keep a command from upgrading the store."""
    for line in (SAMPLES / sample).read_text().splitlines():
        command, key, *values = json.loads(line)
        values = [base64.b64decode(v["base64"]) if isinstance(v, dict) else v for v in values]
        if not key.endswith(":processes"):
            redis_server.cli(command, key.replace("urlpulse", settings.namespace, 1), *values)


async def save(world, path):
    """Writes a store of one shard as `load` reads it, and gives the kinds of its keys."""
    keys = [key.decode() for key in sorted(await world.call("KEYS", world.key("*")))]
    commands = [command for key in keys for command in await _commands(world, key)]
    path.write_text("".join(f"{json.dumps(command, default=_as_json)}\n" for command in commands))
    return {key.split(":")[2] for key in keys}


async def _commands(world, key):
    match await world.call("TYPE", key):
        case b"hash":
            return [["HSET", key, *await world.call("HGETALL", key)]]
        case b"zset":
            return [["ZADD", key, *(await world.call("ZRANGE", key, 0, -1, "WITHSCORES"))[::-1]]]
        case b"set":
            return [["SADD", key, *await world.call("SMEMBERS", key)]]
        case b"list":
            return [["RPUSH", key, *await world.call("LRANGE", key, 0, -1)]]
        case b"stream":
            return [["XADD", key, at, *fields] for at, fields in await world.call("XRANGE", key, "-", "+")]
    return [["SET", key, await world.call("GET", key)]]


def _as_json(data):
    is_text = data.isascii() and data.decode().isprintable()
    return data.decode() if is_text else {"base64": base64.b64encode(data).decode()}
