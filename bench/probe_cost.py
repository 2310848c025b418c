"""CPU per check of the probe alone, against a bare aiohttp and uvloop loop, on a local nginx.

Both open a new connection for every check, verify the certificate and read a 2 KB page.
"""

import argparse
import asyncio
import contextlib
import os
import platform
import shutil
import socket
import ssl
import statistics
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

import aiohttp
import trustme
import uvloop

from urlpulse.model.monitor import Monitor
from urlpulse.probe import Probe

NGINX_CONF = """
daemon off; master_process off; pid nginx.pid; error_log stderr error;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{http} backlog=4096;
        listen 127.0.0.1:{https} ssl backlog=4096;
        ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_protocols TLSv1.2 TLSv1.3;
        root .;
        location / {{ try_files /page.html =404; }}
    }}
}}
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def nginx(folder: Path) -> Iterator[dict[str, int]]:
    """Yields its port for each scheme."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    ports = {"http": free_port(), "https": free_port()}
    (folder / "page.html").write_text("x" * 2048)
    (folder / "nginx.conf").write_text(NGINX_CONF.format(**ports))
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with subprocess.Popen([program, "-p", str(folder), "-c", "nginx.conf"]) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", ports["http"])):
                    break
                time.sleep(0.05)
            yield ports
        finally:
            server.terminate()


async def cost(check: Callable[[int], Awaitable[None]], checks: int, concurrency: int) -> float:
    """Microseconds of this process's CPU for each check."""

    async def run(numbers: Iterator[int]) -> None:
        for number in numbers:
            await check(number)

    await run(iter(range(5)))
    numbers = iter(range(checks))
    began = time.process_time()
    await asyncio.gather(*(run(numbers) for _ in range(concurrency)))
    return (time.process_time() - began) / checks * 1e6


async def bare_loop(url: str, checks: int, concurrency: int) -> float:
    connector = aiohttp.TCPConnector(limit=0, force_close=True, ssl=ssl.create_default_context())
    async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(10)) as session:

        async def check(number: int) -> None:
            async with session.get(f"{url}/{number}", raise_for_status=True) as response:
                await response.read()

        return await cost(check, checks, concurrency)


async def probe_loop(url: str, checks: int, concurrency: int) -> float:
    async with Probe() as probe:

        async def check(number: int) -> None:
            result = await probe.check(Monitor(str(number), f"{url}/{number}"))
            if result.verdict != "up":
                raise SystemExit(f"a check failed: {result.detail}")

        return await cost(check, checks, concurrency)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, default=10_000, help="in a round; HTTPS gets a fifth as many")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--concurrency", type=int, default=100)
    args = parser.parse_args()
    print(f"Python {platform.python_version()}, {ssl.OPENSSL_VERSION}; median of {args.rounds} rounds")
    with tempfile.TemporaryDirectory() as folder, nginx(Path(folder)) as ports:
        os.environ["SSL_CERT_FILE"] = f"{folder}/ca.pem"
        for scheme, checks in (("http", args.checks), ("https", args.checks // 5)):
            url = f"{scheme}://127.0.0.1:{ports[scheme]}"
            rounds = [
                [uvloop.run(loop(url, checks, args.concurrency)) for loop in (bare_loop, probe_loop)]
                for _ in range(args.rounds)
            ]
            bare, probe = map(statistics.median, zip(*rounds, strict=True))
            print(f"{scheme:5}  bare loop {bare:5.0f} us   probe {probe:5.0f} us   ratio {probe / bare:.2f}")


if __name__ == "__main__":
    main()
