"""What the columns of a table, or the keys of records, mean."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from urlpulse.lists.decoding import tidy
from urlpulse.lists.rows import Findings, Remark
from urlpulse.lists.variables import has_variable
from urlpulse.model.errors import BadInput
from urlpulse.model.kinds import WEB_SCHEMES, scheme_of
from urlpulse.model.option_values import MAX_DESCRIPTION, OPTIONS
from urlpulse.model.options import DURATIONS, NUMBERS, suggestion
from urlpulse.model.text import printable
from urlpulse.model.times import UNIT_WORDS
from urlpulse.model.url import complete_url, split_url

_URL_WORD = re.compile(
    r"(url|uri|link|href|loc|(web)?site|(home|web)page|domain|host(name)?|fqdn|endpoint|target|address|web"
    r"|www|webseite|adresse|lien|sitio|enlace|dominio|domaine)(e?s)?"
)
_FILLER_WORD = re.compile(r"root|base|full|home|page|name|list|of|to|my|our|the|check|monitor(ed)?")
_OTHER_LINK_WORD = re.compile(r"(fav)?icon|logo|image|avatar|thumbnail|screenshot|e?mail|owner|contact")
_SYNONYMS = {
    "tag": "tags",
    "header": "headers",
    # What spreadsheets and other tools call them.
    "group": "tags",
    "groups": "tags",
    "title": "name",
    "friendly_name": "name",
    "display_name": "name",
    "site_name": "name",
    "monitor_name": "name",
    "check_interval": "interval",
    "expected_status": "expect_status",
}
# In an inventory these mostly mean something else, so only their exact spelling sets the option.
_EVERYDAY_WORDS = ("auth", "grace", "locations", "quorum", "steps", "cron", "timezone", "target")
CUT = f"its description was cut to {MAX_DESCRIPTION:,} characters"
_LONG_SAMPLE = 100
_WRAPPED = re.compile(r"""<(.+)>|"(.+)"|'(.+)'|“(.+)”|`(.+)`|\[[^\]]*\]\((.+)\)""")


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tidy(name[:200])).lower())


@lru_cache(maxsize=4096)
def option_named(name: str) -> tuple[str, str] | None:
    """The option that a column stands for, and the unit in its name, as in `Interval (min)`."""
    parts = words(name)
    has_unit = len(parts) > 1 and parts[-1] in UNIT_WORDS and "_".join(parts) not in OPTIONS
    unit = UNIT_WORDS[parts.pop()] if has_unit else ""
    key = "_".join(parts)
    if key in _EVERYDAY_WORDS and name != key and not unit:
        return None
    option = _SYNONYMS.get(key, key)
    return (option, unit) if option in OPTIONS and (not unit or option in DURATIONS) else None


def names_url(name: str) -> bool:
    return any(_URL_WORD.fullmatch(word) for word in words(name))


def only_names_url(name: str) -> bool:
    """True of `Domain name`, but not of `not a url`."""
    return names_url(name) and all(_URL_WORD.fullmatch(w) or _FILLER_WORD.fullmatch(w) for w in words(name))


def unwrap(text: str) -> str:
    """A URL without the quotes, brackets or Markdown around it."""
    if text[:1] in "<\"'“`[" and (wrapped := _WRAPPED.fullmatch(text)):
        return wrapped[wrapped.lastindex or 0].strip()
    return text


def is_url(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(complete_url(unwrap(tidy(value))))
    except BadInput:
        return False


def is_of_another_kind(value: Any) -> bool:
    """True of a URL that can be monitored, but is not on the web."""
    if not isinstance(value, str) or scheme_of(value) in WEB_SCHEMES or not is_url(value):
        return False
    return scheme_of(complete_url(unwrap(tidy(value)))) not in WEB_SCHEMES


def choose_url_column(samples: Mapping[str, Sequence[Any]], wanted: str | None) -> str | None:
    """The name of the column that holds the URLs, given each one's first values."""
    if wanted is not None:
        return column_named(list(samples), wanted)
    found = _with_urls(samples)
    for name in samples:
        if words(name) == ["url"] and (
            name in found or any(map(has_variable, samples[name])) or (not found and any(samples[name]))
        ):
            return name
    if not found:  # a sorted list may start with more blank cells than were sampled
        found = {
            name: []
            for name, values in samples.items()
            if only_names_url(name) and len(values) >= _LONG_SAMPLE and not any(values)
        }
    names = list(found)
    for is_likelier in (
        lambda name: not option_named(name) or option_named(name) == ("url", ""),
        lambda name: not all(map(is_of_another_kind, found[name])),
        lambda name: not any(_OTHER_LINK_WORD.fullmatch(word) for word in words(name)),
        lambda name: not all(_is_bare_address(url) for url in found[name]),
        lambda name: names_url(name) or any("://" in url for url in found[name]),
    ):
        names = list(filter(is_likelier, names)) or names
    if len(names) > 1:
        raise BadInput(f"has URLs in more than one column ({listed(names)}); choose one with --column")
    return names[0] if names else None


def rivals_remark(samples: Mapping[str, Sequence[Any]], chosen: str) -> str | None:
    """For when `chosen` won by its name alone."""
    rivals = [name for name in _with_urls(samples) if name != chosen and not option_named(name)]
    if words(chosen) != ["url"] or not rivals:
        return None
    return f"'{chosen}' was read, but there are URLs in {listed(rivals)} too; --column chooses"


def _with_urls(samples: Mapping[str, Sequence[Any]]) -> dict[str, list[str]]:
    found = {}
    for name, values in samples.items():
        urls = [unwrap(tidy(value)) for value in values if is_url(value)]
        if urls and (names_url(name) or 2 * len(urls) >= sum(1 for value in values if value)):
            found[name] = urls
    return found


def column_named(names: list[str], wanted: str) -> str:
    for name in sorted(names, key=lambda name: name != wanted):
        if words(name) == words(wanted):
            return name
    if re.fullmatch("[0-9]{1,4}", wanted) and 0 < int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise NoSuchColumn(f"has no column '{printable(wanted, 40)}'; it has {listed(names)}")


class NoSuchColumn(BadInput):
    pass


def _is_bare_address(url: str) -> bool:
    host = split_url(complete_url(url)).host
    return "://" not in url and (":" in host or host.rpartition(".")[2].isdigit())


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(f"'{printable(name, 40)}'" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def column_tags(column: str, value: Any) -> list[str]:
    """`Customer` and `Acme` give `customer:Acme`. A tag cannot hold a comma, as in `Acme, Inc.`."""
    prefix = "-".join(column.lower().replace(",", " ").split())
    texts = [str(each) for each in _several(value) if isinstance(each, str | int | float)]
    parts = [" ".join(part.replace(",", " ").split()) for text in texts for part in re.split("[;|\n]", text)]
    return [printable(f"{prefix}:{part}", 100) for part in parts if part]


def unread_remarks(what: str, places: Mapping[str, str]) -> Findings:
    """About columns or keys, given where each was first met. One that may be misspelt gets its own."""
    others = []
    for name, where in places.items():
        shown = f"'{printable(name, 40)}'"
        if meaning := option_named(name):
            yield Remark(where, f"{shown} was not read, since another of the {what} gives the {meaning[0]}")
        elif (key := "_".join(words(name))) in _EVERYDAY_WORDS:
            yield Remark(where, f"{shown} was not read; if it means the option, write '{key}'")
        elif hint := suggestion(key):
            yield Remark(where, f"{shown} names no option, and was not read{hint}")
        else:
            others.append(name)
    if others:
        yield Remark(places[others[0]], f"{what} that name no option were not read: {listed(others)}")


def is_cut(option: str, value: Any) -> bool:
    return option == "description" and len(str(value)) > MAX_DESCRIPTION


def put(given: dict[str, Any], option: str, unit: str, value: Any) -> None:
    """Set an option from a value as people type it."""
    if option in NUMBERS:
        value = _number(str(value), unit) if isinstance(value, str | int | float) else value
    elif option == "name" and isinstance(value, str):
        value = " ".join(tidy(value).split()) or None
    elif option == "description":  # any list may have such a column, and it must not cost a row
        value = printable(str(value), MAX_DESCRIPTION) or None
    elif option == "tags" and given.get("tags"):
        value = [*_several(given["tags"]), *_several(value)]
    given[option] = value


def _several(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@lru_cache(maxsize=1024)
def _number(text: str, unit: str) -> str:
    text = unicodedata.normalize("NFKC", text).strip()
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?", text):
        return f"{float(text):f}".rstrip("0").rstrip(".") + unit
    return text + unit if re.fullmatch("[0-9]+,[0-9]+", text) else text
