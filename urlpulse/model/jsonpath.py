"""RFC 9535 queries, with bounds on the time that a site's document can make them take."""

import threading
import time
from typing import Any

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery
from jsonpath_rfc9535.function_extensions import ExpressionType, FilterFunction

from urlpulse.model.errors import BadInput
from urlpulse.model.rules import TooMuchWork, parse_regex

_MAX_CPU_SECONDS = 0.25
_MAX_DEPTH = 100


class _Pattern(FilterFunction):
    """`match` and `search` on RE2, in place of the library's backtracking engine."""

    arg_types = [ExpressionType.VALUE, ExpressionType.VALUE]  # noqa: RUF012
    return_type = ExpressionType.LOGICAL

    def __init__(self, method: str) -> None:
        self._method = method

    def __call__(self, text: object, pattern: object) -> bool:
        _METER.count_step()
        if not isinstance(text, str) or not isinstance(pattern, str):
            return False
        try:
            return bool(getattr(parse_regex(pattern), self._method)(text))
        except (BadInput, UnicodeError):
            return False


class _Meter(threading.local):
    deadline = 0.0
    _steps = 0

    def count_step(self) -> None:
        self._steps += 1
        if self._steps % 64 == 0 and time.thread_time() > self.deadline:
            raise TooMuchWork


class _Environment(JSONPathEnvironment):
    @property
    def max_recursion_depth(self) -> int:  # type: ignore[override]
        _METER.count_step()  # the library asks at every node that `..` visits
        return _MAX_DEPTH


_METER = _Meter()
_ENVIRONMENT = _Environment()
_ENVIRONMENT.function_extensions.update(match=_Pattern("fullmatch"), search=_Pattern("search"))


def compile_path(text: str) -> JSONPathQuery | None:
    try:
        return _ENVIRONMENT.compile(text.strip())
    except (JSONPathError, ValueError, OverflowError, RecursionError):
        return None


def select(path: JSONPathQuery, document: Any) -> list[Any]:
    _METER.deadline = time.thread_time() + _MAX_CPU_SECONDS
    values = []
    try:
        for node in path.finditer(document):
            _METER.count_step()
            values.append(node.value)
    except (JSONPathError, RecursionError):
        raise TooMuchWork from None
    return values
