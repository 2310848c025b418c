"""`import`, `sync`, `validate`, `source` and `export`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from urlpulse.cli import files, output
from urlpulse.cli.change import add_send_secrets
from urlpulse.cli.monitor_flags import add_monitor_flags, options_of
from urlpulse.cli.output import print_json, say, warn
from urlpulse.cli.parser import (
    Arguments,
    Commands,
    Parser,
    add_command,
    add_subcommands,
    add_tag_filter,
    settings_of,
    store_of,
)
from urlpulse.model.errors import Refused
from urlpulse.model.text import counted, printable
from urlpulse.model.times import format_moment

if TYPE_CHECKING:
    from urlpulse.lists.address import ListAddress
    from urlpulse.lists.entries import Notes
    from urlpulse.model.source import SourceStatus
    from urlpulse.sources import ListChange, ListRequest, Progress

_FORMATS = "text, csv, tsv, xlsx, json, jsonl, yaml, sitemap, gatus, kuma, upptime, prometheus or uptimerobot"
_MARKS = {"added": ("+", "green"), "changed": ("~", "yellow"), "removed": ("-", "red")}


def register(commands: Commands) -> None:
    examples = [
        "urlpulse import sites.xlsx --dry-run",
        "urlpulse import https://example.com/sitemap.xml --interval 10m --tag pages",
        "urlpulse import kuma.db",
    ]
    parser = add_command(commands, "import", _import, "add and update monitors from a list", examples)
    parser.add_argument("list", metavar="LIST", help="a path, an http(s) URL, or - for standard input")
    add_send_secrets(parser)
    _add_list_flags(parser)

    examples = ["urlpulse sync shops.csv --dry-run", "cmdb-export | urlpulse sync cmdb=-"]
    parser = add_command(
        commands, "sync", _sync, "make a source equal to a list, removals included", examples
    )
    parser.add_argument(
        "list", metavar="[NAME=]LIST", help="the name defaults to the file's name, or the URL"
    )
    parser.add_argument("--force", action="store_true", default=False, help="remove more than --max-remove")
    _add_list_flags(parser)

    examples = ["urlpulse validate monitors.yaml", "urlpulse validate cmdb.csv --tag-column Customer"]
    summary = "say what in a list would be skipped or not read; needs no Redis"
    parser = add_command(commands, "validate", _validate, summary, examples)
    parser.epilog = f"{parser.epilog}\nExit status: 0 all of it is read, 2 something is not."
    parser.add_argument("list", metavar="LIST", help="a path, an http(s) URL, or - for standard input")
    add_reading_flags(parser)
    add_monitor_flags(parser, without=("id",))

    source = add_subcommands(add_command(commands, "source", None, "list or remove sources"))
    add_command(source, "list", _list_sources, "show each source's last success and present trouble")
    parser = add_command(source, "remove", _remove_source, "remove a source, and what only it names")
    parser.add_argument("source_name", metavar="NAME")

    examples = [
        "urlpulse export monitors.jsonl",
        "urlpulse export --tag shop | urlpulse import - --namespace copy",
    ]
    parser = add_command(
        commands, "export", _export, "write every monitor, with its secrets, for import", examples
    )
    text = "replaced only once the export is complete; by default standard output"
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help=text)
    parser.add_argument("--history", action="store_true", default=False, help="with results and incidents")
    add_tag_filter(parser)


def _add_list_flags(parser: Parser) -> None:
    for flag, text in (
        ("--dry-run", "show what would change"),
        ("--strict", "change nothing if a row is bad"),
    ):
        parser.add_argument(flag, action="store_true", default=False, help=text)
    add_reading_flags(parser)
    add_monitor_flags(parser, without=("id",))


def add_reading_flags(parser: Parser) -> None:
    parser.add_argument("--format", default=None, help=f"{_FORMATS}; by default told from the content")
    parser.add_argument("--column", default=None, help="the name or number of the column with the URLs")
    parser.add_argument("--blackbox", metavar="FILE", default=None, help="the modules for a Prometheus file")
    parser.add_argument("--sheet", default=None, help="of a workbook; by default the first with URLs")
    parser.add_argument(
        "--encoding", metavar="NAME", default=None, help="of text, such as windows-1250; by default guessed"
    )
    text = "this column's values become tags, such as customer:Acme; repeatable"
    parser.add_argument("--tag-column", action="append", default=[], metavar="COLUMN", help=text)


async def _import(args: Arguments) -> None:
    from urlpulse.lists.address import parse_address
    from urlpulse.operations.lists import import_list

    request = request_of(args, parse_address(args.list))
    how = {"dry_run": args.dry_run, "strict": args.strict, "send_secrets": args.send_secrets}
    async with store_of(args) as store:
        with _progress() as progress:
            change = await import_list(store, settings_of(args), request, **how, progress=progress)
    _tell(args, change)


async def _sync(args: Arguments) -> None:
    from urlpulse.lists.address import parse_source
    from urlpulse.operations.lists import sync_list

    name, address = parse_source(args.list)
    request = request_of(args, address)
    how = {"dry_run": args.dry_run, "force": args.force, "strict": args.strict}
    async with store_of(args) as store:
        with _progress() as progress:
            change = await sync_list(store, settings_of(args), name, request, **how, progress=progress)
    _tell(args, change, f"{name}: ")
    if change.refusal:
        raise Refused(change.refusal)


async def _validate(args: Arguments) -> int:
    from urlpulse import answers
    from urlpulse.lists.address import parse_address
    from urlpulse.operations.lists import validate_list

    request = request_of(args, parse_address(args.list))
    with _progress() as progress:
        found = await validate_list(settings_of(args), request, progress=progress)
    if args.json:
        print_json(answers.Validation.of(found))
    else:
        notes = found.notes
        show_notes(notes)
        numbers = {
            "repeated": notes.repeats,
            "skipped": notes.skipped_count,
            "not read as written": notes.unread,
        }
        parts = [counted(notes.entries, "monitor"), *(f"{n:,} {what}" for what, n in numbers.items() if n)]
        say(f"{request.shown} is {'valid' if found.is_valid else 'not valid'}: {', '.join(parts)}")
    return 0 if found.is_valid else 2


def request_of(args: Arguments, address: "ListAddress") -> "ListRequest":
    from urlpulse.lists.rows import Reading
    from urlpulse.operations.lists import list_request

    how = Reading(
        format=args.format,
        column=args.column,
        sheet=args.sheet,
        encoding=args.encoding,
        blackbox=args.blackbox,
        tag_columns=args.tag_column,
    )
    return list_request(address, options_of(args), how)


async def _list_sources(args: Arguments) -> None:
    from urlpulse import answers
    from urlpulse.operations.lists import list_sources

    async with store_of(args) as store:
        sources = await list_sources(store)
    if args.json:
        for source in sources:
            print_json(answers.Source.of(source))
    elif sources:
        show_sources(sources)
    else:
        say("No sources. Make one with 'urlpulse sync LIST', or run the service with --source LIST.")


def show_sources(sources: list["SourceStatus"]) -> None:
    rows: list[list[output.Cell]] = [
        [
            source.name,
            f"{source.monitors:,}",
            format_moment(source.last_success) if source.last_success else "never",
            output.text(source.trouble or source.skips, "yellow"),
        ]
        for source in sources
    ]
    output.show(output.table(["Source*", "Monitors>", "Last success", "Trouble*"], rows))


async def _remove_source(args: Arguments) -> None:
    from urlpulse import answers
    from urlpulse.operations.lists import remove_source

    async with store_of(args) as store:
        with _progress() as progress:
            change = await remove_source(store, args.source_name, progress=progress)
    if args.json:
        print_json(answers.ListChange.of(change))
        return
    stay = (
        f"; {change.counts['released']:,} stay, being named elsewhere too"
        if change.counts["released"]
        else ""
    )
    say(f"Removed the source {args.source_name} and {counted(change.counts['removed'], 'monitor')}{stay}.")
    if windows := change.counts["windows_removed"]:
        say(f"{counted(windows, 'maintenance window')} went with it.")


async def _export(args: Arguments) -> None:
    from urlpulse.operations.lists import export

    count = 0
    async with store_of(args) as store:
        with files.writing(args.file) as file, _progress(shown=not file.isatty()) as progress:
            async for lines in export(store, history=args.history, tag=args.tag):
                file.write(b"".join(lines))
                count += len(lines)
                progress("Exporting", count, None)
    warn(f"Exported {counted(count, 'monitor')}. An export holds secrets, such as passwords and headers.")


@contextmanager
def _progress(*, shown: bool = True) -> Iterator["Progress"]:
    if not (shown and sys.stderr.isatty()):
        yield lambda step, done, total: None
        return
    with output.progress() as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda step, done, total: bar.update(task, description=step, completed=done, total=total)


def _tell(args: Arguments, change: "ListChange", subject: str = "") -> None:
    from urlpulse import answers

    if args.json:
        print_json(answers.ListChange.of(change))
        return
    if change.dry_run:
        _show_differences(change)
    show_notes(change.notes)
    say(f"{subject}{change.summary}" + (" (a dry run: nothing was changed)" if change.dry_run else ""))


def show_notes(notes: "Notes") -> None:
    for label, named, count in (
        ("Skipped", notes.skipped, notes.skipped_count),
        ("Note on", notes.warnings, notes.warnings_count),
    ):
        for note in named:
            warn(f"{label} {note['where']}: {note['why']}")
        if count > len(named):
            warn(f"{label} {count - len(named):,} more.")


def _show_differences(change: "ListChange") -> None:
    def line(text: str, style: str = "") -> None:
        output.console().print(text, style=style, soft_wrap=True)

    for kind, (mark, style) in _MARKS.items():
        shown = [each for each in change.differences if each.change == kind]
        for each in shown:
            line(printable(f"{mark} {each.url}" + (f"  ({each.name})" if each.name else "")), style)
            for words in output.change_lines(each.options if kind == "changed" else {}):
                line(f"    {words}")
        if change.counts[kind] > len(shown):
            line(f"{mark} and {change.counts[kind] - len(shown):,} more", style)
