"""The cost of doing little: many monitors with a long interval, and `urlpulse --help`."""

import argparse
import statistics
import subprocess
import sys
import time

from bench.rig import Rig, print_versions


def time_help():
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "urlpulse", "--help"], check=True, capture_output=True)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=100_000)
    parser.add_argument("--seconds", type=int, default=60)
    args = parser.parse_args()
    print_versions()
    print(
        f"urlpulse --help: {statistics.median(time_help() for _ in range(11)) * 1000:.0f} ms (median of 11)"
    )
    with Rig() as rig:
        rig.start_nginx()
        redis = rig.start_redis()
        rig.add([f"/{number}" for number in range(args.monitors)], interval=3600)
        parts = {"redis": redis, "urlpulse": rig.start_urlpulse("all")}
        time.sleep(8)
        checks, used, _ = rig.cost(parts, args.seconds)
    each = ", ".join(f"{name} {seconds / args.seconds:.1%}" for name, seconds in used.items())
    print(
        f"{args.monitors:,} monitors at 1 h, {checks / args.seconds:.0f} checks/s:"
        f" {sum(used.values()) / args.seconds:.1%} of a core ({each})"
    )


if __name__ == "__main__":
    main()
