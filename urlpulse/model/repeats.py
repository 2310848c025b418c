"""Daily, weekly and monthly repeats. They are stored as cron schedules, and said in words."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from urlpulse.model.errors import BadInput

WEEKDAYS = {
    name[:3].lower(): name
    for name in ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
}
MONTH_DAYS = {**{str(day): str(day) for day in range(1, 32)}, "L": "Last day"}
WEEKS = {"#1": "First", "#2": "Second", "#3": "Third", "#4": "Fourth", "L": "Last"}


def daily(time: str) -> str:
    return f"{_minute_and_hour(time)} * * *"


def weekly(time: str, weekdays: Sequence[str]) -> str:
    if not weekdays or not set(weekdays) <= WEEKDAYS.keys():
        raise BadInput("choose one or more days of the week", field="weekdays")
    return f"{_minute_and_hour(time)} * * {','.join(day for day in WEEKDAYS if day in weekdays)}"


def monthly(time: str, day: str) -> str:
    if day not in MONTH_DAYS:
        raise BadInput("choose a day of the month", field="day")
    return f"{_minute_and_hour(time)} {day} * *"


def monthly_by_weekday(time: str, week: str, weekday: str) -> str:
    if week not in WEEKS or weekday not in WEEKDAYS:
        raise BadInput("choose a weekday of the month, such as the second Tuesday", field="week")
    return f"{_minute_and_hour(time)} * * {list(WEEKDAYS).index(weekday) + 1}{week}"


@lru_cache(maxsize=1000)
def in_words(cron: str) -> str:
    """Such as `At 03:00 on the second Tuesday of the month`."""
    from cronsim import CronSim

    words = CronSim(cron, datetime.min).explain()  # which writes "21th"
    return re.sub(r"(?<=[2-5])([123])th", lambda found: ("1st", "2nd", "3rd")[int(found[1]) - 1], words)


def _minute_and_hour(time: str) -> str:
    if not (found := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", time.strip())):
        raise BadInput("give the time of day at which it starts, such as 03:00", field="time")
    return f"{int(found[2])} {int(found[1])}"
