"""Building the parser. Settings may stand before or after a command's name."""

import argparse
import os
import pwd
import re
import socket
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from urlpulse import __version__
from urlpulse.model.access import Actor, Level
from urlpulse.model.errors import BadInput
from urlpulse.model.text import MASK, comma_separated
from urlpulse.settings import FLAGS, Flag, Settings, load_settings

if TYPE_CHECKING:
    from urlpulse.store.store import Store

Arguments: TypeAlias = argparse.Namespace
Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
Command: TypeAlias = Callable[[Arguments], Coroutine[Any, Any, int | None]]

# Under one name, argparse would let the values after a command replace those before it.
_AFTER_COMMAND = " after the command"

# All but `status` may prepare a store for a service that has yet to start.
_NEED_NO_STORE = ("add", "import", "sync", "channel add", "location add", "user add", "key add", "status")
_QUIET = ("status", "backup")  # one says by itself what runs, and the other's standard error may be JSON

_DESCRIPTION = """\
Checks a large, changing list of URLs, each at its own interval.
With no command, it runs the service.

examples:
  urlpulse --source urls.txt                 run every role, following a list
  urlpulse add https://example.com           add a monitor, in another terminal
  urlpulse list --state down                 see what is down
  urlpulse --role worker --redis-url redis://redis:6379     join a fleet"""

_EPILOG = """\
Every setting is also a variable (--redis-url is URLPULSE_REDIS_URL), and can stand in .env.
A duration is 30 (seconds), 500ms, 30s, 5m, 1h30m or 7d."""


class _Single(argparse.Action):
    """A flag that takes one value. A later one wins, as scripts expect, but not without a word."""

    def __call__(self, parser: Any, args: Arguments, value: Any, flag: str | None = None) -> None:
        seen = vars(args).setdefault("values seen", {})
        if seen.setdefault(self.dest, value) != value:
            print(f"urlpulse: {flag} takes one value, so only the last counts", file=sys.stderr)
        setattr(args, self.dest, value)


class _AllTags(argparse.Action):
    def __call__(self, parser: Any, args: Arguments, value: Any, flag: str | None = None) -> None:
        setattr(args, self.dest, ",".join(comma_separated(f"{getattr(args, self.dest) or ''},{value}")))


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            **options,
            allow_abbrev=False,
            argument_default=argparse.SUPPRESS,
            conflict_handler="error",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        for name in (None, "store"):
            self.register("action", name, _Single)

    def error(self, message: str) -> NoReturn:
        # argparse quotes what was typed, and a URL in the wrong place may hold a secret.
        message = re.sub(r"://[^\s']+", f"://{MASK}", message.partition(" (choose from")[0])
        raise BadInput(f"{message}; see '{self.prog} --help'", code="usage")


def make_parser() -> tuple[Parser, Commands]:
    parser = Parser(
        prog="urlpulse", usage="urlpulse [settings] [command]", description=_DESCRIPTION, epilog=_EPILOG
    )
    parser.add_argument("--version", action="version", version=f"urlpulse {__version__}")
    parser.add_argument("--json", action="store_true", default=False, help=argparse.SUPPRESS)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog="urlpulse")
    for title, flags in groupby(FLAGS.values(), lambda flag: flag.group):
        group = parser.add_argument_group(f"{title} settings")
        for flag in flags:
            default = f" ({flag.default})" if flag.default else "; repeatable" if flag.repeatable else ""
            _add_flag(group, flag, (flag.help + default).replace("%", "%%"))
    return parser, commands


def add_command(
    commands: Commands,
    name: str,
    run: Command | None,
    summary: str,
    examples: Sequence[str] = (),
    own: str = "",
) -> Parser:
    """A command that takes every setting and `--json`. Without `run`, it only holds further commands.

    `own` is a setting whose flag it declares itself, with a meaning of its own.
    """
    epilog = "".join(f"  {example}\n" for example in examples)
    parser = commands.add_parser(
        name,
        help=summary,
        description=summary[0].upper() + summary[1:] + ".",
        epilog=(epilog and f"examples:\n{epilog}\n")
        + "Settings such as --redis-url are in 'urlpulse --help'.",
        parents=[_hidden_settings(own)],
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    if run:
        parser.set_defaults(run=run, command=parser.prog.removeprefix("urlpulse "))
    return parser


def add_tag_filter(parser: Parser, flag: str = "--tag", text: str = "only monitors with this tag") -> None:
    text += "; if repeated, with each of them"
    parser.add_argument(flag, action=_AllTags, default=None, metavar="TAG", help=text)


def add_timezone(parser: Parser) -> None:
    text = "such as Europe/Berlin, in which times are read and printed (UTC)"
    parser.add_argument("--timezone", default="UTC", metavar="ZONE", help=text)


def add_subcommands(parser: Parser) -> Commands:
    return parser.add_subparsers(title="commands", metavar="COMMAND", required=True, prog=parser.prog)


def parse(parser: Parser, argv: Sequence[str] | None) -> Arguments:
    args, unknown = parser.parse_known_args(argv)
    if flag := next((word for word in unknown if word.startswith("-")), None):
        parser.error(f"unknown option {flag.partition('=')[0]}")
    if unknown and not isinstance(getattr(args, "targets", None), list):
        parser.error("too many arguments")
    if unknown:
        args.targets += unknown  # as in `add URL --tag T URL`
    given = vars(args)
    if "run" in given:  # before a command, `--grace` is the service's setting; after it, a monitor's option
        given.pop("grace", None)
        if "grace" + _AFTER_COMMAND in given:
            given["grace"] = given.pop("grace" + _AFTER_COMMAND)
    for name in FLAGS:
        if later := given.pop(name + _AFTER_COMMAND, None):
            given[name] = given.get(name, []) + later
    return args


def flags_of(args: Arguments) -> dict[str, Any]:
    return {name: value for name, value in vars(args).items() if name in FLAGS}


def settings_of(args: Arguments) -> Settings:
    from urlpulse.runtime.logs import start_logging

    # A role in the environment describes the service, and says nothing about a command.
    settings = load_settings(**{"role": "all", **flags_of(args)})
    start_logging(settings.log_format, "warning" if settings.log_level == "info" else settings.log_level)
    return settings


def store_settings_of(args: Arguments) -> Settings:
    settings = settings_of(args)
    if settings.join and not settings.redis_url:  # an empty embedded Redis would pass for the fleet's
        raise BadInput("this command needs the fleet's Redis, and --join serves only a worker", field="join")
    return settings


@asynccontextmanager
async def store_of(args: Arguments) -> AsyncIterator["Store"]:
    """Under cron or sudo, other settings may lead to another store, which must not pass for the service's."""
    from urlpulse.operations.overview import unserved_warning
    from urlpulse.store.store import open_store

    settings = store_settings_of(args)
    async with open_store(settings, existing=args.command not in _NEED_NO_STORE) as store:
        warning = None if args.command in _QUIET else await unserved_warning(store, settings)
        yield store.acting(command_actor())
    if warning:
        print(f"urlpulse: {warning}", file=sys.stderr)


def command_actor() -> Actor:
    """Whoever can reach Redis can do anything, so a command is an admin."""
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container
        user = str(os.getuid())
    return Actor(f"{user}@{socket.gethostname()}", Level.ADMIN, via="command")


@cache
def _hidden_settings(without: str) -> Parser:
    parser = Parser(add_help=False)
    for flag in (each for each in FLAGS.values() if each.name != without):
        is_kept_apart = flag.repeatable or flag.name == "grace"
        _add_flag(parser, flag, argparse.SUPPRESS, _AFTER_COMMAND if is_kept_apart else "")
    return parser


def _add_flag(container: argparse._ActionsContainer, flag: Flag, text: str, suffix: str = "") -> None:
    if flag.value is None:
        container.add_argument(flag.option, action="store_true", help=text)
    else:
        action = "append" if flag.repeatable else "store"
        container.add_argument(
            flag.option, dest=flag.name + suffix, action=action, metavar=flag.value, help=text
        )
