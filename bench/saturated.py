"""CPU per check of a whole worker with more to do than it can, against a bare aiohttp and uvloop loop.

Both open a new connection for every check, verify the certificate and read a 2 KB page.
"""

import argparse
import asyncio
import ssl
import statistics
import time

import aiohttp
import uvloop

from bench.rig import Rig, print_versions


async def bare_loop(rig, scheme, seconds):
    context = ssl.create_default_context(cafile=rig.folder / "ca.pem")
    connector = aiohttp.TCPConnector(limit=0, force_close=True, ssl=context)
    checks, deadline = 0, time.monotonic() + seconds

    async def keep_checking(session):
        nonlocal checks
        while time.monotonic() < deadline:
            checks += 1
            async with session.get(rig.url(f"/{checks}", scheme), raise_for_status=True) as response:
                await response.read()

    async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(10)) as session:
        began = time.process_time()
        await asyncio.gather(*(keep_checking(session) for _ in range(100)))
        return (time.process_time() - began) / checks * 1e6


def one_round(scheme, seconds):
    with Rig() as rig:
        rig.start_nginx()
        bare = uvloop.run(bare_loop(rig, scheme, seconds))
        redis = rig.start_redis()
        rig.add([f"/{number}" for number in range(20_000 if scheme == "http" else 4_000)], scheme, interval=1)
        parts = {"redis": redis, "clock": rig.start_urlpulse("clock"), "worker": rig.start_urlpulse("worker")}
        time.sleep(6)
        checks, used, _ = rig.cost(parts, seconds)
    return (
        bare,
        used["worker"] / checks * 1e6,
        (used["redis"] + used["clock"]) / checks * 1e6,
        checks / seconds,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scheme", choices=("http", "https"), action="append")
    args = parser.parse_args()
    print_versions()
    for scheme in args.scheme or ("http", "https"):
        rounds = [one_round(scheme, args.seconds) for _ in range(args.rounds)]
        bare, worker, others, rate = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"{scheme:5} bare loop {bare:,.0f} us, worker {worker:,.0f} us: {worker / bare:.2f} times;"
            f" {rate:,.0f} checks/s; Redis and the clock add {others:.0f} us (median of {args.rounds})"
        )


if __name__ == "__main__":
    main()
