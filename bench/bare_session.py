"""The least that a check through aiohttp can cost: a stock session that reads each page and keeps nothing.

python bare_session.py URLS_FILE INTERVAL TIMEOUT
"""

import asyncio
import itertools
import sys
from contextlib import suppress
from pathlib import Path

import aiohttp
import uvloop

TICK = 0.1  # checks that start together are cheaper than one at a time


async def check(session, url):
    with suppress(aiohttp.ClientError, TimeoutError):
        async with session.get(url) as response:
            await response.read()


async def main(urls, interval, timeout):
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    session = aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), timeout=aiohttp.ClientTimeout(timeout)
    )
    loop = asyncio.get_running_loop()
    began = loop.time()
    async with session, asyncio.TaskGroup() as group:
        for number, url in enumerate(itertools.cycle(urls)):
            while began + number * interval / len(urls) > loop.time():
                await asyncio.sleep(TICK)
            group.create_task(check(session, url))


if __name__ == "__main__":
    uvloop.run(main(Path(sys.argv[1]).read_text().split(), float(sys.argv[2]), float(sys.argv[3])))
