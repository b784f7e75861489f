"""Dates, times of day and durations, as Python and NumPy have them."""

import datetime as dt
import re
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from autograder.values.kind import Kind, Tolerance
from autograder.values.tokens import Reader, Writer

TIME_DTYPE = re.compile(r"(datetime64|timedelta64)(\[\d{0,9}[a-zA-Z]{1,2}\])?")
_TYPES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)
_PARSED: dict[bytes, Any] = {b"date": dt.date, b"datetime": dt.datetime, b"time": dt.time}
_EPOCH = dt.datetime(1970, 1, 1)
_FIRST_DAY, _LAST_DAY = np.datetime64(dt.date.min), np.datetime64(dt.date.max)
_SECONDS_IN = {"W": 604_800, "D": 86_400, "h": 3600, "m": 60, "s": 1, "generic": 1} | {
    unit: Fraction(1, 1000**power)
    for power, unit in enumerate(("ms", "us", "ns", "ps", "fs", "as"), 1)
}


class Times(Kind):
    """Two match if they show the same time at the same offset from UTC, whatever their types.

    A date counts as its midnight.
    """

    tags: tuple[bytes, ...] = (*_PARSED, b"timedelta", b"time64")

    def recognises(self, value: Any) -> bool:
        return isinstance(value, _TYPES)

    def encode(self, value: Any, out: Writer) -> None:
        if isinstance(value, np.generic):
            out.add(b"time64", value.dtype.name.encode(), int(value.view(np.int64)))
        elif isinstance(value, dt.timedelta):
            out.add(b"timedelta", value.days, value.seconds, value.microseconds)
        elif isinstance(value, dt.datetime | dt.time):
            tag = b"datetime" if isinstance(value, dt.datetime) else b"time"
            out.add(tag, value.isoformat().encode(), value.fold, zone_name(value.tzinfo).encode())
        else:
            out.add(b"date", value.isoformat().encode())

    def decode(self, tag: bytes, source: Reader) -> Any:
        if tag == b"timedelta":
            return dt.timedelta(source.take(int), source.take(int), source.take(int))
        text = source.take(bytes).decode()
        if tag == b"time64":
            return np.int64(source.take(int)).view(time_dtype(text))
        value = _PARSED[tag].fromisoformat(text)
        if tag == b"date":
            return value
        fold, zone = source.take(int), zone_named(source.take(bytes).decode())
        return value.replace(fold=fold, tzinfo=zone or value.tzinfo)

    def conform(self, got: Any, expected: Any, exact_shape: bool) -> Any:
        if not isinstance(got, _TYPES):
            raise self.misshapen(got, expected)
        if not (_is_nat(got) or _is_nat(expected)) and _family(got) != _family(expected):
            raise self.misshapen(got, expected)
        # A check may read `.year`, say, so it gets the solution's type where nothing is lost.
        with suppress(ValueError, TypeError, OverflowError, AttributeError, NotImplementedError):
            converted = self._in_type_of(expected, got)
            if type(converted) is type(expected) and _reading(converted) == _reading(got):
                return converted
        return got

    def _in_type_of(self, expected: Any, got: Any) -> Any:
        if isinstance(expected, np.generic):
            return got if getattr(got, "tzinfo", None) else type(expected)(got)
        if isinstance(got, np.generic):
            got = got.astype(f"{got.dtype.kind}8[us]").item()
        if type(expected) is dt.date and isinstance(got, dt.datetime):
            return got.date()
        if type(expected) is dt.datetime and type(got) is dt.date:
            return dt.datetime.combine(got, dt.time())
        return got

    def agrees(self, got: Any, expected: Any, tolerance: Tolerance) -> bool:
        return _reading(got) == _reading(expected)

    def describe(self, value: Any) -> str:
        return _family(value)

    def show(self, value: Any) -> str:
        try:
            return str(value)
        except (NotImplementedError, ValueError, OverflowError):  # pandas, past the year 9999
            return str(value.to_numpy())

    def literal(self, value: Any, indent: int) -> str:
        if isinstance(value, np.generic):
            return (
                f"np.int64({int(value.view(np.int64))}).view('{value.dtype}')"
                if _is_nat(value)
                else repr(value)
            )
        return repr(value)

    def imports_for(self, value: Any) -> Iterable[str]:
        if not isinstance(value, np.generic):
            yield "import datetime"
        if isinstance(getattr(value, "tzinfo", None), ZoneInfo):
            yield "import zoneinfo"

    def perturb(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return perturbed_times(np.asarray(value))[()]
        if isinstance(value, dt.time):
            return value.replace(minute=(value.minute + 1) % 60)
        try:
            return value + dt.timedelta(days=1)
        except OverflowError:
            return value - dt.timedelta(days=1)


def perturbed_times(times: Any) -> Any:
    """Move each of NumPy's times by one of its units. NaT becomes a time."""
    ticks = np.where(np.isnat(times), 0, times.astype(np.int64) ^ 1)
    has_unit = np.datetime_data(times.dtype)[0] != "generic"
    return ticks.view(times.dtype if has_unit else f"{times.dtype.kind}8[s]")


def beyond_the_calendar(times: Any) -> bool:
    """Say whether any of NumPy's dates lies outside the years 1 to 9999, where zones are known."""
    days = times.astype("datetime64[D]")
    return bool(((days <= _FIRST_DAY) | (days >= _LAST_DAY)).any())


def time_dtype(name: str) -> np.dtype[Any]:
    if not TIME_DTYPE.fullmatch(name) or "[0" in name:
        raise ValueError("no such unit of time")
    return np.dtype(name)


def zone_name(zone: Any) -> str:
    """Return a time zone's name in the IANA database, or "" if it has none."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or ""


def zone_named(name: str) -> ZoneInfo | None:
    """Return the IANA zone of this name. Without one, the offset that crossed will do."""
    if re.fullmatch(r"[\w+-]{1,30}(/[\w+-]{1,30}){0,2}", name):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(name)
    return None


def _is_nat(value: Any) -> bool:
    return isinstance(value, np.generic) and bool(np.isnat(value))


def _family(value: Any) -> str:
    if isinstance(value, dt.timedelta | np.timedelta64):
        return "a duration"
    return "a time of day" if isinstance(value, dt.time) else "a date"


def _reading(value: Any) -> tuple[Any, ...]:
    """Reduce a time to what counts: its exact seconds, and its offset from UTC."""
    if _is_nat(value):
        return ("missing",)
    if isinstance(value, np.datetime64 | np.timedelta64):
        unit, step = np.datetime_data(value.dtype)
        ticks = int(value.view(np.int64)) * step
        if unit not in ("Y", "M"):
            return ticks * _SECONDS_IN[unit], None
        if isinstance(value, np.timedelta64):
            return "months", ticks * (12 if unit == "Y" else 1)
        return _reading(value.astype("datetime64[D]"))
    if hasattr(value, "to_numpy"):  # pandas has nanoseconds, and years past 9999
        if getattr(value, "tzinfo", None) is None:
            return _reading(value.to_numpy())
        in_utc = _reading(value.to_numpy())[0]
        if beyond_the_calendar(value.to_numpy()):
            return in_utc, "no zone has rules for that year"
        return in_utc + _seconds(value.utcoffset()), value.utcoffset()
    if isinstance(value, dt.timedelta):
        return _seconds(value), None
    if isinstance(value, dt.time):
        return value.replace(tzinfo=None), value.utcoffset()
    if not isinstance(value, dt.datetime):
        return _seconds(value - _EPOCH.date()), None
    return _seconds(value.replace(tzinfo=None) - _EPOCH), value.utcoffset()


def _seconds(span: dt.timedelta) -> Fraction:
    return span.days * 86_400 + span.seconds + Fraction(span.microseconds, 10**6)
