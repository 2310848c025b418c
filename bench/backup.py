"""Time and peak memory of `backup`, and of `restore` into another number of shards.

    python -m bench.backup --monitors 100000

Nothing is checked: the past is made up. Each monitor has 32 recent results, a full history, three incidents
and 160 results in the check log, which at 100,000 monitors about fills the default log. The history is
random bytes, so a real backup is smaller. Both Redis servers keep an append-only file.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from dataclasses import replace

from bench.capacity import add_monitors
from bench.rig import Rig, print_versions
from testbed.redis_server import RedisServer
from urlpulse.rules.recent import RECENT
from urlpulse.store.backup.shard import Shard
from urlpulse.store.encoding.history import HISTORY_SIZE
from urlpulse.store.encoding.latencies import ROOM
from urlpulse.store.encoding.states import REVISION_SIZE, decode_state, encode_state

BLOCKS, INCIDENTS = 5, 3


def results(second):
    return b"".join(RECENT.pack(second - 60 * n, random.randrange(9000), 200 * 64, 1) for n in range(32))


async def make_up_a_past(store):
    shard, now = await Shard(store, 0).open(), int(time.time())
    keys, runs = shard.keys, [results(now - n) for n in range(10_000)]
    starts = [(now - 86400 * days) * 1000 for days in range(1, INCIDENTS + 1)]
    incidents = "\n".join(f"{start}\t{start + 60_000}\t0\tstatus\tHTTP 503" for start in starts)
    await shard.call("HSET", keys.reporters, 1, "worker\nhere", "worker\nhere", 1)
    await shard.call("HSET", keys.meta, "reporters", 1)
    async for states in shard.scan("states"):
        commands = []
        for each, data in states.items():
            state = replace(decode_state("", data), recent=random.choice(runs))
            history = random.randbytes(HISTORY_SIZE + ROOM)
            commands += [
                ("HSET", keys.states, each, data[:REVISION_SIZE] + encode_state(state)),
                ("HSET", keys.history, each, history),
                ("HSET", keys.incidents, each, incidents),
            ]
            for age in range(BLOCKS):
                name = b"%s %013d0000:" % (each, (now - 1920 * age) * 1000)
                commands.append(("ZADD", keys.check_log, 0, name + random.choice(runs)))
        await shard.run(commands)


def measure(rig, server, *args):
    server.cli("CONFIG", "SET", "slowlog-log-slower-than", 1000, "slowlog-max-len", 100_000)
    server.cli("SLOWLOG", "RESET")
    began = time.monotonic()
    process = subprocess.Popen(
        [sys.executable, "-m", "urlpulse", *map(str, args), "--redis-url", server.url],
        env=rig.urlpulse.environment(),
        stdout=subprocess.DEVNULL,
    )
    peak = 0
    while process.poll() is None:
        with open(f"/proc/{process.pid}/status") as status:
            peak = max([peak, *(int(line.split()[1]) for line in status if line.startswith("VmHWM"))])
        time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{args[0]} failed")
    seconds = time.monotonic() - began
    slowest = max((entry[2] for entry in server.cli("SLOWLOG", "GET", -1)), default=0) / 1000
    print(f"{args[0]:8}{seconds:6.1f} s, {peak / 1024:4.0f} MiB at most, slowest Redis call {slowest:.0f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--monitors", type=int, default=100_000)
    parser.add_argument("--shards", type=int, default=4, help="of the restored store (4)")
    options = parser.parse_args()
    print_versions()
    with Rig() as rig:
        rig.start_redis()
        rig.in_store(lambda store: add_monitors(store, range(options.monitors)))
        rig.in_store(make_up_a_past)
        path = rig.folder / "backup"
        measure(rig, rig.redis, "backup", path)
        held = int(rig.redis.info("memory")["used_memory"])
        print(f"{options.monitors:,} monitors: {held / 2**20:,.0f} MiB in Redis", end=", ")
        print(f"{os.path.getsize(path) / 2**20:,.0f} MiB in the file")
        rig.redis.kill()
        target = rig.enter_context(RedisServer(rig.folder / "target", "--appendonly", "yes"))
        measure(rig, target, "restore", path, "--shards", options.shards)
        for command, name, each in (("HLEN", "history", 1), ("LLEN", "check_log_order", BLOCKS)):
            count = sum(target.cli(command, f"urlpulse:{{{n}}}:{name}") for n in range(options.shards))
            assert count == each * options.monitors, f"{name} has {count} entries"


if __name__ == "__main__":
    main()
