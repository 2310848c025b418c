"""The command line. Heavy libraries are imported only when a command runs, so that `--help` is quick."""

import os
import sys
from collections.abc import Callable, Coroutine, Sequence
from functools import cache
from importlib import import_module
from typing import Any

from urlpulse.cli.parser import Arguments, Parser, flags_of, make_parser, parse
from urlpulse.model.errors import URLPulseError
from urlpulse.model.text import printable
from urlpulse.settings import load_settings

COMMAND_MODULES = (
    *("check", "change", "trash", "lists", "show", "status", "reports", "past"),
    *("on_call", "maintenance", "notify", "locations", "login", "accounts", "audit", "backup", "doctor"),
)


@cache
def whole_parser() -> Parser:
    parser, commands = make_parser()
    for name in COMMAND_MODULES:
        import_module(f"{__name__}.{name}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> Coroutine[Any, Any, int | None]:
        args = parse(whole_parser(), argv)
        running: Coroutine[Any, Any, int | None] = getattr(args, "run", _serve)(args)
        return running

    return run(command)


def run(command: Callable[[], Coroutine[Any, Any, int | None]]) -> int:
    """Run a command, and turn what can go wrong into one line and an exit status."""
    try:
        running = command()
        import uvloop

        status = uvloop.run(running) or 0
        sys.stdout.flush()
        return status
    except URLPulseError as error:
        print(f"urlpulse: {printable(str(error))}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        # Python would flush standard output once more as it exits, and complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141
        print(f"urlpulse: {error.strerror or type(error).__name__}", file=sys.stderr)
        return 1


async def _serve(args: Arguments) -> None:
    from urlpulse.app import serve

    await serve(load_settings(**flags_of(args)))
