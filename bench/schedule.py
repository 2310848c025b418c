"""Are checks on time? One clock and one worker, judged by the log of the server that is checked.

With --hanging, that share of the sites then starts to hang, all at once, and the others are judged again.
"""

import argparse
import itertools
import math
import time

from bench.rig import Rig, cpu, mebibytes, percentile, print_versions

GAP_TOLERANCE = 0.25
WINDOW = 5


def lateness(served, phases, interval, since, until):
    """For each slot in the span, as (slot, delays of the checks that came before the next slot)."""
    for path, phase in phases.items():
        times = served.get(path, [])
        for number in range(math.ceil((since - phase) / interval), math.ceil((until - phase) / interval)):
            slot = phase + number * interval
            yield slot, [at - slot for at in times if slot - 0.002 <= at < slot + interval - 0.002]


def gap_errors(served, phases, interval, since, until):
    """For each gap that ends in the span, as (its end, how far it is from the interval)."""
    for path in phases:
        for earlier, later in itertools.pairwise(served.get(path, [])):
            if since <= later < until:
                yield later, abs(later - earlier - interval)


def judge(served, phases, interval, since, until):
    slots = [delays for _, delays in lateness(served, phases, interval, since, until)]
    delays = [found[0] for found in slots if found]
    errors = [error for _, error in gap_errors(served, phases, interval, since, until)]
    print(
        f"  {len(slots):,} slots: {slots.count([])} missed, {sum(len(found) > 1 for found in slots)} doubled"
    )
    for name, values in (("after its slot", delays), ("gap off the interval", errors)):
        figures = (percentile(values, share) * 1000 for share in (0.5, 0.99, 1))
        print("  {}: median {:.0f} ms, 99% {:.0f} ms, worst {:.0f} ms".format(name, *figures))


def settled_after(served, phases, interval, since, until):
    """Seconds until the last window in which under 99% of the gaps were within the tolerance has ended."""
    windows = {}
    for end, error in gap_errors(served, phases, interval, since, until):
        windows.setdefault(int((end - since) // WINDOW), []).append(error)
    bad = [
        n
        for n in range(int((until - since) // WINDOW))
        if percentile(windows.get(n, [1]), 0.99) > GAP_TOLERANCE
    ]
    return (max(bad) + 1) * WINDOW if bad else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=10_000)
    parser.add_argument("--interval", type=int, default=10)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--hanging", type=float, default=0, help="a share, such as 0.3")
    parser.add_argument("--from-start", action="store_true", help="they hang before their first check")
    args = parser.parse_args()
    print_versions()
    hanging = int(args.monitors * args.hanging)
    with Rig() as rig:
        rig.start_nginx()
        parts = {"redis": rig.start_redis(), "clock": rig.start_urlpulse("clock")}
        parts["worker"] = rig.start_urlpulse("worker", "--concurrency", "500")
        if args.from_start:
            (rig.folder / "hang").touch()
        healthy = rig.add([f"/{n}" for n in range(args.monitors - hanging)], interval=args.interval)
        doomed = rig.add([f"/may-hang/{n}" for n in range(hanging)], interval=args.interval)

        def watch(title, phases, settling=0):
            began, before = time.time(), {name: cpu(process) for name, process in parts.items()}
            end, peak = began + settling + args.seconds, 0
            while time.time() < end + 2:
                time.sleep(1)
                peak = max(peak, mebibytes(parts["worker"]))
            shares = [
                f"{name} {(cpu(p) - before[name]) / (time.time() - began):.0%}" for name, p in parts.items()
            ]
            served = rig.served(0, time.time())
            print(title)
            judge(served, phases, args.interval, began + settling, end)
            print(f"  worker {peak:.0f} MiB; of a core: {', '.join(shares)}")
            if settling:
                slots = [found for _, found in lateness(served, phases, args.interval, began, end)]
                again = settled_after(served, phases, args.interval, began, end)
                worst = max(found[0] for found in slots if found)
                print(f"  on time {again} s after the hang began")
                print(f"  on the way: {slots.count([])} missed, and a worst delay of {worst:.2f} s")

        if not args.from_start:
            time.sleep(min(args.interval + 2, 15))
            watch(f"{args.monitors:,} monitors at {args.interval} s, for {args.seconds} s", healthy | doomed)
        if hanging:
            (rig.folder / "hang").touch()
            watch(f"The healthy ones, from 40 s after {hanging:,} began to hang", healthy, settling=40)
        status = rig.status()
        print(f"By the store: {status.states}, {status.missed:,} slots missed")


if __name__ == "__main__":
    main()
