"""Times, due dates, and what lateness costs.

Times come as nbgrader, an LMS or a person wrote them. A misread one changes a late penalty without
anyone noticing, so nothing here guesses: a time that is unclear is refused.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from msgspec import Meta, Struct

EXAMPLE = "2027-02-03 23:59"

# The zone is whatever follows the time of day, where the text ends in one.
_ZONE_AT_END = re.compile(
    r"(?P<clock>.*?\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[AaPp][Mm]\b)?)\s*(?P<zone>[A-Za-z+-]\S*)?"
)
_OFFSET = re.compile(r"(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?")


class UnclearTime(ValueError):
    """Text that names no moment, or several. The message says why, for the person who wrote it."""


def read_time(
    text: str,
    zone: ZoneInfo,
    exchange_zone: ZoneInfo | None = None,
    default: ZoneInfo | None = None,
) -> datetime:
    """Return the moment that `text` names, in UTC.

    A time with no zone is in `default`, or else in `zone`, the course's. An abbreviation such as
    CST stands for several zones, so it is looked up in `exchange_zone`, and then in the course's.
    """
    text = " ".join(text.split())
    try:
        clock, zone_name = _split_off_zone(text)
        if zone_name:
            moment = _in_zone(_read_clock(clock), zone_name, [exchange_zone or zone, zone])
        else:
            moment = _on_the_clock_of(default or zone, _read_clock(clock))
        return moment.astimezone(UTC)
    except UnclearTime as reason:
        raise UnclearTime(f"{text[:80]!r} {reason}") from None


def _split_off_zone(text: str) -> tuple[str, str]:
    parts = _ZONE_AT_END.fullmatch(text)
    if parts is None:
        raise UnclearTime(f'is no date and time like "{EXAMPLE}"')
    return parts["clock"], parts["zone"] or ""


def _read_clock(text: str) -> datetime:
    """Return what the calendar and the clock showed, with no zone."""
    try:
        readings = {datetime.fromisoformat(text)}
    except ValueError:
        readings = _possible_readings(text)
    if len(readings) > 1:
        dates = " or ".join(f"{each.day} {each:%B %Y}" for each in sorted(readings))
        raise UnclearTime(f'may be {dates}: write it like "{EXAMPLE}"')
    clock = next(iter(readings), None)
    if clock is None or clock.tzinfo or not 2000 <= clock.year < 3000:
        raise UnclearTime(f'is no date and time like "{EXAMPLE}"')
    return clock


def _possible_readings(text: str) -> set[datetime]:
    """Read a date in another spelling, both with the day first and with the month first."""
    from dateutil import parser

    if not re.search(r"(?<![\d:])\d{4}(?![\d:])", text):  # a year of two digits could be a day
        return set()
    day_first_choices = [False] if re.match(r"\d{4}\D", text) else [False, True]
    # The parser fills what is missing from a default. With two defaults, a gap shows.
    defaults = [datetime(2000, 1, 1), datetime(2000, 3, 2)]
    try:
        return {
            parser.parse(text, default=default, dayfirst=day_first)
            for day_first in day_first_choices
            for default in defaults
        }
    except (ValueError, OverflowError):
        return set()


def _in_zone(clock: datetime, name: str, likely_zones: Sequence[ZoneInfo]) -> datetime:
    """Attach the zone called `name`."""
    if name.upper() in ("Z", "UTC", "GMT"):
        return clock.replace(tzinfo=UTC)
    if (offset := _OFFSET.fullmatch(name.upper())) and int(offset["hours"]) <= 14:
        distance = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"] or 0))
        return clock.replace(tzinfo=timezone(-distance if offset["sign"] == "-" else distance))
    if "/" in name and (zone := find_zone(name)):
        return _on_the_clock_of(zone, clock)
    return clock.replace(tzinfo=_abbreviated(name.upper(), clock, likely_zones))


def _on_the_clock_of(zone: ZoneInfo, clock: datetime) -> datetime:
    moment = clock.replace(tzinfo=zone)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise UnclearTime(f"is when the clocks change in {zone}: add its offset, such as +01:00")
    return moment


def _abbreviated(name: str, clock: datetime, likely_zones: Sequence[ZoneInfo]) -> tzinfo:
    """Return the offset that an abbreviation such as CEST stood for at that time."""
    for zone in likely_zones:
        if len(offsets := _offsets_called(name, clock, [zone])) == 1:
            return timezone(offsets.pop())
    offsets = _offsets_called(name, clock, map(ZoneInfo, available_timezones()))
    if len(offsets) > 1:
        raise UnclearTime(
            f"ends in {name}, which stands for several zones: "
            "name yours as c.Exchange.timezone in nbgrader_config.py"
        )
    if not offsets:
        raise UnclearTime(f"ends in {name[:20]}, which no zone was called on that day")
    return timezone(offsets.pop())


def _offsets_called(name: str, clock: datetime, zones: Iterable[ZoneInfo]) -> set[timedelta]:
    # An hour that comes twice, when the clocks go back, has two names.
    moments = (clock.replace(tzinfo=zone, fold=fold) for zone in zones for fold in (0, 1))
    return {each.utcoffset() or timedelta() for each in moments if each.tzname() == name}


def find_zone(name: str) -> ZoneInfo | None:
    """Return the zone with a name such as Europe/Paris, or None if there is none."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


# Due dates and late penalties.


Percent = Annotated[float, Meta(ge=0, le=100)]


class LatePolicy(Struct, frozen=True, forbid_unknown_fields=True):
    """What a late submission loses: the `late` setting."""

    grace_minutes: Annotated[float, Meta(ge=0, le=1e6)] = 0
    percent_per_day: Percent = 0
    max_percent: Percent = 100

    def days_late(self, submitted: datetime, due: datetime, *, is_exact: bool = False) -> int:
        """Count the days begun since the deadline, which includes the whole of its last minute.

        Days follow the clock of the due date's zone, so one may have 23 or 25 hours. An exact
        deadline, as under stock nbgrader, ends on its second and has no grace.
        """
        end_of = _in_utc if is_exact else _end_of_minute
        if submitted <= (end_of(due) if is_exact else self.last_moment(due)):
            return 0
        days = max(1, (submitted.astimezone(UTC) - due).days)
        while submitted > end_of(days_after(due, days)):
            days += 1
        return days

    def last_moment(self, due: datetime, slip_days: int = 0) -> datetime:
        """Return the last moment that costs nothing but these slip days, in UTC."""
        with_grace = _end_of_minute(due) + timedelta(minutes=int(self.grace_minutes))
        return max(with_grace, _end_of_minute(days_after(due, slip_days)))

    def penalty(self, days_late: int, score: float, max_score: float) -> float:
        """Return the points to take off, which are never more than were earned."""
        percent = min(days_late * self.percent_per_day, self.max_percent)
        return round(max(0.0, min(score, max_score * percent / 100)), 4)


def days_after(due: datetime, days: float) -> datetime:
    """Move a date by days on its own clock. Of an hour that comes twice, take the second."""
    return (due + timedelta(days=days)).replace(fold=1) if days else due


def _in_utc(due: datetime) -> datetime:
    """Return a date in UTC. If the clocks skip its minute, take the last one before that."""
    while due.astimezone(UTC).astimezone(due.tzinfo) != due:
        due -= timedelta(minutes=1)
    return due.astimezone(UTC)


def _end_of_minute(due: datetime) -> datetime:
    return _in_utc(due).replace(second=59, microsecond=999_999)


class Deadline(Struct, frozen=True):
    """One assignment's due date, and the later dates of single students."""

    due: datetime | None = None
    extensions: dict[str, datetime] = {}
    extra_days: dict[str, float] = {}  # accommodations, which move an extension too

    def for_student(self, student: str) -> datetime | None:
        """Return a student's due date. An extension never brings it forward."""
        if self.due is None:
            return None
        due = max(self.due, self.extensions.get(student, self.due))
        return days_after(due, self.extra_days.get(student, 0))

    def early_extensions(self) -> list[str]:
        """List the students whose extension ends before the due date, and so does nothing."""
        return [name for name, end in self.extensions.items() if self.due and end < self.due]


def read_due_date(written: object, zone: ZoneInfo) -> datetime:
    """Return a due date from the settings, in `zone`. A date alone means the end of that day."""
    text = str(written).strip()
    if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
        text += " 23:59:59"
    elif re.fullmatch(r"\d{4}-\d\d-\d\d[ T]\d\d(\d\d)?", text):  # ISO's 23 and 2359
        text = f"{text[:13]}:{text[13:] or '00'}"
    return read_time(text, zone).astimezone(zone)
