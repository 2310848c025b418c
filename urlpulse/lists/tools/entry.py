"""What translating any other tool's entry needs: an id, variables, and a way to name what is lost."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

import orjson

from urlpulse.lists.decoding import tidy
from urlpulse.lists.rows import Findings, Remark, Row, Skip
from urlpulse.model.errors import BadInput
from urlpulse.model.monitor import derive_id
from urlpulse.model.text import printable

_PATH_STEP = re.compile(r"\.?([^.\[\]\s()*$'\"`=<>!&|,]+)|\.?\[([0-9]+)\]")


class Entry:
    """One entry being translated. Raise BadInput to skip it."""

    def __init__(self, fields: dict[str, Any], local: bool) -> None:
        self.fields = fields
        self.given: dict[str, Any] = {}
        self.remarks: list[str] = []
        self.local = local

    def set(self, option: str, value: Any) -> None:
        if value is not None and value != "":
            self.given[option] = value

    def add(self, option: str, value: Any) -> None:
        if value is not None and value != "":
            self.given.setdefault(option, []).append(value)

    def lacks(self, what: str) -> None:
        self.remarks.append(f"{printable(what, 120)} has no equal here, and was left out")

    def variable(self, name: str, written: str) -> str:
        if not self.local:
            raise BadInput(f"uses {written}, and only a local list may read variables")
        if not (value := os.environ.get(name)):
            raise BadInput(f"uses {written}, which is not set")
        self.given.setdefault("variables", {})[written] = value
        return value

    def set_url(self, written: Any, fill: Callable[[str], str]) -> None:
        if not written or not isinstance(written, str):
            raise BadInput("has no URL")
        written = tidy(written)
        self.given["url"] = fill(written)
        if any(variable in written for variable in self.given.get("variables", ())):
            self.given["url_template"] = written


def translate(
    items: Iterable[tuple[str, Any]],
    local: bool,
    group_of: Callable[[dict[str, Any]], str],
    translate_one: Callable[[Entry], None],
) -> Findings:
    taken: set[str] = set()
    for where, fields in items:
        if not isinstance(fields, dict):
            yield Skip(where, "is not an entry with a name and a URL")
            continue
        name = " ".join(tidy(text(fields.get("name"))).split())
        where = f"{where} ({printable(name, 60)})" if name else where
        # Some tools let entries share a name. The later ones are told apart by URL, then by position.
        identity, repeats = f"{group_of(fields)}\n{name}".casefold(), 0
        monitor_id = derive_id(identity) if name else None
        while monitor_id is None or monitor_id in taken:
            repeats = len(taken) + repeats if monitor_id and repeats else 1
            monitor_id = derive_id(f"{identity}\n{fields.get('url')}\n{repeats}")
        taken.add(monitor_id)
        entry = Entry(fields, local)
        entry.set("name", name[:200])
        try:
            translate_one(entry)
        except BadInput as error:
            yield Skip(where, str(error), monitor_id)
            continue
        yield Row(where, {**entry.given, "id": monitor_id})
        for remark in entry.remarks:
            yield Remark(where, remark)


def text(value: Any) -> str:
    return "" if value is None else str(value)


def is_true(value: Any) -> bool:
    return text(value).strip().lower() in ("true", "yes", "on", "1")


def mapping(value: Any, name: str) -> dict[str, Any]:
    if value and not isinstance(value, dict):
        raise BadInput(f"{name}: must be a mapping")
    return value or {}


def several(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def number(value: Any, name: str) -> float:
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text(value).strip()):
        raise BadInput(f"{name}: must be a number")
    return float(value)


def json_path(dotted: str) -> str | None:
    """The JSONPath for a plain path such as `data[0].build-id`; None for anything more."""
    if _PATH_STEP.sub("", dotted):
        return None
    path = "$"
    for key, index in _PATH_STEP.findall(dotted):
        if index:
            path += f"[{int(index)}]"
        else:
            path += f".{key}" if key.isascii() and key.isidentifier() else f"[{orjson.dumps(key).decode()}]"
    return path


def json_value(written: str) -> str:
    """Other tools compare as text. Here a value has a type: the one that prints as `written`."""
    if re.fullmatch(r"true|false|null|-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?", written):
        return written
    return orjson.dumps(written).decode()
