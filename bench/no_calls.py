"""`urlpulse` with the call to the site left out, and so also the lookup of its name. All else is real.

A site answers in 0.1 s, and is down for one slot in 500. For each check that is up, the file `late-PID` gets
a line: when it began, and how many milliseconds after its slot.
"""

import asyncio
import os
import time
import zlib

from urlpulse.cli import main
from urlpulse.model.result import Result, Validity
from urlpulse.model.times import DAY
from urlpulse.probe.probe import Probe


def url_of(number):
    return f"https://www.site-{number:07}.invalid/health"


def number_of(url):
    return int(url.removeprefix("https://www.site-")[:7])


def address_of(url):
    """Each site has its own, which is only written down."""
    number = number_of(url)
    return f"127.{100 + number // 22_500}.{100 + number // 150 % 150}.{100 + number % 150}"


def made_up_result(url, at):
    address, expires = address_of(url), 4_000_000_000 + number_of(url)
    result = Result(url, at, "ok", "", 200, 123.4, url, address, expires, first_address=address)
    result.cert_due = Validity(expires - 90 * DAY, expires)
    result.timings_ms = {"dns": 1.2, "connect": 20.3, "tls": 41.4, "first_byte": 55.3, "body": 5.2}
    result.http_version, result.tls_version = 1.1, "TLSv1.3"
    return result


def leave_out_calls(log):
    async def check(self, monitor, **_):
        result = made_up_result(monitor.url, time.time())
        slot, late = divmod(result.at * 1000 - monitor.phase_ms, monitor.interval * 1000)
        if zlib.crc32(f"{monitor.id} {slot}".encode()) % 500:
            log.write(f"{result.at} {late:.1f}\n")
        else:
            result.reason, result.detail, result.http_status = "status", "answered 503", 503
        await asyncio.sleep(0.1)
        return result

    async def look_up(self, monitor):
        return address_of(monitor.url)

    assert Probe.check and Probe.address_of  # or real calls would be made
    Probe.check, Probe.address_of = check, look_up


if __name__ == "__main__":
    with open(f"late-{os.getpid()}", "w") as file:
        leave_out_calls(file)
        raise SystemExit(main())
