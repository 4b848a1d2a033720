"""Every spelling of an instant, as whole nanoseconds since the epoch."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from datetime import datetime, timedelta, timezone, tzinfo
from time import strftime
from typing import Annotated, Any

import msgspec
from ciso8601 import parse_datetime
from msgspec import Meta

from runlane.model.errors import RunlaneError
from runlane.model.values import Column, number, pick

MS, SECOND = 10**6, 10**9
#: Durations are often rounded to this, so a step can seem to end after the next one began, or after its parent.
ROUNDING_NS = MS

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_BELOW_MICROSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")
_SPACED_ZONE = re.compile(r"(?<=\d) ?(?:UTC|GMT)$| ([+-]\d\d:?\d\d)(?: [A-Z]{3,5})?$")
_LONGEST_BARE_DATE = len("20260524")
_UNIT_NS = {"ms": MS, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND, "d": 86400 * SECOND, "w": 604800 * SECOND}
_SPAN_PART = r"(\d{1,12}(?:\.\d*)?|\.\d+) ?(ms|s|m|h|d|w)(?:(?<=m)in)? ?"


def _between(kind: type, low: float, high: float) -> Any:
    return list[Annotated[kind, Meta(ge=low, lt=high)]]  # type: ignore[valid-type]


#: Column types by magnitude, with the nanoseconds in one unit. Integers come first, as they scale exactly.
_UNITS: tuple[tuple[Any, int], ...] = (
    (_between(float, -1e12, 1e12), SECOND),
    (_between(int, 10**12, 10**15), MS),
    (_between(int, 10**15, 10**18), 1000),
    (_between(int, 10**18, 2**63 - 1), 1),
    (_between(float, 1e12, 1e15), MS),
    (_between(float, 1e15, 1e18), 1000),
    (_between(float, 1e18, 1e21), 1),
)


class Clock:
    """Reads columns of times. One with no zone is in `zone`, or else local; the clock notes which sorts it met."""

    def __init__(self, zone: tzinfo | None = None) -> None:
        self.zone = zone
        self.met_zoneless = self.met_zoned = False

    def read(self, column: Column) -> Column:
        if (times := _scaled(column)) is not None:
            self.met_zoned |= bool(times)
            return times
        if (times := self._read_iso(column)) is not None:
            return times
        if None in column and any(column):  # mostly the rest are of one sort, which takes no look at each
            stated = iter(self.read([value for value in column if value is not None]))
            return [None if value is None else next(stated) for value in column]
        shapes = list(map(_shape, column))
        if len(set(shapes)) > 1:
            return self._read_apart(column, shapes)
        if not isinstance(column[0], str):
            return [None] * len(column)
        if shapes[0] == "numeral":
            return self.read(list(map(number, column)))
        return [(self._read_iso([_tidied(text)]) or [None])[0] for text in column]

    def _read_apart(self, column: Column, shapes: Iterable[Hashable]) -> Column:
        places = defaultdict(list)
        for index, shape in enumerate(shapes):
            places[shape].append(index)
        times: Column = [None] * len(column)
        for indices in places.values():
            for index, time in zip(indices, self.read(list(pick(column, indices)))):
                times[index] = time
        return times

    def _read_iso(self, texts: Column) -> Column | None:
        try:
            moments = list(map(parse_datetime, texts))
            if min(map(len, texts)) <= _LONGEST_BARE_DATE:
                return None
            zoneless = [moment.tzinfo for moment in moments].count(None)
            if zoneless and self.zone:
                moments = [moment if moment.tzinfo else moment.replace(tzinfo=self.zone) for moment in moments]
            times = _rounded(map(datetime.timestamp, moments), SECOND)
        except (ValueError, TypeError, OverflowError, OSError):
            return None
        self.met_zoneless |= zoneless > 0
        self.met_zoned |= zoneless < len(moments)
        if _BELOW_MICROSECONDS.search(" ".join(texts)):
            fractions = map(_BELOW_MICROSECONDS.search, texts)
            return [time + int(rest[1].ljust(3, "0")) if rest else time for time, rest in zip(times, fractions)]
        return times


def _scaled(column: Column) -> Column | None:
    """The times of a column of numbers that share one unit."""
    for column_type, unit in _UNITS:
        try:
            numbers = msgspec.convert(column, column_type)
        except msgspec.ValidationError:
            continue
        return [value * unit for value in numbers] if numbers and type(numbers[0]) is int else _rounded(numbers, unit)
    return None


def _rounded(floats: Iterable[float], unit: int) -> Column:
    # A float holds no more than microseconds, so rounding lets one instant tie however it was spelled.
    to_micro, nearest = unit / 1000, float.__round__
    return [nearest(value * to_micro) * 1000 for value in floats]


def _shape(value: object) -> Hashable:
    if isinstance(value, str):
        return "text" if number(value) is None else "numeral"
    if isinstance(value, (int, float)):
        return isinstance(value, int), sum(value >= edge for edge in (-1e12, 1e12, 1e15, 1e18, 2**63 - 1, 1e21))
    return None


def _tidied(text: str) -> str:
    """Bring the common near misses of ISO 8601 to it: `2026/05/24`, ` UTC`, ` +0000`."""
    return _SPACED_ZONE.sub(lambda zone: zone[1] or "Z", text.strip().replace("/", "-"))


def parse_span(text: str) -> int | None:
    """Nanoseconds in `90s`, `1.5h` or `2m30s`."""
    if not re.fullmatch(f"(?:{_SPAN_PART})+", text):
        return None
    return sum(round(float(amount) * _UNIT_NS[unit]) for amount, unit in re.findall(_SPAN_PART, text))


def seconds_of(text: str, file: str | None = None) -> float:
    """The seconds in a duration that the user gave, perhaps in `file`: a span, or a bare number."""
    span = parse_span(text)
    seconds = number(text) if span is None else span / SECOND
    if seconds is None or abs(seconds) > 1e15:
        raise RunlaneError(f'"{text}" is not a duration', file, hint="give seconds, or 500ms, 90s, 2m30s or 1.5h")
    return seconds


def parse_zone(name: str) -> tzinfo | None:
    """The zone called `Europe/Paris`, `UTC`, `+05:30` or `UTC-5`. None stands for `local`."""
    if name.lower() == "local":
        return None
    if name.upper() in ("UTC", "Z", "GMT"):
        return timezone.utc
    try:
        if offset := re.fullmatch(r"(?:UTC|GMT)?([+-])(\d\d?):?([0-5]\d)?", name, re.IGNORECASE):
            ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-ahead if offset[1] == "-" else ahead)
        from zoneinfo import ZoneInfo

        return ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        hint = "name one like Europe/Paris or UTC, or give an offset like +05:30"
        raise RunlaneError(f'unknown time zone "{name}"', hint=hint) from error


class LocalZone(msgspec.Struct, frozen=True):
    """One machine's zone, in a form that can be sent to another."""

    name: str
    offset: str

    @classmethod
    def here(cls) -> "LocalZone":
        name = os.environ.get("TZ") or os.path.realpath("/etc/localtime")
        return cls(name.rpartition("zoneinfo/")[2].lstrip(":"), strftime("%z"))

    def resolved(self) -> tzinfo | None:
        """None, which stands for local time, on a machine that keeps this zone."""
        if self == self.here():
            return None
        try:
            # In `TZ`, the sign of `UTC+5` means west.
            return parse_zone(self.name if "/" in self.name else self.offset)
        except RunlaneError:
            return parse_zone(self.offset)


def zone_name(zone: tzinfo | None) -> str:
    return str(zone) if zone else f"local time ({datetime.now().astimezone():%Z, UTC%z})"


def to_datetime(time_ns: int, zone: tzinfo | None = None) -> datetime | None:
    """The instant on the clock of `zone`, or None if the calendar does not reach it."""
    try:
        return (_EPOCH + timedelta(microseconds=time_ns // 1000)).astimezone(zone)
    except (OverflowError, ValueError, OSError):
        return None


def days(times: Column, zone: tzinfo | None) -> Column:
    """The calendar date of each time, as `2026-05-24`."""
    # Every zone's offset is a whole number of minutes, so one lookup serves a minute.
    minute = 60 * SECOND
    minutes = [None if time is None else time // minute for time in times]
    moments = {each: to_datetime(each * minute, zone) for each in set(minutes) if each is not None}
    dates: dict[int | None, str] = {each: moment.date().isoformat() for each, moment in moments.items() if moment}
    return list(map(dates.get, minutes))
