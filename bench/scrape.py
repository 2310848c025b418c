"""How long a scrape of /metrics/monitors takes, and whether scrapes delay the checks in the same process.

The monitors are given a result and a long interval. Fifty more at one second show how late checks start.
Exits 1 if a target is missed.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from bench.dashboard import TOKEN, WITNESSES, fetch, lateness
from bench.rig import Rig, cpu, print_versions, wait_for_port
from bench.trial import Scorecard
from testbed.redis_server import reserve_port
from urlpulse.model.maintenance import Window
from urlpulse.model.result import Result
from urlpulse.operations import monitors
from urlpulse.rules.past import Reporter
from urlpulse.store.alerting.maintenance import change_windows
from urlpulse.store.catalog import views
from urlpulse.store.schedule import recording, tasks
from urlpulse.store.search import index

TARGET = 5  # seconds, for 100,000
STEPS = {"dns": 3.1, "connect": 21.7, "tls": 44.9, "first_byte": 95.3, "body": 12.2}


def result_of(monitor, number):
    now, steps = time.time(), {step: took + number % 997 / 7 for step, took in STEPS.items()}
    result = Result(monitor.url, now, "ok", "200 OK", 200, sum(steps.values()), monitor.url, "127.0.0.1")
    result.cert_expires_at, result.timings_ms = int(now) + 60 * 86400 + number, steps
    result.http_version, result.tls_version = 1.1, "TLSv1.3"
    return result


async def fill(store, count, windows):
    wanted = [
        {"url": f"https://127.0.0.1:1/site/{n}", "interval": "30d", "tags": [f"team:{n % 20}", "all"]}
        for n in range(count)
    ]
    await monitors.add(store, wanted)
    async for ids in index.stream_ids(store):
        reports = [
            recording.Report(
                view.monitor.id, result_of(view.monitor, hash(view.monitor.id) % 10**6), recording.advance
            )
            for view in await views.read(store, ids)
        ]
        for at in range(0, len(reports), tasks.BATCH):
            await recording.record(store, 0, Reporter("bench", "default"), reports[at : at + tasks.BATCH])
    now = time.time()
    crons = [f"{n % 60} {n // 60} {n % 28 + 1} * *" for n in range(windows)]
    planned = [Window.plan(now=now, duration="1h", tags=["all"], cron=cron) for cron in crons]
    await change_windows(store, planned, [])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=100_000)
    parser.add_argument("--windows", type=int, default=1000, help="cron windows that cover them all")
    args = parser.parse_args()
    print_versions()
    with Rig() as rig:
        rig.start_nginx()
        redis = rig.start_redis()
        rig.in_store(lambda store: fill(store, args.monitors, args.windows))
        phases, port = rig.add(WITNESSES, interval=1), reserve_port()
        process = rig.start_urlpulse("all", "--listen", f"127.0.0.1:{port}", "--token", TOKEN)
        wait_for_port(port)
        time.sleep(3)
        started, missed = time.time(), rig.status().missed
        time.sleep(3)
        began, used = time.time(), (cpu(process), cpu(redis))
        seconds = fetch(port, "/metrics/monitors") / 1000
        card = Scorecard()
        card.at_most(f"One scrape of {args.monitors:,}", seconds, TARGET, "s")
        print(f"CPU for it: {cpu(process) - used[0]:.2f} s, and {cpu(redis) - used[1]:.2f} s in Redis")
        with ThreadPoolExecutor() as pool:
            slowest = max(pool.map(fetch, [port] * 4, ["/metrics/monitors"] * 4)) / 1000
        ended = time.time()
        print(f"Four at once: {slowest:.1f} s")
        print(f"Checks late, before:         {lateness(rig, phases, (started, began))}")
        print(f"Checks late, during scrapes: {lateness(rig, phases, (began, ended))}")
        card.at_most("Slots missed", rig.status().missed - missed, 0)
        return card.exit_status


if __name__ == "__main__":
    sys.exit(main())
