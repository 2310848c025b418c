"""A worker that `--processes` started. It reads its settings from standard input, and stops at its end."""

import asyncio
import pickle
import sys

from urlpulse.app import serve
from urlpulse.cli import run


async def _serve_parent() -> None:
    try:
        settings = pickle.load(sys.stdin.buffer)
    except EOFError:  # the parent has gone already
        return
    parent = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(parent), sys.stdin
    )
    await serve(settings, parent_gone=parent.read)


if __name__ == "__main__":
    raise SystemExit(run(_serve_parent))
