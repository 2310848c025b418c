"""The monitor options, which `check`, `add`, `edit`, `import` and `sync` share."""

import argparse

from urlpulse.cli.parser import Arguments, Parser
from urlpulse.model.monitor import Options
from urlpulse.model.options import PARSERS, REPEATABLE, parse_options

_SINGULAR = {"tags": "tag", "headers": "header"}

# Name, what to call its value (None for a switch), and help. --interval and --timeout are settings too.
_OPTIONS = [
    ("id", "ID", "its id; by default derived from the URL"),
    ("name", "TEXT", "shown in place of the URL"),
    ("tags", "TAG", "repeatable"),
    ("failures", "N", "down results in a row before it is down (2)"),
    ("recoveries", "N", "up results in a row before it is up again (1)"),
    ("method", "METHOD", "(GET)"),
    ("headers", "'NAME: VALUE'", "a request header; repeatable"),
    ("body", "TEXT", "the request's body"),
    ("expect_status", "LIST", "such as 200-299,401 (200-299)"),
    ("max_redirects", "N", "0 judges the redirect itself (10)"),
    ("expect_text", "TEXT", "the body must hold it; repeatable, as are the next four"),
    ("reject_text", "TEXT", "the body must not hold it"),
    ("expect_regex", "PATTERN", "the body must match this RE2 pattern"),
    ("expect_json", "RULE", "a JSONPath that must exist, or a test such as '$.db.status == \"ok\"'"),
    ("expect_header", "'NAME: TEXT'", "the reply's header must hold the text"),
    ("expect_url", "PREFIX", "where the redirects must end"),
    ("max_latency", "DURATION", "slower than this is down"),
    ("max_body", "SIZE", "how much of the body is read (1MiB)"),
    ("insecure", None, "accept any certificate"),
    ("ca_file", "FILE", "trust these certificate authorities"),
    ("client_cert", "FILE", "present this certificate"),
    ("client_key", "FILE", "its key, if in a file of its own"),
    ("cert_warning", "DURATION", "warn this long before the certificate expires; 0 never (14d)"),
    ("resolve", "ADDRESS", "connect here, whatever DNS says"),
    ("ip_version", "4|6", "use only this kind of address"),
    ("every_address", None, "check each of the host's addresses"),
    ("proxy", "URL", "go through this HTTP proxy"),
]


def add_monitor_flags(parser: Parser, *, without: tuple[str, ...] = ()) -> None:
    group = parser.add_argument_group(
        "monitor options",
        "--interval DURATION   time between checks (60s)\n--timeout DURATION    for a whole check (10s)",
    )
    for name, value, text in _OPTIONS:
        if name in without:
            continue
        option = "--" + _SINGULAR.get(name, name).replace("_", "-")
        if value is None:
            group.add_argument(option, dest=name, action=argparse.BooleanOptionalAction, help=text)
        else:
            action = "append" if name in REPEATABLE else "store"
            group.add_argument(option, dest=name, action=action, metavar=value, help=text)


def options_of(args: Arguments) -> Options:
    """The options that were given, checked, with any file's path made absolute."""
    from urlpulse.probe import check_files

    return check_files(parse_options({name: value for name, value in vars(args).items() if name in PARSERS}))
