"""Dates and times as models and people write them, turned into what a browser's inputs give."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, date, datetime, time, tzinfo
from functools import lru_cache
from typing import NamedTuple, TypeVar

from processcube_mcp.forms.errors import InvalidValue
from processcube_mcp.text import caseless

T = TypeVar("T")

# Where the people who fill in forms are.
ZONE: ContextVar[tzinfo] = ContextVar("zone", default=UTC)

_MONTH_NAMES = (
    "januar january", "februar february", "märz maerz mrz march", "april", "mai may", "juni june",
    "juli july", "august", "september sept", "oktober october", "november", "dezember december",
)  # fmt: skip
_MONTHS = {
    spelling: number
    for number, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for spelling in (name, name[:3])
}

_WEEKDAY_NAMES = (
    "montag monday", "dienstag tuesday", "mittwoch wednesday", "donnerstag thursday", "freitag friday",
    "samstag sonnabend saturday", "sonntag sunday",
)  # fmt: skip
# Sunday comes last, so "so" and "son" do not mean "Sonnabend".
_WEEKDAYS = {
    spelling: number
    for number, names in enumerate(_WEEKDAY_NAMES)
    for name in names.split()
    for spelling in (name, name[:2], name[:3])
}

_WEEKDAY = rf"((?P<weekday>{'|'.join(_WEEKDAYS)})\.?,? (den )?)?"
_YEAR = r"(?P<year>\d{4})"
_DAY = r"(?P<day>\d\d?)"
_MONTH = r"(?P<month>\d\d?)"
_NAME = r"(?P<month>[a-zä]{3,9})\.?"
_DATES = (
    rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
    rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}",
    rf"{_DAY}(?P<either_order>[-/]){_MONTH}[-/]{_YEAR}",
    rf"{_DAY}(\.|st|nd|rd|th)?[- ]?{_NAME}[- ]{_YEAR}",
    rf"{_NAME} {_DAY}(st|nd|rd|th)?,? {_YEAR}",
)
_CLOCK = (
    # An hour alone, or with a point before its minutes, needs a word that makes it a time.
    r"(?=\d\d?(:|(\.\d\d)? ?(uhr|h|[ap]\.?m)))(?P<hour>\d\d?)"
    r"(([:.]|h| ?uhr )(?P<minute>\d\d)(:(?P<second>\d\d)([.,](?P<fraction>\d+))?)?)?"
    r" ?((?P<half>[ap])\.?m\.?)?(uhr|h)?"
)
_ZONE = r"(?P<zone>z|utc|[+-]\d\d(:?\d\d)?)"
_MOMENTS = tuple(rf"{_WEEKDAY}{day}((t|,? (um |at )?){_CLOCK} ?{_ZONE}?)?" for day in _DATES)
_MONTHS_OF_YEAR = (rf"{_YEAR}[-/.]{_MONTH}", rf"{_MONTH}[-/.]{_YEAR}", rf"{_NAME} {_YEAR}")
_WEEKS = (rf"{_YEAR}[- ]?k?w ?(?P<week>\d\d?)", rf"(kw|w|week|woche) ?(?P<week>\d\d?)(/|,? ){_YEAR}")

_A_YEAR = re.compile(r"\d{4}")

_Parts = dict[str, str]


def to_date(value: object) -> str:
    parts = _match(value, _MOMENTS, "2027-03-31")
    if "hour" in parts and _clock(parts) != time():
        raise InvalidValue(
            "hat eine Uhrzeit. Bitte nur das Datum senden, etwa 2027-03-31.",
            "has a time of day. Send the date alone, such as 2027-03-31.",
        )
    return _day(parts).isoformat()


def to_local_datetime(value: object) -> str:
    parts = _match(value, _MOMENTS, "2027-03-31T14:30")
    if "hour" not in parts or "zone" in parts:
        raise InvalidValue(
            "braucht Datum und Ortszeit ohne Zeitzone, etwa 2027-03-31T14:30.",
            "needs a date and a local time without a zone, such as 2027-03-31T14:30.",
        )
    return f"{_day(parts)}T{_written(_clock(parts))}"


def to_time(value: object) -> str:
    return _written(_clock(_match(value, (f"(um |at )?{_CLOCK}",), "14:30")))


def to_month(value: object) -> str:
    return _day(_match(value, _MONTHS_OF_YEAR, "2027-03") | {"day": "1"}).isoformat()[:7]


def to_week(value: object) -> str:
    parts = _match(value, _WEEKS, "2027-W13")
    _existing(lambda: date.fromisocalendar(int(parts["year"]), int(parts["week"]), 1))
    return f"{parts['year']}-W{int(parts['week']):02}"


class Period(NamedTuple):
    """One moment, or whole days."""

    first: datetime
    last: datetime


def to_period(value: object, zone: tzinfo) -> Period:
    """In UTC. `zone` is that of a value that names none."""
    parts = _match(value.isoformat() if isinstance(value, date) else value, _MOMENTS, "2027-03-31T14:30:00Z")
    offset = parts["zone"] if parts.get("zone", "z")[0] in "+-" else "Z" if "zone" in parts else ""
    day, first = _day(parts), _clock(parts)

    def at(clock: time) -> datetime:
        moment = datetime.fromisoformat(f"{day}T{clock}{offset}")
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)

    return _existing(lambda: Period(at(first), at(first if "hour" in parts else time(23, 59, 59))))


def period_in(value: object, zone: tzinfo) -> Period | None:
    """For process data, most of which is no date."""
    if isinstance(value, str) and len(value) < 100 and _A_YEAR.search(value):
        return _period_or_none(value, zone)
    return None


@lru_cache(maxsize=4096)
def _period_or_none(text: str, zone: tzinfo) -> Period | None:
    try:
        return to_period(text, zone)
    except InvalidValue:
        return None


def _match(value: object, patterns: tuple[str, ...], example: str) -> _Parts:
    text = caseless(value) if isinstance(value, str) and len(value) < 100 else ""
    for pattern in patterns:
        if found := re.fullmatch(pattern, text, re.ASCII):
            parts = {name: part for name, part in found.groupdict().items() if part}
            month = parts.get("month", "1")
            if month.isdigit() or month in _MONTHS:
                return parts
    raise InvalidValue(
        f"ist nicht lesbar. Bitte so schreiben: {example}", f"cannot be read. Write it like {example}"
    )


def _day(parts: _Parts) -> date:
    day, month = int(parts["day"]), _MONTHS.get(parts["month"]) or int(parts["month"])
    if "either_order" in parts and day <= 12 and day != month:
        if month <= 12:
            raise InvalidValue(
                "ist mehrdeutig: Tag oder Monat kann vorn stehen. Bitte als JJJJ-MM-TT schreiben.",
                "is ambiguous: the day or the month may come first. Write it as YYYY-MM-DD.",
            )
        day, month = month, day
    found = _existing(lambda: date(int(parts["year"]), month, day))
    if "weekday" in parts and _WEEKDAYS[parts["weekday"]] != found.weekday():
        raise InvalidValue("fällt auf einen anderen Wochentag.", "falls on another day of the week.")
    return found


def _clock(parts: _Parts) -> time:
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    if parts.get("half") == "a" and hour > 12:
        hour = 24  # "14 am" is on no clock.
    elif "half" in parts and hour <= 12:
        hour = hour % 12 + (12 if parts["half"] == "p" else 0)
    return _existing(lambda: time(hour, minute, second, int(parts.get("fraction", "")[:6].ljust(6, "0"))))


def _written(clock: time) -> str:
    return clock.isoformat("seconds" if clock.second else "minutes")


def _existing(build: Callable[[], T]) -> T:
    try:
        return build()
    except (ValueError, OverflowError):
        raise InvalidValue(
            "gibt es im Kalender oder auf der Uhr nicht.", "is not on the calendar or the clock."
        ) from None
