"""A worker that `--processes` started. It reads its flags from standard input, and stops when that ends."""

import asyncio
import json
import sys

from urlpulse.app import serve
from urlpulse.cli import run


async def _serve_parent() -> None:
    parent = asyncio.StreamReader(limit=1 << 24)
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(parent), sys.stdin
    )
    if line := await parent.readline():
        await serve(json.loads(line), parent_gone=parent.read)


if __name__ == "__main__":
    raise SystemExit(run(_serve_parent))
